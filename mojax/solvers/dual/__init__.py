"""Dual decomposition: the message bound, lowered by gradient steps."""
