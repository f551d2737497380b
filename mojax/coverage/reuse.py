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
    """Holds one warm start for each of the first rows of each graph's search.

    Once it is full it takes no more: the first weights are the ones spread most evenly. Any warm
    start gives true bounds, so float32 is enough.
    """

    def __init__(self, rule: Reuse, cold: Any, num_objectives: int, num_graphs: int) -> None:
        self._rule = rule
        leaves, self._tree = jax.tree.flatten(cold)
        row_bytes = 4 * sum(leaf.size for leaf in leaves)
        wanted = rule is not None and row_bytes > 0
        self.capacity = max(MAX_BYTES // row_bytes // num_graphs, num_objectives) if wanted else 0
        self._cold = [leaf.astype(np.float32) for leaf in leaves]
        self._waiting: list[tuple[np.ndarray, list[np.ndarray]]] = []
        # The pages of these arrays are not touched until they are written.
        self._leaves = [
            np.zeros((num_graphs * self.capacity, *x.shape), np.float32) for x in leaves
        ]

    def choose(self, search: Search, batch: Batch, graph: int) -> tuple[Mixture, np.ndarray]:
        """Returns the stored rows to mix for each weight, and the distance to the nearest."""
        rows, shares = np.zeros(batch.weights.shape, np.int64), np.zeros(batch.weights.shape)
        stored = search.solves.first(self.capacity)
        solved = np.flatnonzero(stored.upper < np.inf)
        if not len(solved) or not stored.bounded:
            return Mixture(rows, shares), np.full(len(rows), np.nan)
        if self._rule == "nearest":
            distances, nearest = KDTree(stored.weights[solved]).query(batch.weights)
            rows[:, 0], shares[:, 0] = solved[nearest], 1
            return Mixture(rows + graph * self.capacity, shares), distances

        rows, shares = (part.copy() for part in batch.mixture)
        if (missing := (rows >= self.capacity).any(1)).any():
            frame = Frame.around(search.payoffs, search.resolution)
            rows[missing], shares[missing] = stored.mix(batch.weights[missing], frame)
        distances = np.linalg.norm(stored.weights[rows] - batch.weights[:, None], axis=-1)
        nearest = np.where(shares > 0, distances, np.inf).min(1)
        return Mixture(rows + graph * self.capacity, shares), np.where(
            nearest < np.inf, nearest, np.nan
        )

    def blend(self, mixture: Mixture, jobs: np.ndarray, wanted: np.ndarray) -> Any:
        """Returns warm starts [lane, ...] for the `wanted` lanes' jobs; the others are cold."""
        blends = [np.tile(cold, (len(jobs), *[1] * cold.ndim)) for cold in self._cold]
        if self.capacity:
            rows = mixture.rows[jobs[wanted]]
            shares = mixture.shares[jobs[wanted]].astype(np.float32)
            for blend, leaf in zip(blends, self._leaves, strict=True):
                blend[wanted] = np.einsum("li,li...->l...", shares, leaf[rows])
        return jax.tree.unflatten(self._tree, blends)

    def store(
        self, graphs: np.ndarray, rows: np.ndarray, lanes: np.ndarray, warm_starts: Any
    ) -> None:
        """Keeps the given lanes of `warm_starts` [lane, ...], from the next `commit` on."""
        fits = rows < self.capacity
        if fits.any():
            new = [leaf[lanes[fits]] for leaf in jax.tree.leaves(warm_starts)]
            self._waiting.append((graphs[fits] * self.capacity + rows[fits], new))

    def commit(self) -> None:
        """Within a round, what a lane starts from must not depend on which others have ended."""
        while self._waiting:
            rows, parts = self._waiting.pop()
            for leaf, new in zip(self._leaves, parts, strict=True):
                leaf[rows] = new
