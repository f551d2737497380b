"""Exact variable elimination."""
