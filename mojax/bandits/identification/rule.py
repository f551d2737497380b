"""The contract of an identification rule, and what ours share. Traced, for one trial."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from mojax.bandits.front import MAX_PAIRWISE
from mojax.bandits.policy import Averages, Policy
from mojax.loops import row
from mojax.pareto import lead


class Rule(Policy):
    """A policy that ends, and then names the Pareto set."""

    def done(self, state: Any) -> jax.Array:
        """Whether it wants no more samples."""
        raise NotImplementedError

    def recommend(self, state: Any) -> jax.Array:
        """Returns [arm]: its Pareto set, at any time."""
        raise NotImplementedError

    def stopped(self, state: Any) -> jax.Array:
        """Whether it is done by its own test, and not by a cap on the samples."""
        return self.done(state)

    def awaiting(self, state: Any, pending: jax.Array) -> tuple[Any, jax.Array]:
        """Takes the pulls [arm] whose rewards are yet to come.

        Returns the state for `select`, and whether it has another pull to ask for before they do.
        """
        return state, ~self.done(state)


def in_units(averages: Averages, arms: Any = slice(None)) -> jax.Array:
    """Returns the means in standard deviations. Any small one will do where there is no noise."""
    spec, counts = averages.spec, jnp.maximum(averages.counts[arms], 1)[..., None]
    return averages.totals[arms] / jnp.where(spec.scale > 0, counts, 1) / deviations(spec) + 0.0


def deviations(spec: Any) -> jax.Array:
    return jnp.where(
        spec.scale > 0, spec.scale / 2, jnp.where(spec.unit > 0, 1e-6 * spec.unit, 1e-15)
    )


def most(first: Any, second: Any) -> jax.Array:
    """Returns the most by which `first` beats `second` in an objective, on their first axis."""
    differences = (a - b for a, b in zip(first, second, strict=True))
    return functools.reduce(lambda a, b: jnp.where(a > b, a, b), differences)


def dominates(first: Any, second: Any) -> jax.Array:
    return lead(first, second, strict=False) > 0


def over_rivals(update: Any, start: Any, *arrays: jax.Array, unroll: bool = False) -> Any:
    """Folds `update(carry, is_other, *entries)` over the arms, on the arrays' first axis.

    Unlike a table of all pairs, it takes memory that is linear in the arms. With `unroll`, a few
    arms take longer to compile, and less time to run.
    """
    if unroll and (size := len(arrays[0])) <= MAX_PAIRWISE:
        for rival in range(size):
            start = update(start, np.arange(size) != rival, *(array[rival] for array in arrays))
        return start
    arms = jnp.arange(len(arrays[0]), dtype=jnp.int32)

    def visit(rival: jax.Array, carry: Any) -> Any:
        return update(carry, arms != rival, *(row(array, rival) for array in arrays))

    return jax.lax.fori_loop(jnp.int32(0), jnp.int32(len(arms)), visit, start)
