"""Pareto UCB1*, Pareto UCB1 and Pareto KL-UCB. Traced, for one trial."""

from dataclasses import KW_ONLY
from typing import Any

import jax
import jax.numpy as jnp

from mojax.bandits import checks
from mojax.bandits.front import pick_undominated
from mojax.bandits.policy import Averages, AveragingPolicy, Choice
from mojax.bandits.spec import Spec


class _Optimistic(AveragingPolicy):
    """Pulls uniformly among the arms whose index is not dominated."""

    _: KW_ONLY
    strict: bool = False

    def index(self, state: Averages) -> jax.Array:
        """Returns [arm, objective], oriented, and infinite for an arm that is yet to be pulled."""
        raise NotImplementedError

    def select(self, key: jax.Array, state: Averages) -> tuple[Choice, Averages]:
        return Choice(pick_undominated(key, self.index(state), strict=self.strict)), state


class ParetoUCB1Star(_Optimistic):
    """Pareto UCB1* (Durand, Bordet and Gagné).

    In round t, with N objectives, the index is
    `mean + scale * sqrt(exploration * ln(t * N**0.25) / count)`.
    """

    _: KW_ONLY
    exploration: float = 2.0

    def __post_init__(self) -> None:
        checks.number("exploration", self.exploration, "at least 0", lambda x: x >= 0)

    def constant(self, spec: Spec) -> Any:
        return spec.num_objectives

    def index(self, state: Averages) -> jax.Array:
        level = jnp.log(state.num_pulls + 1.0) + jnp.log(self.constant(state.spec)) / 4
        return state.upper(self.exploration * level)


class ParetoUCB1(ParetoUCB1Star):
    """Pareto UCB1 (Drugan and Nowé): as UCB1*, with `N * num_optimal` in place of N.

    `num_optimal` is the number of optimal arms or, when it is unknown, that of all arms.
    """

    num_optimal: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.num_optimal is not None:
            checks.number("num_optimal", self.num_optimal, "at least 1", lambda x: x >= 1)

    def constant(self, spec: Spec) -> Any:
        return spec.num_objectives * (
            spec.num_arms if self.num_optimal is None else self.num_optimal
        )


class ParetoKLUCB(_Optimistic):
    """The index is the largest q with `count * kl(mean, q) <= exploration * ln(t)`.

    The divergence is Bernoulli's for bounded rewards, mapped to [0, 1], and else the Gaussian one.
    """

    _: KW_ONLY
    exploration: float = 1.0

    __post_init__ = ParetoUCB1Star.__post_init__

    def index(self, state: Averages) -> jax.Array:
        spec, level = state.spec, self.exploration * jnp.log(state.num_pulls + 1.0)
        if not spec.bounded:
            return state.upper(level / 2)
        tried, radii = state.counts[:, None] > 0, jnp.minimum(state.radii, 1)[:, None]
        bound = kl_upper(spec.to_unit(state.means), level * radii * radii)
        return jnp.where(tried, spec.low + spec.scale * bound, jnp.inf)


def kl_upper(p: jax.Array, level: jax.Array) -> jax.Array:
    """Returns the largest q with `kl(p, q) <= level`, to within 0.1% of `q - p` and rounding."""
    # To third order, kl is (q - p)² / (2 m (1 - m)) at m = (p + 2 q) / 3. That is a quadratic.
    rest, tiny = 1 - p, 1e-18
    half = level * (rest - p) * (2 / 3)
    square = 1 + level * (8 / 9)
    rise = (half + jnp.sqrt(half * half + 2 * level * p * rest * square)) / square
    # One step of Halley's method in v = -ln(1 - q). In v, kl is nearly linear where the start is poor.
    x = jnp.where(rise < 0.95 * rest, rise, 0.95 * rest) + tiny
    q, left = p + x, (rest + 2 * tiny) - x
    excess = p * jnp.log((p + tiny) / q) + rest * jnp.log((rest + 2 * tiny) / left) - level
    slope = x * x - 0.5 * excess * p * left
    step = excess * q * x / jnp.where(slope > 0, slope, 1)
    # For a small rise the logarithms would cancel, and the start is already exact enough.
    return jnp.where(rise <= 0.05 * p * rest, p + rise, q + left * (1 - jnp.exp(step)))
