"""The corner weights of a set of payoffs, and the vectors that some weight needs. Host, float64.

Corners are the vertices of `{(w, y): y >= w·u for all u, w in the simplex}`. Everything here is
maximised. Qhull sees each objective shifted and scaled to [-1, 0], so units do not matter.
"""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import HalfspaceIntersection, QhullError

EPS = float(np.finfo(np.float64).eps)


class Corners(NamedTuple):
    """Corner `c` is where the vectors `members[starts[c]:starts[c + 1]]` tie for best.

    The region in which a vector is best is the convex hull of its corners.
    """

    weights: np.ndarray  # [corner, objective]: they sum to 1, with exact zeros on the boundary
    starts: np.ndarray  # [corner + 1]
    members: np.ndarray  # [membership]

    @property
    def owners(self) -> np.ndarray:
        """[membership]: its corner."""
        return np.repeat(np.arange(len(self.weights)), np.diff(self.starts))


def noise_of(payoffs: np.ndarray, resolution: np.ndarray) -> np.ndarray:
    """[objective]: differences up to this size are only rounding."""
    return 4 * EPS * np.abs(payoffs).max(0, initial=0) + resolution


def scale_of(payoffs: np.ndarray, resolution: np.ndarray) -> np.ndarray:
    """[objective]: the range, or 0 where it is only rounding."""
    ranges = np.ptp(payoffs, axis=0)
    return np.where(ranges > 2 * noise_of(payoffs, resolution), ranges, 0)


def find_corners(payoffs: np.ndarray, resolution: np.ndarray) -> tuple[np.ndarray, Corners]:
    """Returns the indices of a minimal set, and its corners, whose members index that set.

    A vector stays only if some weight prefers it by more than rounding. `resolution` [objective]
    is rounding that the payoffs carry beyond their last digits.
    """
    pool = np.arange(len(payoffs))
    while True:
        scale, noise = scale_of(payoffs[pool], resolution), noise_of(payoffs[pool], resolution)
        kept, corners = _find_at_scale(payoffs[pool], scale, noise)
        best = payoffs[pool[kept]]
        if (16 * scale_of(best, resolution) >= scale).all():
            return pool[kept], corners
        # A useless outlier set the scale. Look again at what lies near the vectors that remain.
        near = (payoffs[pool] >= best.min(0) - 16 * noise).all(1)
        pool = pool[kept] if near.all() else pool[near]


def _find_at_scale(
    payoffs: np.ndarray, scale: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, Corners]:
    varying = scale > 0
    points = (payoffs - payoffs.max(0))[:, varying] / scale[varying]
    noise = noise[varying] / scale[varying]
    if varying.sum() < 2:
        count = len(scale)
        corners = Corners(np.eye(count), np.arange(count + 1), np.zeros(count, np.int64))
        return points.sum(1).argmax(keepdims=True), corners

    kept = np.arange(len(points))
    while True:
        found, corners = _intersect(points[kept], noise.min())
        kept = kept[found]
        needless = _needless(points[kept], corners, noise)
        if not needless.any():
            break
        kept = kept[~needless]

    # All vectors tie at the extreme weight of a constant objective.
    extremes = np.eye(len(scale))[~varying]
    weights = np.zeros((len(corners.weights), len(scale)))
    weights[:, varying] = corners.weights * (scale[varying].min() / scale[varying])
    return kept, Corners(
        weights=np.vstack([weights / weights.sum(1, keepdims=True), extremes]),
        starts=np.append(corners.starts, corners.starts[-1] + len(kept) * np.arange(1, len(extremes) + 1)),
        members=np.append(corners.members, np.tile(np.arange(len(kept)), len(extremes))),
    )


def _intersect(points: np.ndarray, noise: float) -> tuple[np.ndarray, Corners]:
    """Runs Qhull in the coordinates (w without its last entry, y)."""
    count, size = points.shape
    halfspaces = np.zeros((count + size + 1, size + 1))
    halfspaces[:count, : size - 1] = points[:, :-1] - points[:, -1:]
    halfspaces[:count, size - 1], halfspaces[:count, size] = -1, points[:, -1]
    halfspaces[count:-2, : size - 1] = -np.eye(size - 1)  # w >= 0
    halfspaces[-2, : size - 1], halfspaces[-2, size] = 1, -1
    halfspaces[-1, size - 1 :] = 1, -2  # a cap on y, which Qhull needs
    interior = np.append(np.full(size - 1, 1 / size), 0.5)
    try:
        hull = HalfspaceIntersection(halfspaces, interior, qhull_options=f"Q5 C-{noise / 2:.3g}")
    except QhullError:
        # Joggling always succeeds. It moves the corners a little, which the certificate measures.
        hull = HalfspaceIntersection(halfspaces, interior, qhull_options="QJ")

    facets = hull.dual_facets
    tight = np.fromiter(itertools.chain.from_iterable(facets), np.int64)
    owners = np.repeat(np.arange(len(facets)), np.fromiter(map(len, facets), np.int64))
    head = hull.intersections[:, :-1]
    weights = np.maximum(np.column_stack([head, 1 - head.sum(1)]), 0)
    on_boundary = (tight >= count) & (tight < count + size)
    weights[owners[on_boundary], tight[on_boundary] - count] = 0

    is_vector = tight < count
    sizes = np.bincount(owners[is_vector], minlength=len(facets))
    used = np.bincount(tight[is_vector], minlength=count) > 0
    members = (np.cumsum(used) - 1)[tight[is_vector]]
    return np.flatnonzero(used), Corners(weights[sizes > 0], np.append(0, np.cumsum(sizes[sizes > 0])), members)


def _needless(points: np.ndarray, corners: Corners, noise: np.ndarray) -> np.ndarray:
    """Marks vectors that win only by rounding, even in the middle of their region.

    Of two neighbours, at most one is marked: near twins each make the other needless.
    """
    shape = len(corners.weights), len(points)
    membership = csr_array((np.ones(len(corners.members)), corners.members, corners.starts), shape)
    regions = membership.T.tocsr()
    middles = regions @ corners.weights / np.diff(regions.indptr)[:, None]
    adjacent = regions @ membership
    vector, rival = np.repeat(np.arange(len(points)), np.diff(adjacent.indptr)), adjacent.indices

    lead = -(middles @ noise)[vector]
    for column, middle in zip(points.T, middles.T, strict=True):
        lead += middle[vector] * (column[vector] - column[rival])
    margins = np.minimum.reduceat(np.where(vector == rival, np.inf, lead), adjacent.indptr[:-1])
    needless = margins <= 0
    if needless.any():
        rank = np.argsort(np.lexsort([np.random.default_rng(0).random(len(points)), margins]))
        needless[vector[rank[rival] < rank[vector]]] = False
    return needless
