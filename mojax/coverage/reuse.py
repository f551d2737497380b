"""Keeps the warm starts of solved weights, and chooses among them for new ones. Host."""

from typing import Any, Literal

import jax
import numpy as np
from scipy.spatial import KDTree

from mojax.coverage.interpolate import Mixture
from mojax.coverage.search import Batch, Search
from mojax.sets.frame import Frame

Reuse = Literal["barycentric", "nearest"] | None

MAX_BYTES = 2**28


class WarmStarts:
    """Holds one warm start for each of a search's first rows.

    Once it is full it takes no more: the first weights are the ones spread most evenly. Any warm
    start gives true bounds, so float32 is enough.
    """

    def __init__(self, rule: Reuse, cold: Any, num_objectives: int) -> None:
        self._rule = rule
        leaves, self._tree = jax.tree.flatten(cold)
        row_bytes = 4 * sum(leaf.size for leaf in leaves)
        wanted = rule is not None and row_bytes > 0
        self.capacity = max(MAX_BYTES // row_bytes, num_objectives) if wanted else 0
        self._cold = [leaf.astype(np.float32) for leaf in leaves]
        # The pages of these arrays are not touched until they are written.
        self._leaves = [np.zeros((self.capacity, *leaf.shape), np.float32) for leaf in leaves]

    def choose(self, search: Search, batch: Batch) -> tuple[Mixture, np.ndarray]:
        """Returns the stored rows to mix for each weight, and the distance to the nearest."""
        stored = search.solves.first(self.capacity)
        solved = np.flatnonzero(stored.upper < np.inf)
        count = len(batch.rows)
        if not len(solved) or not stored.bounded:
            return Mixture(np.zeros((count, 0), np.int64), np.zeros((count, 0))), np.full(
                count, np.nan
            )
        if self._rule == "nearest":
            distances, nearest = KDTree(stored.weights[solved]).query(batch.weights)
            return Mixture(solved[nearest, None], np.ones((count, 1))), distances

        rows, shares = (part.copy() for part in batch.mixture)
        if (missing := (rows >= self.capacity).any(1)).any():
            frame = Frame.around(search.payoffs, search.resolution)
            rows[missing], shares[missing] = stored.mix(batch.weights[missing], frame)
        distances = np.linalg.norm(stored.weights[rows] - batch.weights[:, None], axis=-1)
        nearest = np.where(shares > 0, distances, np.inf).min(1)
        return Mixture(rows, shares), np.where(nearest < np.inf, nearest, np.nan)

    def blend(self, mixture: Mixture, jobs: np.ndarray, wanted: np.ndarray) -> Any:
        """Returns warm starts [lane, ...] for the `wanted` lanes' jobs; the others are cold."""
        blends = [np.tile(cold, (len(jobs), *[1] * cold.ndim)) for cold in self._cold]
        if mixture.rows.size:
            rows, shares = (
                mixture.rows[jobs[wanted]],
                mixture.shares[jobs[wanted]].astype(np.float32),
            )
            for blend, leaf in zip(blends, self._leaves, strict=True):
                blend[wanted] = np.einsum("li,li...->l...", shares, leaf[rows])
        return jax.tree.unflatten(self._tree, blends)

    def store(self, rows: np.ndarray, lanes: np.ndarray, warm_starts: Any) -> None:
        """Keeps the given lanes of `warm_starts` [lane, ...]."""
        fits = rows < self.capacity
        if fits.any():
            for leaf, new in zip(self._leaves, jax.tree.leaves(warm_starts), strict=True):
                leaf[rows[fits]] = new[lanes[fits]]
