"""Decides how hard each round works on its corners. Host."""

import math

import numpy as np

from mojax.coverage.envelope import Aim
from mojax.solvers.contract import Capacity

REFINING = Aim(tolerance=0.05, again=0.1)
BLOCKS_PER_SECOND = 32  # on a core, roughly
MAX_ROUGHNESS = 0.9


class Effort:
    """A search's time can explode as its tolerance falls, so each solve has an allowance of steps.

    Corners are solved in full while that is enough. If it is not, rounds turn to halving the worst
    gap, which covers all weights roughly. When even that runs over, a run with no time limit goes
    straight for the exact set, which is the quickest way there. One with a limit goes on lowering
    the worst gap, by as much as its growing allowance permits.
    """

    def __init__(self, capacity: Capacity, num_objectives: int, time_limit: float) -> None:
        self.aim = REFINING if capacity.refines and num_objectives > 1 else Aim()
        self._is_timed, self._per_solve, self._per_round = time_limit < math.inf, math.inf, 0.0
        if capacity.workers and (self._is_timed or num_objectives > 1):
            self.aim, self._per_solve = Aim(), capacity.steps * capacity.workers
            self._per_round = self._per_solve * BLOCKS_PER_SECOND * min(2, time_limit / 20)

    def max_steps(self, num_solves: int) -> float:
        return max(self._per_solve, self._per_round / num_solves)

    def record(self, steps: np.ndarray, allowed: float) -> None:
        """Takes the steps of each solve in a round."""
        if allowed == math.inf or not len(steps):
            return
        roughness, overran = self.aim.tolerance, (steps >= allowed).mean() > 0.25
        if overran and roughness and not self._is_timed:
            self.aim, self._per_solve = Aim(), math.inf
            return
        if overran:
            roughness = min((1 + roughness) / 2, MAX_ROUGHNESS)
        elif 4 * steps.max() < self._per_solve and roughness > 0.5:
            roughness = max(2 * roughness - 1, 0.5)
        if roughness == self.aim.tolerance or self.aim.tolerance:
            self._per_solve = max(self._per_solve, 2 * min(steps.max(), allowed))
        worth = (1 + roughness) / 2 if roughness else 0
        self.aim = Aim(roughness, again=worth, first=worth)
