"""Real experiments, driven from plain Python."""
