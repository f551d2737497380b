"""Arms: where rewards come from. Checked on the host, sampled under a trace."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from numpy.typing import ArrayLike

from mojax.arrays import is_traced, namespace
from mojax.bandits import checks, draws
from mojax.bandits.environment import Environment, blurs
from mojax.bandits.spec import Spec
from mojax.objectives import Choice, Objectives, declare_objectives
from mojax.pytree import frozen, static

Names = Sequence[str] | None


@frozen
class Arms(Environment):
    """What all kinds of arms have. Means and rewards are in the user's units."""

    means: Any  # [arm, objective]
    objectives: Objectives = static()
    spec: Spec

    def sample(self, key: jax.Array, arm: jax.Array) -> jax.Array:
        """Returns a reward [objective] of one arm."""
        raise NotImplementedError

    @property
    def oriented_means(self) -> Any:
        """The means with the minimised objectives negated: what the raw metrics take."""
        return self.means * self.objectives.signs

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.spec.num_arms} arms; {self.objectives})"

    def begin(self) -> tuple[jax.Array, jax.Array]:
        """The tally is the pulls [arm]. A fault is an arm whose mean or reward is not allowed."""
        allowed = jax.vmap(self.spec.admits)(self.oriented_means)
        arms = jnp.arange(len(self.means), dtype=jnp.int32)
        return jnp.zeros(len(arms), jnp.int32), jnp.where(allowed, -1, arms).max()

    def play(self, key: jax.Array, choice: Any, tally: Any) -> tuple[jax.Array, Any, jax.Array]:
        arm = jnp.asarray(choice.arm, jnp.int32)
        reward = self.sample(key, arm)
        fault = jnp.where(self.spec.admits(self.spec.orient(reward)), -1, arm)
        return reward, tally + (jnp.arange(len(tally)) == arm), fault

    def shapes(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        return (), (self.spec.num_objectives,)

    def needs_float64(self) -> bool:
        return blurs(np.abs(np.asarray(self.means)).max(0), np.asarray(self.spec.unit))

    def check(self, tally: Any, fault: Any, steps: Any) -> None:
        if (tally.sum(0) != steps).any():
            raise ValueError(f"The policy chose an arm outside 0 to {self.spec.num_arms - 1}.")
        if (arm := fault.max()) >= 0:
            raise ValueError(f"Arm {arm} gave a bad reward: {self.spec.rule}.")

    def _declare(
        self, means: Any, names: Names, minimize: Choice, *, bounds: Any = None, std: Any = None
    ) -> None:
        objectives = declare_objectives(means.shape[1], names, minimize)
        if bounds is None:
            scale, low = 2 * std, None
        else:
            ends = [checks.fitted("bounds", end, means.shape[1:]) for end in bounds]
            scale = ends[1] - ends[0]
            low = namespace(ends).where(np.array(objectives.minimized), -ends[1], ends[0])
        xp = namespace((means, scale))
        unit = xp.where(scale > 0, scale, xp.ptp(means, axis=0))
        spec = Spec(len(means), objectives.minimized, scale, unit, low)
        vars(self).update(means=means, objectives=objectives, spec=spec)


def _std(std: ArrayLike, shape: tuple[int, ...]) -> Any:
    return checks.fitted("std", checks.numbers("std", std, "at least 0", lambda x: x >= 0), shape)


def _bounds(bounds: Any, means: Any) -> Any:
    if not hasattr(bounds, "__len__") or len(bounds) != 2:
        raise ValueError(f"`bounds` must be a pair (lowest, highest); got {bounds!r}.")
    low, high = (
        checks.fitted("bounds", checks.numbers("bounds", x), means.shape[1:]) for x in bounds
    )
    if not is_traced((low, high)):
        checks.numbers("means", means, "within `bounds`", lambda x: (low <= x) & (x <= high))
    return low, high


@frozen
class Bernoulli(Arms):
    """Each objective is 1 with its mean's probability, else 0, independently of the others."""

    __repr__ = Arms.__repr__

    def __init__(
        self, means: ArrayLike, *, objectives: Names = None, minimize: Choice = ()
    ) -> None:
        means = checks.means(means, "from 0 to 1 for Bernoulli arms", lambda x: (x >= 0) & (x <= 1))
        self._declare(means, objectives, minimize, bounds=(np.zeros(()), np.ones(())))

    def sample(self, key: jax.Array, arm: jax.Array) -> jax.Array:
        return jax.random.bernoulli(key, jnp.asarray(self.means)[arm]).astype(float)


@frozen
class Gaussian(Arms):
    """Normal rewards, given either standard deviations or a covariance.

    `std` broadcasts to [arm, objective]. `covariance` is [objective, objective], or one of those
    for each arm. Policies are told each objective's largest standard deviation.
    """

    spread: Any  # [arm or 1, objective] deviations, or [arm or 1, objective, objective] factors
    __repr__ = Arms.__repr__

    def __init__(
        self,
        means: ArrayLike,
        std: ArrayLike | None = None,
        *,
        covariance: ArrayLike | None = None,
        objectives: Names = None,
        minimize: Choice = (),
    ) -> None:
        array = checks.means(means)
        if (std is None) == (covariance is None):
            raise ValueError("Gaussian arms need either `std` or `covariance`.")
        if std is None:
            spread = _factor(checks.numbers("covariance", covariance), *array.shape)
            deviations = namespace(spread).linalg.norm(spread, axis=2)
        else:
            deviations = _std(std, array.shape)
            spread = deviations if checks.numbers("std", std).ndim == 2 else deviations[:1]
        vars(self)["spread"] = spread
        self._declare(array, objectives, minimize, std=deviations.max(0))

    def sample(self, key: jax.Array, arm: jax.Array) -> jax.Array:
        spread = jnp.asarray(self.spread)[arm if len(self.spread) > 1 else 0]
        noise = spread * draws.normal(key, self.means.shape[1:])
        return jnp.asarray(self.means)[arm] + (noise if noise.ndim == 1 else noise.sum(1))


def _factor(covariance: Any, num_arms: int, size: int) -> Any:
    """Returns F with F F' = covariance, which may be singular and in any units."""
    if covariance.shape not in ((size, size), (num_arms, size, size)):
        raise ValueError(
            f"`covariance` must have shape {(size, size)} or {(num_arms, size, size)}; "
            f"got {covariance.shape}."
        )
    xp, matrices = namespace(covariance), covariance.reshape(-1, size, size)
    units = xp.sqrt(abs(xp.diagonal(matrices, axis1=1, axis2=2)))[:, :, None]
    divisors = xp.where(units > 0, units, 1)
    correlations = matrices / divisors / divisors.mT
    values, vectors = xp.linalg.eigh(correlations)
    if xp is np and (values.min() < -1e-6 or abs(correlations - correlations.mT).max() > 1e-6):
        raise ValueError("`covariance` must be symmetric and positive semi-definite.")
    return units * vectors * xp.sqrt(xp.maximum(values, 0))[:, None, :]


@frozen
class Recorded(Arms):
    """Draws with replacement from each arm's recorded rewards, keeping each row whole.

    `rewards` holds an array [record, objective] for each arm; their lengths may differ. Policies
    are told the range of the records. That is safe, but wide if there are outliers: give `std`
    [objective] to have them treat the rewards as unbounded with that standard deviation.
    """

    records: Any  # [record, objective], arm after arm
    spans: Any  # [arm, 2]: its first record, and how many it has
    __repr__ = Arms.__repr__

    def __init__(
        self,
        rewards: Sequence[ArrayLike] | np.ndarray,
        *,
        std: ArrayLike | None = None,
        objectives: Names = None,
        minimize: Choice = (),
    ) -> None:
        tables = [checks.numbers(f"rewards[{arm}]", table) for arm, table in enumerate(rewards)]
        if not tables:
            raise ValueError("`rewards` must hold the records of at least one arm.")
        for arm, table in enumerate(tables):
            if table.ndim != 2 or not table.size or table.shape[1] != tables[0].shape[1]:
                raise ValueError(
                    f"`rewards[{arm}]` has shape {table.shape}. Each arm needs "
                    "[record, objective], with at least one record and the same objectives."
                )
        xp, sizes = namespace(tables), np.array([len(table) for table in tables])
        # From the least value up and in sorted order, so that equal arms get equal means.
        ordered = (xp.sort(table, axis=0) for table in tables)
        means = checks.means(xp.stack([table[0] + (table - table[0]).mean(0) for table in ordered]))
        records, spans = xp.concatenate(tables), np.column_stack([sizes.cumsum() - sizes, sizes])
        vars(self).update(records=records, spans=spans.astype(np.int32))
        if std is None:
            self._declare(means, objectives, minimize, bounds=(records.min(0), records.max(0)))
        else:
            self._declare(means, objectives, minimize, std=_std(std, means.shape[1:]))

    def sample(self, key: jax.Array, arm: jax.Array) -> jax.Array:
        first, size = jnp.asarray(self.spans)[arm]
        return jnp.asarray(self.records)[first + draws.below(key, size)]


@frozen
class Custom(Arms):
    """Rewards from `sample(key, arm)`, a JAX function that returns [objective].

    `means` serves the metrics alone. Policies are told either `bounds`, a pair (lowest, highest),
    or `std`, each per objective or for all.
    """

    function: Any
    __repr__ = Arms.__repr__

    def __init__(
        self,
        sample: Callable[[jax.Array, jax.Array], Any],
        means: ArrayLike,
        *,
        bounds: tuple[ArrayLike, ArrayLike] | None = None,
        std: ArrayLike | None = None,
        objectives: Names = None,
        minimize: Choice = (),
    ) -> None:
        array = checks.means(means)
        if (bounds is None) == (std is None):
            raise ValueError("Custom arms need either `bounds` or `std`, to scale the policies.")
        vars(self)["function"] = sample if isinstance(sample, Partial) else Partial(sample)
        if std is None:
            self._declare(array, objectives, minimize, bounds=_bounds(bounds, array))
        else:
            self._declare(array, objectives, minimize, std=_std(std, array.shape).max(0))

    @classmethod
    def like(cls, arms: Arms, function: Any) -> "Custom":
        """Returns `arms` with their rewards from `function`, which is a pytree."""
        new = object.__new__(cls)
        vars(new).update(
            means=arms.means, objectives=arms.objectives, spec=arms.spec, function=function
        )
        return new

    def sample(self, key: jax.Array, arm: jax.Array) -> jax.Array:
        return jnp.asarray(self.function(key, arm), float)
