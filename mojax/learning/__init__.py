"""Differentiable values and losses. Traced."""
