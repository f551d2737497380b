"""The corners of the best value over the weight simplex, from Qhull. Host, float64.

They are the vertices of `{(w, y): y >= w·u for all u, w in the simplex}`. The points `u` here
are maximised and lie in [-1, 0], in two or more objectives.
"""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import HalfspaceIntersection, QhullError


class Corners(NamedTuple):
    """The weights at which vectors tie for best. A vector's region is the hull of its corners."""

    weights: np.ndarray  # [corner, objective]: they sum to 1, with exact zeros on the boundary
    sizes: np.ndarray  # [corner]: how many vectors tie there
    members: np.ndarray  # [membership]: those vectors, corner after corner
    exact: np.ndarray | None = None  # [corner, objective]: the weights' ratios, as Python integers

    @property
    def starts(self) -> np.ndarray:
        """[corner]: its first membership."""
        return np.cumsum(self.sizes) - self.sizes

    def select(self, chosen: np.ndarray) -> "Corners":
        """Returns the corners that the mask `chosen` marks."""
        members = self.members[np.repeat(chosen, self.sizes)]
        exact = None if self.exact is None else self.exact[chosen]
        return Corners(self.weights[chosen], self.sizes[chosen], members, exact)

    def join(self, other: "Corners") -> "Corners":
        weights, sizes, members = map(np.concatenate, zip(self[:3], other[:3], strict=True))
        if self.exact is None or other.exact is None:
            return Corners(weights, sizes, members)
        return Corners(weights, sizes, members, np.vstack([self.exact, other.exact]))

    def renumber(self) -> tuple[np.ndarray, "Corners"]:
        """Returns the vectors that are members, and the corners with members that index those."""
        used = np.bincount(self.members) > 0
        return np.flatnonzero(used), self._replace(members=(np.cumsum(used) - 1)[self.members])


def intersect(points: np.ndarray, noise: np.ndarray) -> Corners:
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
        # Merge corners that only rounding tells apart, and skip Qhull's own report of its error.
        options = f"C-{noise.min() / 2:.3g} Q5"
        hull = HalfspaceIntersection(halfspaces, interior, qhull_options=options)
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
    sizes = np.bincount(owners[tight < count], minlength=len(facets))
    return Corners(weights[sizes > 0], sizes[sizes > 0], tight[tight < count])


def needless(
    points: np.ndarray, corners: Corners, noise: np.ndarray, among: np.ndarray | bool = True
) -> np.ndarray:
    """Marks vectors that win only by rounding, even in the middle of their region.

    Of two neighbours, at most one is marked: near twins each make the other needless.
    `noise` is [objective], or [vector, objective].
    """
    entries = np.ones(len(corners.members)), corners.members, np.append(0, np.cumsum(corners.sizes))
    membership = csr_array(entries, (len(corners.weights), len(points)))
    regions = membership.T.tocsr()
    middles = regions @ corners.weights / np.diff(regions.indptr)[:, None]
    adjacent = regions @ membership
    rivals, counts = adjacent.indices.astype(np.intp), np.diff(adjacent.indptr)
    vectors = np.repeat(np.arange(len(points)), counts)

    lead = np.where(vectors == rivals, np.inf, 0)
    for column, middle in zip(points.T, middles.T, strict=True):
        lead += np.repeat(middle, counts) * (np.repeat(column, counts) - column[rivals])
    margins = np.where(
        among, np.minimum.reduceat(lead, adjacent.indptr[:-1]) - (middles * noise).sum(1), 1
    )
    marked = margins <= 0
    if marked.any():
        rank = np.argsort(np.lexsort([np.random.default_rng(0).random(len(points)), margins]))
        marked[vectors[rank[rivals] < rank[vectors]]] = False
    return marked
