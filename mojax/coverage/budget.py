"""Shares a time limit between solving and the geometry that must follow it. Host."""

import math
import time


class Budget:
    """Qhull cannot be interrupted, and with many objectives it takes longer than the solves.

    So a round is kept small enough for its geometry, predicted from the slowest so far, to fit.
    """

    def __init__(self, time_limit: float, num_objectives: int) -> None:
        self._began = time.monotonic()
        self.limit, self._end = time_limit, self._began + time_limit
        self._growth = max(1.5, num_objectives / 2 - 1)  # of the time with the vectors; a rough fit
        self._geometry, self._yield = 0.0, 1.0

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._began

    @property
    def deadline(self) -> float:
        """When solving must stop, on `time.monotonic`."""
        return self._end - self._geometry

    def record_geometry(self, seconds: float) -> None:
        self._geometry = max(self._geometry, seconds)

    def record_round(self, num_solves: int, num_new_vectors: int) -> None:
        self._yield = (num_new_vectors + 1) / (num_solves + 1)

    def max_solves(self, num_vectors: int) -> float:
        """Returns how many weights the next round may have, if it is as fruitful as the last."""
        left = self._end - time.monotonic()
        if left <= 0 or not num_vectors or not self._geometry:
            return math.inf if left > 0 else 0
        factor = (0.6 * left / self._geometry) ** (1 / self._growth)
        return num_vectors * (factor - 1) / self._yield
