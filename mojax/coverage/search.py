"""The state of a linear support run: which weights to solve next, and what is proved. Host.

Everything here is maximised and trusted; `LinearSupport` checks a user's oracle first. Each
change replaces a whole immutable value, so an interrupt at any line leaves a true certificate.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mojax.arrays import as_bytes
from mojax.coverage.envelope import Aim, Certificate, Envelope
from mojax.coverage.interpolate import Mixture
from mojax.coverage.solves import Solves
from mojax.sets.corners import find_corners, update_corners
from mojax.sets.hull import Corners

MAX_OBJECTIVES = 16
ANY_GAP = 1e300  # a tolerance that any bound meets; infinity would mean that nothing was asked


class Batch(NamedTuple):
    """Weights to solve, most promising first."""

    rows: np.ndarray  # [weight]: in `Search.solves`
    weights: np.ndarray  # [weight, objective]
    known: np.ndarray  # [weight]: the best value there so far, or -inf
    tolerance: np.ndarray  # [weight]: the gap that would close the corner
    mixture: Mixture  # the solved weights around it; all shares are 0 if there are none


class Vectors(NamedTuple):
    payoffs: np.ndarray  # [vector, objective]
    solutions: list[Any]
    corners: Corners | None  # of the first vectors, from when the set was last minimal
    is_minimal: bool


def check_tolerance(size: int, atol: ArrayLike, rtol: float) -> np.ndarray:
    """Returns `atol` for each objective."""
    absolute = np.asarray(atol, np.float64)
    if absolute.shape not in ((), (size,)) or not (np.isfinite(absolute) & (absolute >= 0)).all():
        raise ValueError(
            f"`atol` must be finite and non-negative: one number, or {size}; got {atol!r}."
        )
    if rtol is None or np.ndim(rtol) or not 0 <= rtol < np.inf:
        raise ValueError(f"`rtol` must be one finite, non-negative number; got {rtol!r}.")
    return np.broadcast_to(absolute, size)


class Search:
    def __init__(
        self, size: int, atol: ArrayLike, rtol: float, resolution: ArrayLike = 0.0
    ) -> None:
        if size > MAX_OBJECTIVES:
            raise ValueError(f"Linear support takes up to {MAX_OBJECTIVES} objectives; got {size}.")
        self.resolution = np.broadcast_to(np.asarray(resolution, np.float64), size)
        self.interpolates = True  # whether unsolved corners get bounds before the certificate does
        self.solves = Solves.none(size)
        self._vectors = Vectors(np.empty((0, size)), [], None, True)
        self._seen: set[bytes] = set()
        self.set_tolerance(atol, rtol)

    def set_tolerance(self, atol: ArrayLike, rtol: float) -> None:
        self.atol, self.rtol = check_tolerance(len(self.resolution), atol, rtol), float(rtol)
        self._view: tuple[Vectors, Solves, Envelope] | None = None

    @property
    def payoffs(self) -> np.ndarray:
        """[vector, objective]: what is known, maybe with vectors that no weight needs."""
        return self._vectors.payoffs

    def minimal(self) -> Vectors:
        payoffs, solutions, corners, is_minimal = self._vectors
        if not is_minimal:
            if corners is None:
                kept, corners = find_corners(payoffs, self.resolution)
            else:
                kept, corners = update_corners(payoffs, corners, self.resolution)
            self._vectors = Vectors(
                payoffs[kept], [solutions[i] for i in kept.tolist()], corners, True
            )
        return self._vectors

    def envelope(self) -> Envelope | None:
        """Returns None while no vector is known."""
        vectors, solves = self.minimal(), self.solves
        if vectors.corners is None:
            return None
        if self._view is None or self._view[0] is not vectors or self._view[1] is not solves:
            envelope = Envelope(
                vectors.payoffs,
                vectors.corners,
                solves,
                self.resolution,
                self.atol,
                self.rtol,
                self.interpolates,
                self._view[2] if self._view else None,
            )
            self._view = vectors, solves, envelope
        return self._view[2]

    def certificate(self) -> Certificate:
        envelope = self.envelope()
        return Certificate(np.inf, np.inf, np.inf) if envelope is None else envelope.certificate()

    def propose(self, limit: int | None = None, aim: Aim = Aim()) -> Batch:
        """Returns the corners worth solving, and gives the new ones rows.

        A corner that `aim` leaves rough is proposed again if it comes to matter.
        """
        envelope = self.envelope()
        if envelope is None:
            rows = np.flatnonzero(self.solves.slack == np.inf)[:limit]
            weights, zeros = self.solves.weights[rows], np.zeros(len(rows))
            nothing = Mixture(np.zeros(weights.shape, np.int64), np.zeros(weights.shape))
            # What tolerance a corner has is not known until it has a vector.
            gap = ANY_GAP if aim.tolerance or self.rtol or self.atol.any() else 0
            return Batch(rows, weights, zeros - np.inf, zeros + gap, nothing)

        chosen, tolerance = (array[:limit] for array in envelope.worthwhile(aim))
        rows, weights = envelope.rows[chosen], envelope.weights[chosen]
        if (is_new := rows < 0).any():
            rows[is_new] = len(self.solves.upper) + np.arange(is_new.sum())
            self.solves = self.solves.extend(weights[is_new])
        mixture = Mixture(*(part[chosen] for part in envelope.mixture))
        return Batch(rows, weights, envelope.value[chosen], tolerance, mixture)

    def add(self, payoffs: np.ndarray, solutions: Sequence[Any] | np.ndarray) -> None:
        """Keeps the payoffs that may be best somewhere. Of equal ones, the first stays."""
        fresh: dict[bytes, int] = {}
        for index, key in enumerate(as_bytes(payoffs).tolist()):
            if key not in self._seen:
                fresh.setdefault(key, index)
        if fresh:
            old, new = self._vectors, list(fresh.values())
            joined = np.vstack([old.payoffs, payoffs[new]])
            self._vectors = Vectors(
                joined, old.solutions + [solutions[i] for i in new], old.corners, False
            )
        self._seen.update(fresh)
