"""Pareto UCB1*, Pareto UCB1 and Pareto KL-UCB. Traced, for one trial."""

from dataclasses import KW_ONLY
from typing import Any

import jax
import jax.numpy as jnp

from mojax.archive import saved
from mojax.bandits import checks
from mojax.bandits.front import pick_undominated
from mojax.bandits.policy import Averages, AveragingPolicy, Choice
from mojax.bandits.spec import Spec
from mojax.series import log_ratio, polynomial


class _Optimistic(AveragingPolicy):
    """Pulls uniformly among the arms whose index is not dominated."""

    _: KW_ONLY
    exploration: float = 2.0
    strict: bool = False

    def __post_init__(self) -> None:
        checks.parameter(self, "exploration", "at least 0", lambda x: x >= 0)

    def index(self, state: Averages) -> jax.Array:
        """Returns [arm, objective], oriented, and infinite for an arm that is yet to be pulled."""
        raise NotImplementedError

    def select(self, key: jax.Array, state: Averages) -> tuple[Choice, Averages]:
        return Choice(pick_undominated(key, self.index(state), strict=self.strict)), state


@saved
class ParetoUCB1Star(_Optimistic):
    """Pareto UCB1* (Durand, Bordet and Gagné).

    In round t, with N objectives, the index is
    `mean + scale * sqrt(exploration * ln(t * N**0.25) / count)`.
    """

    def constant(self, spec: Spec) -> Any:
        return spec.num_objectives

    def index(self, state: Averages) -> jax.Array:
        level = jnp.log(state.num_pulls + 1.0) + jnp.log(self.constant(state.spec)) / 4
        return state.upper(self.exploration * level)


@saved
class ParetoUCB1(ParetoUCB1Star):
    """Pareto UCB1 (Drugan and Nowé): as UCB1*, with `N * num_optimal` in place of N.

    `num_optimal` is the number of optimal arms or, when it is unknown, that of all arms.
    """

    num_optimal: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.num_optimal is not None:
            checks.parameter(self, "num_optimal", "at least 1", lambda x: x >= 1)

    def constant(self, spec: Spec) -> Any:
        return spec.num_objectives * (
            spec.num_arms if self.num_optimal is None else self.num_optimal
        )


@saved
class ParetoKLUCB(_Optimistic):
    """The index is the largest q with `count * kl(mean, q) <= exploration * ln(t)`.

    The divergence is Bernoulli's for bounded rewards, mapped to [0, 1], and else the Gaussian one.
    """

    _: KW_ONLY
    exploration: float = 1.0

    def index(self, state: Averages) -> jax.Array:
        spec, level = state.spec, self.exploration * jnp.log(state.num_pulls + 1.0)
        if not spec.bounded:
            return state.upper(level / 2)
        tried, radii = state.counts[:, None] > 0, jnp.minimum(state.radii, 1)[:, None]
        bound = kl_upper(spec.to_unit(state.means), level * radii * radii)
        return jnp.where(tried, spec.low + spec.scale * bound, jnp.inf)


def kl_upper(p: jax.Array, level: jax.Array) -> jax.Array:
    """Returns the largest q with `kl(p, q) <= level`, to within 0.2% of `q - p` and rounding."""
    # To third order, kl is (q - p)² / (2 m (1 - m)) at m = (p + 2 q) / 3. That is a quadratic.
    rest = 1 - p
    half, square = level * (rest - p) * (2 / 3), 1 + level * (8 / 9)
    rise = (half + jnp.sqrt(half * half + 2 * level * p * rest * square)) / square
    rise = jnp.where(rise < 0.9 * rest, rise, 0.9 * rest)
    # One step of Halley's method in -ln(1 - q), in which kl is nearly linear if the start is poor.
    q, left = p + rise, rest - rise
    lower = jnp.where(p > 0, p * log_ratio(p, q, -rise), 0)
    excess = lower + rest * log_ratio(rest, left, rise) - level
    step = -excess * q * rise / (rise * rise - 0.5 * excess * p * left)
    growth = step * polynomial([1, 1 / 2, 1 / 6, 1 / 24, 1 / 120], step)  # exp(step) - 1
    refined = jnp.minimum(q + left * growth / (1 + growth), 1)
    # A small rise is exact enough already. At p = 1, rounding must not break ties.
    return jnp.where(rest > 0, jnp.where(rise > 0.05 * p * rest + 1e-15, refined, q), 1)
