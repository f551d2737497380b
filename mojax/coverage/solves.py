"""The weights that have been handed out or solved, and the upper bounds that they prove. Host."""

from typing import NamedTuple

import numpy as np

from mojax.archive import saved
from mojax.coverage.interpolate import Mixture, best_mixture
from mojax.sets.frame import EPS, Frame


@saved
class Solves(NamedTuple):
    """One row for each distinct weight. The first rows are the extreme weights, solved or not."""

    weights: np.ndarray  # [row, objective], summing to 1
    upper: np.ndarray  # [row]: inf until solved
    rounding: np.ndarray  # [row]: a gap of this size is only the oracle's rounding
    slack: np.ndarray  # [row]: the gap that the oracle was allowed to leave; inf until it is met

    @classmethod
    def none(cls, size: int) -> "Solves":
        return cls(np.eye(size), np.full(size, np.inf), np.zeros(size), np.full(size, np.inf))

    def extend(self, weights: np.ndarray) -> "Solves":
        count = len(weights)
        new = Solves(weights, np.full(count, np.inf), np.zeros(count), np.full(count, np.inf))
        return Solves(*map(np.concatenate, zip(self, new, strict=True)))

    def update(
        self, rows: np.ndarray, upper: np.ndarray, rounding: np.ndarray, slack: np.ndarray
    ) -> "Solves":
        """Returns a copy that keeps the tighter bound at each row. Rows may repeat."""
        new = Solves(self.weights, *(array.copy() for array in self[1:]))
        np.minimum.at(new.upper, rows, upper)
        tightest = new.upper[rows] == upper
        new.rounding[rows[tightest]] = rounding[tightest]
        new.slack[rows] = slack
        return new

    def first(self, count: int) -> "Solves":
        return Solves(*(array[:count] for array in self))

    @property
    def bounded(self) -> bool:
        """Whether every weight has a finite bound, which takes one at each extreme."""
        return bool((self.upper[: self.weights.shape[1]] < np.inf).all())

    def mix(self, weights: np.ndarray, frame: Frame, *, exhaustive: bool = False) -> Mixture:
        """Returns convex combinations of rows that give `weights`. Needs `bounded`."""
        points, norms = frame.place(self.weights)
        queries, query_norms = frame.place(weights)
        costs = (self.upper - self.weights @ frame.ideal) / norms
        rows, shares = best_mixture(queries, points, costs, exhaustive=exhaustive)
        return Mixture(rows, shares * query_norms[:, None] / norms[rows])

    def bound(
        self, weights: np.ndarray, mixture: Mixture, frame: Frame
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns a true upper bound at each weight, however inexact the mixture, and its rounding.

        The mixture is shrunk until it fits under the weight, and the extremes make up the rest.
        """
        size = weights.shape[1]
        rows, shares = mixture
        reached = np.einsum("qi,qij->qj", shares, self.weights[rows])
        ratios = np.divide(weights, reached, out=np.ones_like(weights), where=reached > 0)
        shrink = np.minimum(ratios.min(1, keepdims=True), 1)
        rest = np.maximum(weights - shrink * reached, 0)

        def combine(column: np.ndarray) -> np.ndarray:
            return (shrink * shares * column[rows]).sum(1) + rest @ column[:size]

        # Relative to the ideal, so that a large constant in an objective rounds only once.
        centred = self.upper - self.weights @ frame.ideal
        error = 4 * size * EPS * combine(np.abs(centred))
        return combine(centred) + weights @ frame.ideal + error, combine(self.rounding) + error
