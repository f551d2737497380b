"""Checks what a user's oracle tells `LinearSupport`. Host."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mojax.coverage.search import Search
from mojax.objectives import check_weights
from mojax.sets.frame import EPS
from mojax.sets.lookups import best_rows

# Two answers may disagree by this much of their size: an oracle sums many terms.
DISAGREEMENT = 1024 * EPS


def normalise(weights: ArrayLike, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns weights [batch, objective] that sum to 1, and what they were divided by."""
    array = check_weights(weights, size)
    if array.ndim > 2 or not array.any(-1).all():
        raise ValueError("Expected weights [batch, objective], none of them all zero.")
    array = array.reshape(-1, size)
    norms = array.sum(1)
    norms[np.abs(norms - 1) <= 2 * size * EPS] = 1  # what `ask` gave stays bit for bit
    return array / norms[:, None], norms


def reconcile(
    search: Search,
    signs: np.ndarray | None,
    weights: np.ndarray,
    payoffs: np.ndarray,
    upper: np.ndarray,
    relative: float,
) -> np.ndarray:
    """Raises all bounds to the best known values, or refuses if that is more than rounding.

    `signs` words the refusal. With None, as for a heuristic, there is none.
    """
    solves, everything = search.solves, np.vstack([search.payoffs, payoffs])
    allowed = DISAGREEMENT * np.abs(everything).max(0)
    raised = []
    for points, bounds, vectors in (
        (weights, upper, everything),
        (solves.weights, solves.upper, payoffs),
    ):
        best, values = best_rows(points, vectors)
        excess = values - bounds - (points * (allowed + relative * np.abs(vectors[best]))).sum(1)
        if signs is not None and excess.max() > 0:
            at = excess.argmax()
            better = vectors[best[at]] * signs
            raise ValueError(
                f"The oracle contradicts itself: at weight {points[at]} it put the optimum at "
                f"{bounds[at]!s} at most, but the payoff {better} is worth {values[at]!s} "
                "there. Pass `rounding` if its precision is limited, or declare it 'bounded' "
                "or 'heuristic'."
            )
        raised.append(np.maximum(bounds, values))
    search.solves = solves._replace(upper=raised[1])
    return raised[0]


def list_solutions(solutions: Any, count: int, single: bool) -> list[Any]:
    if isinstance(solutions, np.ndarray):
        solutions = solutions.copy()  # the caller may fill the same array again
    if solutions is None or single:
        return [solutions] * count
    if isinstance(solutions, Mapping | str):
        raise ValueError(
            f"`solutions` must list one object for each weight; got a {type(solutions).__name__}."
        )
    kept = list(solutions)
    if len(kept) != count:
        raise ValueError(f"Got {count} weights but {len(kept)} solutions.")
    return kept


def per_weight(name: str, values: ArrayLike, count: int, least: float) -> np.ndarray:
    array = np.asarray(values, np.float64)
    if array.shape not in ((), (count,)):
        raise ValueError(f"Got {count} weights but `{name}` of shape {array.shape}.")
    if not ((array >= least) & (array > -np.inf)).all():
        raise ValueError(f"`{name}` must hold no NaN, -inf or number below {least}; got {array}.")
    return np.broadcast_to(array, count)
