"""The set of payoffs behind every result. Host."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mojax.objectives import Objectives, check_weights

# Multiplications in one matrix product. More would wake BLAS's threads, which then spin for a
# while on the cores that the solvers need.
BLOCK = 2**18


@dataclass(frozen=True, eq=False)
class PayoffSet:
    payoffs: np.ndarray  # [vector, objective], float64 in the user's units
    objectives: Objectives

    def __len__(self) -> int:
        return len(self.payoffs)

    @property
    def ranges(self) -> np.ndarray:
        """[objective]: the spread of each objective over the set."""
        return np.ptp(self.payoffs, axis=0) if len(self) else np.zeros(self.payoffs.shape[1])

    def weight_for(self, importance: ArrayLike) -> np.ndarray:
        """Returns `importance / ranges`: a weight that does not depend on the objectives' units.

        An objective that does not vary over the set gets weight 0.
        """
        ranges = self.ranges
        return check_weights(importance, len(ranges)) / np.where(ranges > 0, ranges, np.inf)

    def best_index(self, weight: ArrayLike) -> np.ndarray:
        """Returns the index of the best vector at each weight [..., objective]."""
        weights = check_weights(weight, self.payoffs.shape[1])
        if not len(self):
            raise ValueError("The set is empty: nothing has been solved yet.")
        signed = self.payoffs * self.objectives.signs
        # Centred, so that a large constant cannot round the differences away.
        best, _ = best_rows(weights.reshape(-1, weights.shape[-1]), signed - signed.max(0))
        return best.reshape(weights.shape[:-1])[()]

    def value(self, weight: ArrayLike) -> np.ndarray:
        """Returns the best `weight · payoff`, with minimised objectives negated."""
        best = self.payoffs[self.best_index(weight)]
        return (best * self.objectives.signs * np.asarray(weight, np.float64)).sum(-1)


def best_rows(queries: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns for each query the row with the largest dot product, and that product."""
    best, products = np.empty(len(queries), np.int64), np.empty(len(queries))
    step = max(BLOCK // rows.size, 1)
    for start in range(0, len(queries), step):
        block = queries[start : start + step] @ rows.T
        best[start : start + step] = chosen = block.argmax(1)
        products[start : start + step] = block[np.arange(len(block)), chosen]
    return best, products
