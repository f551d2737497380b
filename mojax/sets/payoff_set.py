"""The set of payoffs behind every result. Host; its lookups can also be traced."""

from dataclasses import dataclass, field
from typing import Any

import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from mojax.arrays import is_traced, namespace
from mojax.objectives import Objectives, check_weights
from mojax.pytree import STATIC

# Multiplications in one matrix product. More would wake BLAS's threads, which then spin for a
# while on the cores that the solvers need.
BLOCK = 2**18


@dataclass(frozen=True, eq=False)
class PayoffSet:
    payoffs: np.ndarray  # [vector, objective], float64 in the user's units
    objectives: Objectives = field(metadata=STATIC)
    # Signed, and less each objective's best, so that a large constant cannot hide differences.
    centred: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        signed = self.payoffs * self.objectives.signs
        object.__setattr__(self, "centred", signed - signed.max(0, initial=-np.inf))

    def __len__(self) -> int:
        return len(self.payoffs)

    @property
    def ranges(self) -> np.ndarray:
        """[objective]: the spread of each objective over the set."""
        xp = namespace(self.centred)
        return xp.max(-self.centred, axis=0, initial=0) + 0.0

    def weight_for(self, importance: ArrayLike) -> np.ndarray:
        """Returns `importance / ranges`: a weight that does not depend on the objectives' units.

        An objective that does not vary over the set gets weight 0.
        """
        ranges = self.ranges
        return self._check(importance) / namespace(ranges).where(ranges > 0, ranges, np.inf)

    def best_index(self, weight: ArrayLike) -> Any:
        """Returns the index of the best vector at each weight [..., objective]. Traceable."""
        weights = self._check(weight)
        if not len(self):
            raise ValueError("The set is empty: nothing has been solved yet.")
        if is_traced((weights, self.centred)):
            # Not a matmul, which a GPU may round to TF32.
            terms = (weights[..., k, None] * column for k, column in enumerate(self.centred.T))
            return jnp.argmax(sum(terms), -1)
        best, _ = best_rows(weights.reshape(-1, weights.shape[-1]), np.asarray(self.centred))
        return best.reshape(weights.shape[:-1])[()]

    def value(self, weight: ArrayLike) -> Any:
        """Returns the best `weight · payoff`, with minimised objectives negated. Traceable."""
        best = self._take(self.payoffs, weight)
        return (best * self.objectives.signs * self._check(weight)).sum(-1)

    def _take(self, array: Any, weight: ArrayLike) -> Any:
        index = self.best_index(weight)
        return namespace(index).asarray(array)[index]

    def _check(self, weight: Any) -> Any:
        size = len(self.objectives.names)
        if not is_traced(weight):
            return check_weights(weight, size)
        weights = jnp.asarray(weight)
        check_weights(np.broadcast_to(0.0, weights.shape[-1:]), size)
        return weights


def best_rows(queries: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns for each query the row with the largest dot product, and that product."""
    best, products = np.empty(len(queries), np.int64), np.empty(len(queries))
    step = max(BLOCK // rows.size, 1)
    for start in range(0, len(queries), step):
        block = queries[start : start + step] @ rows.T
        best[start : start + step] = chosen = block.argmax(1)
        products[start : start + step] = block[np.arange(len(block)), chosen]
    return best, products
