"""One graph's linear support on one simplex of weights: all of them, or a region's piece. Host."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mojax.coverage.result import Piece
from mojax.coverage.search import Search, check_tolerance
from mojax.graphs.ceilings import reaches
from mojax.graphs.graph import Graph
from mojax.sets.frame import EPS
from mojax.solvers.tables import Tables


class Simplex:
    """Its search sees each ray's value as an objective, and shares of the rays as weights."""

    def __init__(
        self, graph: Graph, tables: Tables, rays: np.ndarray, atol: ArrayLike, rtol: float
    ) -> None:
        self.graph, self.rays = graph, rays
        self._magnitude = np.asarray(tables.magnitude[:, 0])
        self.resolution = 2 * EPS * self._magnitude
        is_whole = np.array_equal(rays, np.eye(graph.num_objectives))
        self._rounds = 0 if is_whole else graph.num_objectives  # in a product with the rays
        # Entries may cancel in a payoff, so their own last digits can matter more than its.
        resolution = (2 + self._rounds) * EPS * rays @ self._magnitude
        if isinstance(atol, Mapping):
            atol = graph.objectives.vector(atol, 0.0)
        absolute = rays @ check_tolerance(graph.num_objectives, atol, rtol)
        self.search = Search(len(rays), absolute, rtol, resolution)
        # Vectors that reach a ceiling guide the search, and may hide those that do not.
        self._feasible = Search(len(rays), absolute, rtol, resolution) if graph.ceilings else None

    def add(self, payoffs: np.ndarray, actions: np.ndarray) -> None:
        values = (payoffs * self.graph.objectives.signs) @ self.rays.T
        self.search.add(values, list(zip(payoffs, actions, strict=True)))
        if self._feasible:
            kept = ~reaches(self.graph.ceilings, payoffs).any(1)
            self._feasible.add(values[kept], list(zip(payoffs[kept], actions[kept], strict=True)))

    @property
    def feasible(self) -> Search:
        """The search with only the vectors below the ceilings. The bounds hold for it too."""
        if self._feasible is None:
            return self.search
        self._feasible.solves = self.search.solves
        return self._feasible

    def allowance(self, weights: np.ndarray, upper: np.ndarray) -> np.ndarray:
        """Returns how far the rounding of `shares @ rays` can move the optimum."""
        sizes = np.abs(upper, where=np.isfinite(upper), out=np.zeros_like(upper))
        return self._rounds * EPS * (2 * weights @ self._magnitude + sizes)

    def piece(self, *, guides: bool) -> Piece:
        """With `guides`, it has the vectors that reach a ceiling too."""
        pairs: list[Any] = self.feasible.minimal().solutions
        if guides and self._feasible:
            pairs = pairs + self.search.minimal().solutions
        payoffs = np.array([pair[0] for pair in pairs]).reshape(-1, self.graph.num_objectives)
        actions = np.array([pair[1] for pair in pairs], np.int32).reshape(-1, self.graph.num_agents)
        return Piece(payoffs, actions, self.search.solves)

    def restore(self, piece: Piece) -> None:
        self.search.solves = piece.solves
        self.add(piece.payoffs, piece.actions)
