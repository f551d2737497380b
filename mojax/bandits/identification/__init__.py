"""Rules that find the Pareto set, and `identify`."""
