"""Rules with a fixed budget of samples. Traced, for one trial."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from mojax.archive import saved
from mojax.arrays import is_traced
from mojax.bandits import checks
from mojax.bandits.front import pick
from mojax.bandits.identification.rule import Rule, dominates, in_units, most, over_rivals
from mojax.bandits.policy import Averages, Choice
from mojax.bandits.spec import Spec

MAX_BUDGET = 2**30


@saved
class Phases(NamedTuple):
    averages: Averages
    pending: jax.Array  # [arm]
    active: jax.Array  # [arm]
    accepted: jax.Array  # [arm]
    target: jax.Array  # the pulls of each active arm at the end of this phase
    salt: jax.Array  # [2]: random words that break ties among gaps


class _Elimination(Rule):
    """Samples the active arms equally, and after each phase decides those with the largest gaps."""

    budget: Any  # a whole number, which is no part of the compiled program

    def __post_init__(self) -> None:
        if not is_traced(self.budget):
            vars(self)["budget"] = np.int32(checks.count("budget", self.budget, MAX_BUDGET))

    def check_size(self, num_arms: int) -> None:
        if not is_traced(self.budget) and self.budget < num_arms:
            raise ValueError(f"A budget of {self.budget} cannot sample each of {num_arms} arms.")

    def target(self, num_arms: int, num_active: Any, earlier: Any) -> jax.Array:
        """Returns the pulls that each active arm has at the end of a phase."""
        raise NotImplementedError

    def survivors(self, num_active: jax.Array) -> jax.Array:
        raise NotImplementedError

    def init(self, spec: Spec) -> Phases:
        self.check_size(size := spec.num_arms)
        zeros, target = jnp.zeros(size, jnp.int32), self._target(size, jnp.int32(size), 0)
        return Phases(
            Averages.empty(spec), zeros, zeros == 0, zeros > 0, target, jnp.zeros(2, jnp.uint32)
        )

    def _target(self, *arguments: Any) -> jax.Array:
        return jnp.maximum(self.target(*arguments).astype(jnp.int32), 1)

    def select(self, key: jax.Array, state: Phases) -> tuple[Choice, Phases]:
        asked = jnp.where(state.active, state.averages.counts + state.pending, MAX_BUDGET)
        salt = jax.random.bits(key, (2,), jnp.uint32)
        return Choice(pick(key, asked == asked.min())), state._replace(salt=salt)

    def update(self, state: Phases, choice: Choice, reward: ArrayLike) -> Phases:
        averages = state.averages.add(choice.arm, reward)

        def is_over(phase: Any) -> jax.Array:
            active, _, target = phase
            return (active.sum() > 1) & (~active | (averages.counts >= target)).all()

        def decide(phase: Any) -> Any:
            active, accepted, target = phase
            count = self.survivors(active.sum(dtype=jnp.int32))
            is_optimal, ranks = _rank(in_units(averages), active, state.salt)
            leaves = active & (ranks >= count)
            return (
                active & ~leaves,
                accepted | (leaves & is_optimal),
                self._target(len(active), count, target),
            )

        active, accepted, target = jax.lax.while_loop(is_over, decide, state[2:5])
        return state._replace(averages=averages, active=active, accepted=accepted, target=target)

    def done(self, state: Phases) -> jax.Array:
        return (state.active.sum() <= 1) | (state.averages.num_pulls >= self.budget)

    def awaiting(self, state: Phases, pending: jax.Array) -> tuple[Phases, jax.Array]:
        asked = state.averages.counts + pending
        wants = (state.active & (asked < state.target)).any() & (asked.sum() < self.budget)
        return state._replace(pending=pending), wants & ~self.done(state)

    def recommend(self, state: Phases) -> jax.Array:
        rivals = state.active & (state.averages.counts > 0)
        return state.accepted | (
            state.active & ~(rivals & _beaten(in_units(state.averages), rivals)[0])
        )


def _beaten(means: jax.Array, active: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Returns [arm]: whether an active arm dominates it, and the most that one leads in all."""

    def meet(carry: Any, is_other: jax.Array, rival: jax.Array, counts: jax.Array) -> Any:
        margin = jnp.where(is_other & counts, -most(means.T, rival), -jnp.inf)
        return carry[0] | (counts & dominates(rival, means.T)), jnp.maximum(carry[1], margin)

    return over_rivals(meet, (active & False, jnp.full(len(means), -jnp.inf)), means, active)


def _rank(means: jax.Array, active: jax.Array, salt: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Returns which active arms are optimal, and their ranks from the smallest gap up."""
    is_beaten, margins = _beaten(means, active)

    def narrow(gaps: jax.Array, is_other: jax.Array, rival: Any, counts: Any, margin: Any) -> Any:
        behind = jnp.maximum(most(rival, means.T), 0) + jnp.maximum(margin, 0)
        gap = jnp.minimum(most(means.T, rival), behind)
        return jnp.where(is_other & counts, jnp.minimum(gaps, gap), gaps)

    gaps = over_rivals(narrow, jnp.full(len(means), jnp.inf), means, active, margins)
    gaps = jnp.where(is_beaten, margins, gaps)
    # On a tie the dominated arm goes first. Other ties go by a random order.
    order = (jnp.arange(len(means), dtype=jnp.uint32) + salt[0]) * (salt[1] | 1)
    order = (order ^ order >> 15) * np.uint32(0x85EBCA6B) >> 1 | is_beaten.astype(jnp.uint32) << 31
    order = order >> 14 << 14 | jnp.arange(len(means), dtype=jnp.uint32)

    def count(ranks: jax.Array, _: Any, gap: Any, place: Any, counts: Any) -> Any:
        return ranks + (counts & ((gap < gaps) | ((gap == gaps) & (place < order))))

    return ~is_beaten, over_rivals(count, jnp.zeros(len(means), jnp.int32), gaps, order, active)


@saved
class UniformAllocation(_Elimination):
    """Spreads the budget evenly, and recommends the Pareto set of the sample means."""

    def target(self, num_arms: int, num_active: Any, earlier: Any) -> jax.Array:
        return jnp.int32(MAX_BUDGET)

    def survivors(self, num_active: jax.Array) -> jax.Array:
        return num_active


@saved
class SuccessiveRejects(_Elimination):
    """Decides one arm in each of K - 1 phases (Kone, Kaufmann and Richert's EGE-SR)."""

    def target(self, num_arms: int, num_active: Any, earlier: Any) -> jax.Array:
        harmonic = 0.5 + sum(1 / k for k in range(2, num_arms + 1))
        return jnp.ceil((self.budget - num_arms) / (harmonic * num_active))

    def survivors(self, num_active: jax.Array) -> jax.Array:
        return num_active - 1


@saved
class SuccessiveHalving(_Elimination):
    """Decides half the arms in each of ceil(log2 K) phases of equal budget (their EGE-SH)."""

    def target(self, num_arms: int, num_active: Any, earlier: Any) -> jax.Array:
        return earlier + self.budget // (num_active * max((num_arms - 1).bit_length(), 1))

    def survivors(self, num_active: jax.Array) -> jax.Array:
        return (num_active + 1) // 2
