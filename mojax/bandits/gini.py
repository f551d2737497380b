"""The generalised Gini policy: one fair mixture of the arms. Traced, for one trial."""

from dataclasses import KW_ONLY
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from mojax.archive import saved
from mojax.arrays import namespace
from mojax.bandits import checks
from mojax.bandits.arms import Arms
from mojax.bandits.front import pick
from mojax.bandits.policy import Averages, Choice, Policy
from mojax.bandits.spec import Spec


@saved
class Mixing(NamedTuple):
    averages: Averages
    shares: jax.Array  # [arm]


@saved
class GeneralizedGini(Policy):
    """Learns the mixture of arms whose mean reward has the best ordered weighted average.

    It takes projected gradient steps, as MO-OGDE does (Busa-Fekete et al. 2017). The objectives are
    compared as `(reward - reference) / unit`, with minimised ones negated.

    Attributes:
        weights: [objective], from the worst objective's down. By default they halve.
        reference: in the user's units. By default the worst possible reward or, if rewards are
            unbounded, each objective's best mean.
        unit: by default the arms' scale.
        step: the step at round t is `step / sqrt(t)`.
        floor: at round t, a share of `floor / sqrt(t)` is spread evenly.
    """

    weights: Any = None
    _: KW_ONLY
    reference: Any = None
    unit: Any = None
    step: float = 1.0
    floor: float = 2.0

    def __post_init__(self) -> None:
        checks.parameter(self, "step", "above 0", lambda x: x > 0)
        checks.parameter(self, "floor", "above 0", lambda x: x > 0)
        if self.weights is not None:
            weights = checks.numbers("weights", self.weights, "at least 0", lambda x: x >= 0)
            if weights.ndim != 1 or not weights.size:
                raise ValueError(f"`weights` must be [objective]; got shape {weights.shape}.")
            earlier = namespace(weights).append(weights[:1], weights[:-1])
            vars(self)["weights"] = checks.numbers(
                "weights",
                weights,
                "positive at first, and not increasing",
                lambda x: (x <= earlier) & (x[0] > 0),
            )
        if self.reference is not None:
            vars(self)["reference"] = checks.numbers("reference", self.reference)
        if self.unit is not None:
            vars(self)["unit"] = checks.numbers("unit", self.unit, "above 0", lambda x: x > 0)

    def weights_for(self, spec: Spec) -> Any:
        """Returns the weights in use, which sum to 1."""
        size = spec.num_objectives
        weights = 0.5 ** np.arange(size) if self.weights is None else self.weights
        if weights.shape != (size,):
            raise ValueError(f"`weights` has {len(weights)} objectives, but the arms have {size}.")
        return weights / weights.sum()

    def comparable(self, spec: Spec, means: Any) -> Any:
        """Puts oriented `means` [arm, objective] on the scale on which they are sorted."""
        xp, shape = namespace((self, spec, means)), (spec.num_objectives,)
        origin = spec.low if spec.bounded else means.max(0)
        if self.reference is not None:
            origin = checks.fitted("reference", self.reference, shape) * np.where(
                spec.minimized, -1, 1
            )
        unit = xp.where(spec.unit > 0, spec.unit, 1) if self.unit is None else self.unit
        return (means - origin) / checks.fitted("unit", unit, shape)

    def init(self, spec: Spec) -> Mixing:
        return Mixing(Averages.empty(spec), jnp.full(spec.num_arms, 1 / spec.num_arms))

    def select(self, key: jax.Array, state: Mixing) -> tuple[Choice, Mixing]:
        is_new, ends = state.averages.counts == 0, jnp.cumsum(state.shares)

        def draw() -> jax.Array:
            return (
                (ends[:-1] <= jax.random.uniform(key) * ends[-1]).sum(dtype=jnp.int32)
                if len(ends) > 1
                else jnp.int32(0)
            )

        return Choice(jax.lax.cond(is_new.any(), lambda: pick(key, is_new), draw)), state

    def update(self, state: Mixing, choice: Choice, reward: ArrayLike) -> Mixing:
        averages = state.averages.add(choice.arm, reward)
        means, size = self.comparable(averages.spec, averages.means), averages.spec.num_objectives
        mixed, places = (state.shares[:, None] * means).sum(0), jnp.arange(size)
        # Not a sort, which would leave the vector lanes. Tied objectives share their weights.
        first, last = ((test(mixed[:, None], mixed)).sum(0) for test in (jnp.less, jnp.less_equal))
        is_own = (places[:, None] >= first) & (places[:, None] < last)
        prices = (is_own * self.weights_for(averages.spec)[:, None]).sum(0) / jnp.maximum(
            last - first, 1
        )
        slope = (means * prices).sum(1)
        slope = (slope - slope.max()) / jnp.maximum(jnp.ptp(slope), 1)

        decay = jnp.sqrt(1 / averages.num_pulls.astype(float))
        even = jnp.minimum(self.floor * decay, 1)
        least = even / len(slope)
        shares = least + _project(state.shares + self.step * decay * slope - least, 1 - even)
        return Mixing(averages, jnp.where((averages.counts == 0).any(), state.shares, shares))

    def regret(self, arms: Arms, pulls: ArrayLike) -> np.ndarray:
        """Returns how far the mean reward of `pulls` [..., arm] falls short of the best mixture.

        That is per pull, in the ordered weighted average. Host.
        """
        from scipy.optimize import linprog

        means = self.comparable(arms.spec, arms.oriented_means)
        weights = self.weights_for(arms.spec)
        (count, size), counts = means.shape, np.asarray(pulls, float)
        # The average is the least over all orders of the weights: the dual of an assignment.
        pairs = np.hstack([np.repeat(np.eye(size), size, 0), np.tile(np.eye(size), (size, 1))])
        rows = np.hstack([-np.kron(weights[:, None], means.T), pairs])
        is_share = np.arange(count + 2 * size) < count
        bounds = [(0 if each else None, None) for each in is_share]
        best = -linprog(
            is_share - 1.0, rows, np.zeros(len(rows)), [1.0 * is_share], [1], bounds
        ).fun
        return best - np.sort(counts @ means / counts.sum(-1, keepdims=True)) @ weights


def _project(point: jax.Array, total: jax.Array) -> jax.Array:
    """Returns the nearest non-negative point with this sum, by Michelot's method."""

    def tighten(carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        is_above = point > carry[0]
        level = (jnp.where(is_above, point, 0).sum() - total) / jnp.maximum(is_above.sum(), 1)
        return jnp.where(is_above.any() & (level > carry[0]), level, carry[0]), carry[0]

    first = (point.sum() - total) / len(point)
    return jnp.maximum(
        point - jax.lax.while_loop(lambda x: x[0] > x[1], tighten, (first, first - 1))[0], 0
    )
