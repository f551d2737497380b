"""The gap between the known vectors and the upper bounds, corner by corner. Host, float64.

Why corners are enough: the optimum minus `w·u` is convex in `w`, so over the region of a vector
`u` it is largest at one of the region's corners. The regions cover the simplex wherever rounding
puts their corners, provided that boundary corners stay on their faces. So the largest gap from
a corner's bound down to each of its own vectors holds at every weight, and the errors of the
geometry are measured rather than assumed.
"""

import copy
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from mojax.arrays import as_bytes
from mojax.coverage.interpolate import Mixture
from mojax.coverage.solves import Solves
from mojax.sets.frame import EPS, Frame
from mojax.sets.hull import Corners

NEARLY_EXACT = 1e-6  # of the objectives' ranges: from here, corners are solved in full
NOISE_ALLOWED = 16  # a gap of this many times the payoffs' own rounding is closed
MIN_INHERITED = 512  # corners


class Certificate(NamedTuple):
    epsilon: float
    relative_epsilon: float
    scaled_epsilon: float


class Aim(NamedTuple):
    """How far one round goes. Each field is a fraction of the worst gap."""

    tolerance: float = 0.0  # at which the oracle may stop
    again: float = 0.0  # the least gap for which a corner is solved again
    first: float = 0.0  # the least gap for which it is solved at all


