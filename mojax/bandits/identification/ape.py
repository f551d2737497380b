"""Adaptive Pareto exploration: identification at a fixed confidence. Traced, for one trial.

In standard deviations, with radii `b` and `M(i, j) = max(mean[i] - mean[j])`, arm i has a margin
`min_j (M(i, j) - b[j])` for being optimal, and `max_j (-M(i, j) - b[j])` for being dominated.
It is decided once the one that applies reaches `b[i]`.
"""

import math
from dataclasses import KW_ONLY
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from mojax.archive import saved
from mojax.arrays import is_traced
from mojax.bandits import checks
from mojax.bandits.draws import below
from mojax.bandits.identification.budget import MAX_BUDGET
from mojax.bandits.identification.rule import (
    Rule,
    deviations,
    dominates,
    in_units,
    most,
    over_rivals,
)
from mojax.bandits.policy import Averages, Choice
from mojax.bandits.spec import Spec
from mojax.series import log_ratio
from mojax.vectorise.interpret import apart

PRIOR = 4  # pulls: the mixture's precision. It puts the tightest radii near 100 pulls
FAR = 1e30  # stands for an infinite margin or radius, which would give NaN


@saved
class Exploration(NamedTuple):
    averages: Averages
    pending: jax.Array  # [arm]
    means: jax.Array  # [arm, objective], in standard deviations
    radii: jax.Array  # [arm]
    num_better: jax.Array  # [arm]: how many dominate it
    least: jax.Array  # the least margin, less its arm's radius
    pair: jax.Array  # [2]: that arm, and the rival that is closest to dominating it
    turn: jax.Array  # below twice the arms: a random rotation or reflection that breaks ties


