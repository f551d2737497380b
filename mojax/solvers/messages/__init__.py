"""Bounds from messages between factors and agents."""
