"""One graph's linear support on one simplex of weights: all of them, or a region's piece. Host."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mojax.coverage.result import Piece
from mojax.coverage.search import Search, check_tolerance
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
        is_whole = np.array_equal(rays, np.eye(graph.num_objectives))
        self._rounds = 0 if is_whole else graph.num_objectives  # in a product with the rays
        # Entries may cancel in a payoff, so their own last digits can matter more than its.
        resolution = (2 + self._rounds) * EPS * rays @ self._magnitude
        absolute = rays @ check_tolerance(graph.num_objectives, atol, rtol)
        self.search = Search(len(rays), absolute, rtol, resolution)

    def add(self, payoffs: np.ndarray, actions: np.ndarray) -> None:
        values = (payoffs * self.graph.objectives.signs) @ self.rays.T
        self.search.add(values, list(zip(payoffs, actions, strict=True)))

    def allowance(self, weights: np.ndarray, upper: np.ndarray) -> np.ndarray:
        """Returns how far the rounding of `shares @ rays` can move the optimum."""
        sizes = np.abs(upper, where=np.isfinite(upper), out=np.zeros_like(upper))
        return self._rounds * EPS * (2 * weights @ self._magnitude + sizes)

    def piece(self) -> Piece:
        pairs: list[Any] = self.search.minimal().solutions
        payoffs = np.array([pair[0] for pair in pairs]).reshape(-1, self.graph.num_objectives)
        actions = np.array([pair[1] for pair in pairs], np.int32).reshape(-1, self.graph.num_agents)
        return Piece(payoffs, actions, self.search.solves)

    def restore(self, piece: Piece) -> None:
        self.search.restart(piece.solves)
        self.add(piece.payoffs, piece.actions)
