"""The weights that meet linear constraints, cut into simplices. Host.

Over a simplex of weights, `w = shares @ rays`, so `w · u = shares · (rays @ u)`. The geometry of
the whole simplex therefore serves any region, on the payoffs `rays @ u`.
"""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from mojax.archive import saved

MAX_PIECES = 4096
Ray = tuple[list[int], frozenset[int]]  # a weight's ratios, and the constraints that it just meets


@saved
class Region(NamedTuple):
    rows: np.ndarray  # [constraint, objective]: `rows @ weight >= 0` within it
    pieces: np.ndarray  # [piece, ray, objective]: weights that sum to 1

    @classmethod
    def where(cls, rows: np.ndarray) -> "Region":
        """Works in whole numbers, since many constraints may meet at one weight."""
        size = rows.shape[1]
        rays = [
            (ray, frozenset(range(size)) - {k})
            for k, ray in enumerate(np.eye(size, dtype=int).tolist())
        ]
        for index, row in enumerate(rows.tolist(), size):
            rays = _cut(rays, _whole(row), index)
        if not rays:
            raise ValueError("No weight meets all the constraints.")
        weights = np.array([[entry / sum(ray) for entry in ray] for ray, _ in rays])
        tight = [
            frozenset(k for k, (_, met) in enumerate(rays) if index in met)
            for index in range(size + len(rows))
        ]
        return cls(rows, weights[_triangulate(frozenset(range(len(rays))), tight)])

    @classmethod
    def whole(cls, size: int) -> "Region":
        return cls(np.empty((0, size)), np.eye(size)[None])

    @property
    def is_whole(self) -> bool:
        return np.array_equal(self.pieces, np.eye(self.pieces.shape[2])[None])

    def contains(self, weights: np.ndarray) -> np.ndarray:
        """Up to rounding."""
        return (
            weights @ self.rows.T >= -1e-15 * len(self.rows.T) * (weights @ np.abs(self.rows.T))
        ).all(-1)


def _whole(row: list[float]) -> list[int]:
    # 0.1 and 1 / 3 mean what was typed, or "a >= b / 3" and "3 * a <= b" would contradict.
    simple = [Fraction(entry).limit_denominator(10**6) for entry in row]
    exact = [
        x if float(x) == entry else Fraction(entry) for x, entry in zip(simple, row, strict=True)
    ]
    common = math.lcm(*(entry.denominator for entry in exact))
    return [int(entry * common) for entry in exact]


def _cut(rays: list[Ray], row: list[int], index: int) -> list[Ray]:
    """One step of the double description method."""
    sides = [(sum(a * b for a, b in zip(row, ray, strict=True)), ray, met) for ray, met in rays]
    kept = [(ray, met if side else met | {index}) for side, ray, met in sides if side >= 0]
    for above, inner, first in (each for each in sides if each[0] > 0):
        for below, outer, second in (each for each in sides if each[0] < 0):
            shared = first & second
            if len(shared) >= len(row) - 2 and sum(shared <= met for _, met in rays) == 2:
                crossing = [above * b - below * a for a, b in zip(inner, outer, strict=True)]
                divisor = math.gcd(*crossing)
                kept.append(([entry // divisor for entry in crossing], shared | {index}))
                _check(len(kept))
    return kept


def _triangulate(face: frozenset[int], tight: list[frozenset[int]]) -> list[list[int]]:
    """Joins a face's first vertex to each of its facets that lacks it."""
    apex = min(face)
    if len(face) == 1:
        return [[apex]]
    smaller = {face & each for each in tight} - {face}
    pieces: list[list[int]] = []
    for facet in sorted(smaller, key=sorted):
        if apex not in facet and not any(facet < other for other in smaller):
            pieces += [[apex, *rest] for rest in _triangulate(facet, tight)]
            _check(len(pieces))
    return pieces


def _check(count: int) -> None:
    if count > MAX_PIECES:
        raise ValueError(
            f"These constraints cut the weights into more than {MAX_PIECES:,} pieces, which is the "
            "limit. Use fewer constraints or objectives."
        )