class Envelope:
    """A view of one set of vectors and one set of solves. Arrays are [corner] unless marked."""

    def __init__(
        self,
        payoffs: np.ndarray,
        corners: Corners,
        solves: Solves,
        resolution: np.ndarray,
        atol: np.ndarray,
        rtol: float,
        interpolates: bool = True,
        earlier: "Envelope | None" = None,
    ) -> None:
        self._solves, self._starts, self._sizes = solves, corners.starts, corners.sizes
        self.frame, self._resolution = Frame.around(payoffs, resolution), resolution
        self._members = payoffs.T.take(corners.members, axis=1)  # [objective, membership]

        self.rows, self.weights = self._snap(corners.weights)  # the row is -1 at a new weight
        self._worst, self.value = self._extremes(self.weights, self._members)
        self._size, self._largest = self._extremes(self.weights, np.abs(self._members))
        self._divisors = np.ones(len(self.value)), self._size, self.weights @ self.frame.ranges
        self.tolerance = self.weights @ atol + rtol * self._size
        self._floor = self.value - self._worst + NOISE_ALLOWED * self._noise_at(self.weights)

        is_new = self.rows < 0
        self.upper = np.where(is_new, np.inf, solves.upper[self.rows])
        self._rounding = np.where(is_new, 0, solves.rounding[self.rows])
        self._slack = np.where(is_new, np.inf, solves.slack[self.rows])
        shares = np.zeros(self.weights.shape)
        shares[:, 0] = self.upper < np.inf
        self.mixture = Mixture(
            np.repeat(np.maximum(self.rows, 0)[:, None], self.weights.shape[1], 1), shares
        )
        self._is_settled = np.zeros(len(self.value), bool)
        if interpolates:
            if earlier is not None:
                self._inherit(earlier)
            self.bound_unsolved()

    def bound_unsolved(self) -> None:
        """A solve that was cut short may have a worse bound than its neighbours give."""
        is_unsolved = (self.upper == np.inf) | (self._slack == np.inf)
        self._interpolate(np.flatnonzero(is_unsolved & ~self._is_settled))
        self._is_settled[:] = True

    def _inherit(self, earlier: "Envelope") -> None:
        """Most corners outlast a round. One that its neighbours closed needs no new program."""
        sources = np.flatnonzero(earlier.closed & (earlier.rows < 0))
        if len(sources) < MIN_INHERITED:
            return
        corners = np.flatnonzero(self.rows < 0)
        old, new = (
            self.frame.place(x)[0] for x in (earlier.weights[sources], self.weights[corners])
        )
        tree = KDTree(old, balanced_tree=False, compact_nodes=False)
        distances, nearest = tree.query(new, distance_upper_bound=1e-10)
        corners, sources = corners[distances < np.inf], sources[nearest[distances < np.inf]]
        self._lower_to(corners, Mixture(*(part[sources] for part in earlier.mixture)))
        self._is_settled[corners] = self.closed[corners]

    @property
    def gaps(self) -> np.ndarray:
        """The loss that each corner's bound leaves, or 0 where that is only rounding."""
        gaps = self.upper - self._worst
        return np.where(gaps > self._rounding + self._floor, gaps, 0)

    @property
    def closed(self) -> np.ndarray:
        return self.gaps <= self.tolerance

    def worthwhile(self, aim: Aim = Aim()) -> tuple[np.ndarray, np.ndarray]:
        """Returns the open corners at which the oracle may do better, and a tolerance for each.

        The most promising come first. Tightening a corner far below the worst cannot change the
        certificate, so `aim` is relative to the worst gap, by whichever measure is strictest.
        """
        slack = self._slack
        unit = np.zeros(len(slack))
        if aim.tolerance and self._solves.bounded:
            gaps = np.where(self.closed, 0, self.gaps)
            worst = [(_divide(gaps, divisor).max(), divisor) for divisor in self._divisors]
            if worst[-1][0] > NEARLY_EXACT:
                unit = np.min([loss * by for loss, by in worst if loss < np.inf], 0)
        tolerance = np.maximum(self.tolerance, aim.tolerance * unit)
        least = np.where(slack == np.inf, aim.first, aim.again) * unit
        chosen = np.flatnonzero(~self.closed & (slack > tolerance) & (self.gaps > least))

        # In the frame's units, so that the objective with the largest numbers does not go first.
        promise = (self.gaps - self.tolerance)[chosen] / (self.weights[chosen] @ self.frame.scale)
        chosen = chosen[np.lexsort([-self.weights[chosen].max(1), -promise])]
        _, first = np.unique(as_bytes(self.weights[chosen]), return_index=True)
        chosen = chosen[np.sort(first)]
        return chosen, tolerance[chosen]

    def certificate(self) -> Certificate:
        """Returns the largest losses, after solving the whole program at the worst corners."""
        self.bound_unsolved()
        divisors = self._divisors
        refined = np.zeros(len(self.value), bool)
        for _ in range(16):
            losses = [_divide(self.gaps, divisor) for divisor in divisors]
            if all(refined[loss.argmax()] or not loss.any() for loss in losses):
                break
            worst = np.unique([np.argsort(-loss)[:4] for loss in losses])
            self._interpolate(worst[~refined[worst]], exhaustive=True)
            refined[worst] = True
        # Once more for the rounding of this subtraction and of the values in it.
        sizes = self._largest + self.weights @ np.abs(self.frame.ideal)
        error = self.weights.shape[1] * (2 * EPS * sizes + self.weights @ self._resolution)
        epsilon = np.maximum(self.upper - self._worst, 0) + error
        return Certificate(
            float(epsilon.max()), *(float(_divide(self.gaps, d).max()) for d in divisors[1:])
        )

    def preview(self, *, refine: bool) -> float:
        """Returns a bound on the loss. Unlike `certificate`, it changes nothing that a run sees."""
        if not refine:
            return float(self.gaps.max())
        twin = copy.copy(self)
        twin._is_settled = self._is_settled.copy()
        twin.upper, twin._rounding, twin.mixture = copy.deepcopy(
            (self.upper, self._rounding, self.mixture)
        )
        return twin.certificate().epsilon

    def _snap(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Moves each corner to the nearest row, if that is as much a corner of the same vectors.

        Corners drift by rounding from one hull to the next; this is how they are recognised.
        """
        known = self._solves.weights
        tree = KDTree(self.frame.place(known)[0], balanced_tree=False, compact_nodes=False)
        distances, rows = tree.query(self.frame.place(weights)[0], distance_upper_bound=1e-4)
        rows = np.minimum(rows, len(known) - 1)  # with no row in reach, any will fail the test
        centred = self._members - self.frame.ideal[:, None]
        low, high = self._extremes(known[rows], centred)
        same = high - low <= 4 * self._noise_at(known[rows])
        same |= (known[rows] == weights).all(1) if self.frame.is_coarse else distances < 1e-13
        same &= ~((weights == 0) & (known[rows] > 0)).any(1)
        return np.where(same, rows, -1), np.where(same[:, None], known[rows], weights)

    def _noise_at(self, weights: np.ndarray) -> np.ndarray:
        """Returns the difference in value that is only rounding, at a weight for each corner."""
        if not self.frame.is_coarse:
            return weights @ self.frame.noise
        _, largest = self._extremes(weights, np.abs(self._members))
        return 8 * EPS * largest + weights @ self._resolution

    def _extremes(self, weights: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the least and the greatest value among each corner's own vectors."""
        values = sum(
            np.repeat(column, self._sizes) * row
            for column, row in zip(weights.T, members, strict=True)
        )
        return np.minimum.reduceat(values, self._starts), np.maximum.reduceat(values, self._starts)

    def _interpolate(self, corners: np.ndarray, *, exhaustive: bool = False) -> None:
        if not len(corners) or not self._solves.bounded:
            return
        mixture = self._solves.mix(self.weights[corners], self.frame, exhaustive=exhaustive)
        self._lower_to(corners, mixture)

    def _lower_to(self, corners: np.ndarray, mixture: Mixture) -> None:
        upper, rounding = self._solves.bound(self.weights[corners], mixture, self.frame)
        better = upper < self.upper[corners]
        corners = corners[better]
        self.mixture.rows[corners], self.mixture.shares[corners] = (
            part[better] for part in mixture
        )
        self._rounding[corners] = np.maximum(self._rounding[corners], rounding[better])
        self.upper[corners] = upper[better]


def _divide(gaps: np.ndarray, divisors: np.ndarray) -> np.ndarray:
    return np.divide(gaps, divisors, out=np.where(gaps > 0, np.inf, 0), where=divisors > 0)
