"""What a set of payoffs holds, and its best vector at a weight. Host, or traced."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from mojax.arrays import is_traced, namespace
from mojax.labels import Labels
from mojax.objectives import Objectives, check_weights
from mojax.pytree import STATIC
from mojax.sets.frame import noise_of
from mojax.sets.region import Region

# Multiplications in one matrix product. More would wake BLAS's threads, which then spin for a
# while on the cores that the solvers need.
BLOCK = 2**18


@dataclass(frozen=True, eq=False, repr=False)
class Lookups:
    payoffs: np.ndarray  # [vector, objective], float64 in the user's units
    objectives: Objectives = field(metadata=STATIC)
    solutions: Any  # for each vector: its joint action, or what an oracle gave with it
    labels: Labels | None = field(metadata=STATIC)  # None if there is no graph
    region: Region  # the weights at which the next three hold
    epsilon: float  # bounds the loss at every weight that sums to 1, rounding included
    relative_epsilon: float  # the least `rtol` that is met; 0 where only rounding is left
    scaled_epsilon: float  # the loss with each objective divided by its `scale`; likewise 0
    base_scale: np.ndarray | None  # [objective]: that of the set that this one was cut from
    resolution: np.ndarray  # [objective]: rounding beyond the payoffs' last digits
    # Signed, and less each objective's best, so that a large constant cannot hide differences.
    # It is 0 in an objective that only rounding varies.
    centred: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        if self.payoffs.shape != (len(self.solutions), len(self.objectives.names)):
            raise ValueError("The payoffs do not match the solutions and the objectives.")
        signed = self._signed
        centred = signed - signed.max(0, initial=-np.inf)
        noise = noise_of(np.abs(signed).max(0, initial=0), self.resolution)
        object.__setattr__(self, "centred", np.where((centred < -2 * noise).any(0), centred, 0))

    def __len__(self) -> int:
        return len(self.payoffs)

    @property
    def ranges(self) -> np.ndarray:
        """[objective]: the spread of each objective over the set."""
        xp = namespace(self.centred)
        return xp.max(-self.centred, axis=0, initial=0) + 0.0

    @property
    def actions(self) -> np.ndarray:
        """[vector, agent]"""
        if self.labels is None:
            raise AttributeError("Only a graph's set has `actions`. This one has `solutions`.")
        return self.solutions

    @property
    def scale(self) -> np.ndarray:
        """[objective]: the ranges, before any `restrict`, `prefer` or `reduce`, and never 0."""
        if self.base_scale is not None:
            return self.base_scale
        xp = namespace(self.centred)
        return xp.where(self.ranges > 0, self.ranges, xp.abs(self.payoffs).max(0, initial=1))

    def scale_from(self, given: Any) -> np.ndarray:
        """Reads a `scale` argument: None, one number, one for each objective, or a dict of some."""
        if given is None:
            return self.scale
        units = self.objectives.vector(given, self.scale, broadcast=True)
        if not ((units >= 0) & (units < np.inf)).all() or (self.ranges[units == 0] > 0).any():
            raise ValueError(f"A scale must be positive and finite; got {given!r}.")
        return np.where(units > 0, units, self.scale)

    @property
    def _signed(self) -> np.ndarray:
        return self.payoffs * self.objectives.signs

    @property
    def _even(self) -> np.ndarray:
        """`_signed`, with an objective that only rounding varies made constant."""
        return np.where(self.centred.any(0), self._signed, self._signed.max(0))

    def weight_for(self, importance: ArrayLike) -> np.ndarray:
        """Returns `importance / scale`: a weight that does not depend on the objectives' units.

        An objective that does not vary over the set gets weight 0.
        """
        xp = namespace(self.centred)
        return self._check(importance) / xp.where(self.ranges > 0, self.scale, np.inf)

    def best_index(self, weight: ArrayLike) -> Any:
        """Returns the index of the best vector at each weight [..., objective]. Traceable."""
        weights = self._check(weight)
        self._check_filled()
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

    def best_action(self, weight: ArrayLike) -> np.ndarray:
        """Returns the best joint action [..., agent] at each weight [..., objective]. Traceable."""
        return self._take(self.actions, weight)

    def best_solution(self, weight: ArrayLike) -> Any:
        """Returns the solution of the best vector at one weight."""
        return self.solutions[self.best_index(weight)]

    def named(self, action: np.ndarray) -> dict[Hashable, Hashable]:
        """Returns one joint action as {agent: action}, in the graph's names."""
        return (self.labels or Labels(None, None)).name(action)

    def _check_filled(self) -> None:
        if not len(self):
            raise ValueError("The set is empty: nothing has been solved yet.")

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
