"""Sets that hold, for every feasible payoff, one that is as good. Host."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from mojax.archive import saved
from mojax.objectives import Choice, declare_objectives
from mojax.pytree import register
from mojax.sets.payoff_set import PayoffSet
from mojax.sets.region import Region


@saved
@register
@dataclass(frozen=True, eq=False, repr=False)
class Front(PayoffSet):
    """A set in which every feasible payoff has one that is as good, but for `tolerance`."""

    title: ClassVar[str] = "Pareto front"

    tolerance: np.ndarray  # [objective], rounding included

    @classmethod
    def within(
        cls,
        tolerance: np.ndarray,
        payoffs: np.ndarray,
        objectives: Any,
        solutions: Any,
        labels: Any,
        rounding: Any = 0.0,
        resolution: Any = 0.0,
    ) -> "Front":
        def worst(sizes: np.ndarray) -> float:
            with np.errstate(divide="ignore"):
                return float((tolerance[tolerance > 0] / sizes[tolerance > 0]).max(initial=0))

        return cls(
            payoffs=payoffs,
            objectives=objectives,
            solutions=solutions,
            labels=labels,
            region=Region.whole(len(tolerance)),
            base_scale=None,
            resolution=resolution + 0 * tolerance,
            epsilon=float((tolerance + rounding).max()),
            relative_epsilon=worst(np.abs(payoffs).min(0)),
            scaled_epsilon=worst(np.ptp(payoffs, axis=0)),
            tolerance=tolerance + rounding,
        )

    def _upper(self, weights: np.ndarray) -> np.ndarray:
        return self._rounded_up(weights) + weights @ self.tolerance

    def _upper_within(self, weight: np.ndarray, floors: np.ndarray) -> float:
        near = self._signed[self._reach(floors - self.tolerance)]
        return float((near @ weight).max() + weight @ self.tolerance)

    def _rules_out(self, floors: np.ndarray, *, mixed: bool) -> bool:
        if mixed:
            return super()._rules_out(floors, mixed=True)
        return not self._reach(floors - self.tolerance).any()


def payoff_set(
    payoffs: ArrayLike,
    objectives: Sequence[str] | None = None,
    minimize: Choice = (),
    solutions: Sequence[Any] | None = None,
) -> Front:
    """Returns a list of options [option, objective] as a set to choose from, measure and plot.

    The list is taken to be the whole problem. By default, an option's solution is its index.

    >>> payoff_set([[0, 3], [3, 0], [2, 2], [1, 1]]).regions().shares.round(2)
    array([0.33, 0.33, 0.33, 0.  ])
    """
    array = np.array(payoffs, np.float64)
    if array.ndim != 2 or not len(array) or not (np.abs(array) < 1e300).all():
        raise ValueError(f"Expected finite payoffs [option, objective]; got shape {array.shape}.")
    kept = list(range(len(array)) if solutions is None else solutions)
    if len(kept) != len(array):
        raise ValueError(f"Got {len(array)} payoffs but {len(kept)} solutions.")
    declared = declare_objectives(array.shape[1], objectives, minimize)
    return Front.within(np.zeros(array.shape[1]), array, declared, kept, None)
