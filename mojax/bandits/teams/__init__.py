"""Bandits on a coordination graph."""
