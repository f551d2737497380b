"""Bounds from mini-buckets: clusters of agents that may be wider than a factor."""
