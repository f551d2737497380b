"""Coordination graphs: the pytree, its validation and its generators."""
