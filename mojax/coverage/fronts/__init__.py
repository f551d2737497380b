"""Pareto fronts, by eliminating agents from tables of sets."""