@saved
class APE(Rule):
    """Samples until it knows the Pareto set (Kone, Kaufmann and Richert).

    Attributes:
        delta: the chance of stopping with a wrong set.
        tolerance: one number or one for each objective, in their units. The set may then also hold
            arms that would be optimal if they were this much better. Exact ties need one to stop.
        max_samples: a trial ends here without having `stopped`.
        radius: "mixture" or "union", which are proved; or "authors", the smaller one of the
            paper's experiments, which has no guarantee.
    """

    delta: float = 0.01
    _: KW_ONLY
    tolerance: Any = None
    max_samples: Any = 10**6
    radius: str = "mixture"

    def __post_init__(self) -> None:
        checks.parameter(self, "delta", "between 0 and 1", lambda x: (x > 0) & (x < 1))
        checks.one_of("radius", self.radius, "mixture", "union", "authors")
        if not is_traced(self.max_samples):
            vars(self)["max_samples"] = np.int32(
                checks.count("max_samples", self.max_samples, MAX_BUDGET)
            )
        if self.tolerance is not None:
            given = checks.numbers("tolerance", self.tolerance, "at least 0", lambda x: x >= 0)
            vars(self)["tolerance"] = given if is_traced(given) or given.any() else None

    def radius_at(self, count: ArrayLike, spec: Spec) -> jax.Array:
        """Returns the radius of a mean of `count` rewards, in standard deviations."""
        n, level = jnp.asarray(count, float), -jnp.log(self.delta)
        num_means = spec.num_arms * spec.num_objectives

        def log(x: jax.Array) -> jax.Array:
            return log_ratio(x, jnp.ones_like(x))

        if self.radius == "authors":
            return jnp.sqrt((2 * level + 3 * jnp.log(jnp.maximum(level, 1)) + log(1 + log(n))) / n)
        if self.radius == "union":
            return jnp.sqrt(2 * (level + math.log(4 * num_means) + 2 * log(n)) / n)
        return jnp.sqrt((n + PRIOR) * (log(1 + n / PRIOR) + 2 * (level + math.log(num_means)))) / n

    def init(self, spec: Spec) -> Exploration:
        if self.tolerance is not None:
            checks.fitted("tolerance", self.tolerance, (spec.num_objectives,))
        averages, zeros = Averages.empty(spec), jnp.zeros(spec.num_arms, jnp.int32)
        far, nothing = zeros + FAR, jnp.zeros(2, jnp.int32)
        return Exploration(averages, zeros, averages.totals, far, zeros, -far[0], nothing, zeros[0])

    def select(self, key: jax.Array, state: Exploration) -> tuple[Choice, Exploration]:
        """Pulls the less sampled of the least decided arm and its rival, once all are tried."""
        asked, (first, second) = state.averages.counts + state.pending, state.pair
        turn = below(key, 2 * len(asked))
        arm = jnp.where(2 * (asked[first] - asked[second]) < (turn & 1), first, second)
        arm = jax.lax.cond(state.radii.max() >= FAR, lambda: _least(asked, turn)[1], lambda: arm)
        return Choice(arm), state._replace(turn=turn)

    def update(self, state: Exploration, choice: Choice, reward: ArrayLike) -> Exploration:
        arm, averages = choice.arm, state.averages.add(choice.arm, reward)
        mean, radius = in_units(averages, arm), self.radius_at(averages.counts[arm], averages.spec)
        is_arm, columns = jnp.arange(len(state.radii)) == arm, state.means.T
        change = dominates(mean, columns).astype(jnp.int32) - dominates(state.means[arm], columns)
        own = (dominates(columns, mean) & ~is_arm).sum(dtype=jnp.int32)
        means, radii = state.means.at[arm].set(mean), state.radii.at[arm].set(radius)
        num_better = (state.num_better + change).at[arm].set(own)

        raised = means
        if self.tolerance is not None:
            raised = means + self.tolerance / deviations(averages.spec)
        # One pass gives each arm the margin that applies. With a tolerance, either may decide it.
        signs = jnp.where(num_better == 0, 1.0, -1.0)
        margins = _margins(jnp.unstack(means, axis=1), means, signs, radii)
        if self.tolerance is not None:
            margins = jnp.maximum(
                margins, _margins(jnp.unstack(raised, axis=1), means, abs(signs), radii)
            )
        least, first = _least(margins - radii, state.turn)
        leads = most(raised[first], means.T) - radii
        _, second = _least(jnp.where(jnp.arange(len(radii)) == first, FAR, leads), state.turn)
        return Exploration(
            averages,
            state.pending,
            means,
            radii,
            num_better,
            least,
            jnp.stack([first, second]),
            state.turn,
        )

    def stopped(self, state: Exploration) -> jax.Array:
        return (state.least >= 0) & (state.radii.max() < FAR)

    def done(self, state: Exploration) -> jax.Array:
        return self.stopped(state) | (state.averages.num_pulls >= self.max_samples)

    def awaiting(self, state: Exploration, pending: jax.Array) -> tuple[Exploration, jax.Array]:
        has_room = state.averages.num_pulls + pending.sum() < self.max_samples
        return state._replace(pending=pending), has_room & ~self.done(state)

    def recommend(self, state: Exploration) -> jax.Array:
        """The sample's optimal arms or, once stopped, all that are not surely dominated."""
        is_tried, columns = state.radii < FAR, state.means.T

        def meet(carry: Any, is_other: jax.Array, rival: jax.Array, radius: jax.Array) -> Any:
            is_sure = is_other & (-most(columns, rival) - radius >= state.radii)
            return carry[0] | is_sure, carry[1] | (dominates(rival, columns) & (radius < FAR))

        is_sure, is_beaten = over_rivals(meet, (is_tried & False,) * 2, state.means, state.radii)
        return ~jnp.where(self.stopped(state), is_sure, is_beaten & is_tried)


@apart
def _margins(columns: Any, rivals: jax.Array, signs: jax.Array, radii: jax.Array) -> jax.Array:
    """Returns [arm]: its margin for being optimal where its sign is 1, and else dominated."""

    def meet(least: Any, is_other: Any, rival: jax.Array, radius: jax.Array) -> jax.Array:
        term = most(columns, rival) - signs * radius + FAR * ~is_other
        return jnp.where(term < least, term, least)

    return signs * over_rivals(meet, jnp.full(len(radii), FAR), rivals, radii, unroll=True)


def _least(values: jax.Array, turn: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Returns the least value and its arm from one reduction, with the arm in the lowest bits."""
    size, is_reflected, shift = len(values), turn & 1 == 1, turn >> 1
    mask, arms = 2 ** (size - 1).bit_length() - 1, jnp.arange(size, dtype=jnp.int32)

    def ordered(bits: jax.Array) -> jax.Array:  # a float's bits as an integer in order, and back
        return bits ^ (bits >> 31) & 0x7FFFFFFF

    def wrapped(places: jax.Array) -> jax.Array:
        return places + (places >> 31 & size)

    ranks = wrapped(jnp.where(is_reflected, shift - arms, arms - shift))
    least = (ordered(values.astype(jnp.float32).view(jnp.int32)) & ~mask | ranks).min()
    rank, bits = least & mask, least & ~mask
    arm = wrapped(jnp.where(is_reflected, shift - rank, rank + shift - size))
    return ordered(bits).view(jnp.float32).astype(float), arm
