"""Writes a weight as the mixture of solved weights whose upper bounds mix lowest. Host.

The optimal value is convex in the weight, so any such mixture of bounds is a bound. The best one
solves a linear program with a row for each objective: the dual of the paper's program per corner.
All the programs are pivoted together, each over the solved weights near its own.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from mojax.meshes import num_cores

ALL_PAIRS = 2**15  # up to this many pairs of a query and a solved weight, all are considered
BLOCK = 2**18  # entries of the programs that a thread holds at once


class Mixture(NamedTuple):
    rows: np.ndarray  # [query, objective]: solved weights
    shares: np.ndarray  # [query, objective]: non-negative; they give the query up to rounding


def best_mixture(
    queries: np.ndarray, points: np.ndarray, costs: np.ndarray, *, exhaustive: bool = False
) -> Mixture:
    """Mixes `points` [row, objective] into each query, at the least cost [row].

    Queries and points each sum to 1. The first points are the extreme weights, in order, and
    their costs are finite.
    """
    size, is_whole = queries.shape[1], exhaustive or len(queries) * len(points) <= ALL_PAIRS
    nearest = None if is_whole else _nearest_on_face(queries, points, costs, 3 * size)
    rows, shares = np.empty(queries.shape, np.int64), np.empty(queries.shape)
    shared = np.arange(len(points) if is_whole else size)
    step = max(BLOCK // (size * (len(points) if is_whole else 4 * size)), 1)

    def solve(start: int) -> None:
        part = slice(start, start + step)
        candidates = np.broadcast_to(shared, (len(queries[part]), len(shared)))
        if nearest is not None:
            candidates = np.hstack([candidates, nearest[part]])
        basis, shares[part] = _simplex(queries[part], points.T[:, candidates], costs[candidates])
        rows[part] = np.take_along_axis(candidates, basis, 1)

    with ThreadPoolExecutor(num_cores()) as pool:
        list((pool.map if len(queries) > 2 * step else map)(solve, range(0, len(queries), step)))
    return Mixture(rows, shares)


def _nearest_on_face(
    queries: np.ndarray, points: np.ndarray, costs: np.ndarray, count: int
) -> np.ndarray:
    """Returns [query, count] rows that have a zero wherever the query has one."""
    bits = 1 << np.arange(queries.shape[1])
    faces, supports = (queries > 0) @ bits, (points > 0) @ bits
    nearest = np.empty((len(queries), count), np.int64)
    for face in np.unique(faces):
        pool = np.flatnonzero((supports & ~face == 0) & (costs < np.inf))
        _, found = KDTree(points[pool], balanced_tree=False, compact_nodes=False).query(
            queries[faces == face], count, workers=num_cores() if len(queries) > 4096 else 1
        )
        nearest[faces == face] = pool[np.minimum(found, len(pool) - 1)].reshape(-1, count)
    return nearest


def _simplex(
    targets: np.ndarray, columns: np.ndarray, costs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The revised simplex method on `columns` [objective, query, candidate], from the first ones.

    Stopping early is safe, since every basis is feasible.
    """
    count, size = targets.shape
    chosen, shares = np.tile(np.arange(size), (count, 1)), targets.copy()
    active, inverse = np.arange(count), np.tile(np.eye(size), (count, 1, 1))
    reduced = costs.copy()
    for column, price, target in zip(columns, costs[0, :size], targets.T, strict=True):
        reduced -= column * price
        reduced[(column > 0) & (target[:, None] == 0)] = np.inf  # off the query's face

    for _ in range(20 * size):
        entering = reduced.argmin(1)
        gain = reduced[np.arange(len(active)), entering]
        going = gain < -1e-14
        if not going.all():
            active, entering, gain, inverse, reduced = (
                array[going] for array in (active, entering, gain, inverse, reduced)
            )
        if not len(active):
            break
        each = np.arange(len(active))
        direction = np.einsum("qij,jq->qi", inverse, columns[:, active, entering])
        old = shares[active]
        # The direction sums to 1, so some entry is large enough to pivot on.
        ratios = np.where(direction > 1e-9, old / np.maximum(direction, 1e-9), np.inf)
        leaving = ratios.argmin(1)
        length = ratios[each, leaving]
        shares[active] = np.maximum(old - length[:, None] * direction, 0)
        shares[active, leaving], chosen[active, leaving] = length, entering

        pivot = inverse[each, leaving] / direction[each, leaving, None]
        inverse -= direction[:, :, None] * pivot[:, None]
        inverse[each, leaving] = pivot
        for column, change in zip(columns, pivot.T * gain, strict=True):
            reduced -= column[active] * change[:, None]
    return chosen, shares
