"""Decides how hard each round works on its corners. Host."""

import math

import numpy as np

from mojax.coverage.envelope import Aim
from mojax.solvers.contract import Capacity

REFINING = Aim(tolerance=0.05, again=0.1)
COVERING = Aim(tolerance=0.05, again=0.3, first=0.3)
ROOT_STEPS = 8  # about what a search spends before it branches
BLOCKS_PER_SECOND = 32  # on a core, roughly
FEW_STEPS = 16  # in a block: the graph is so large that no search of it is quick
MAX_ROUGHNESS = 0.9


class Effort:
    """A search's time can explode as its tolerance falls, so each solve has an allowance of steps.

    Corners are solved in full while that is enough. If it is not, rounds cover all weights with
    little more than the bounds at the roots, for as long as that lowers the worst gap. Then a run
    with no time limit goes straight for the exact set, which is the quickest way there. One with a
    limit lowers the worst gap in stages, each as deep as its growing allowance permits.
    """

    def __init__(self, capacity: Capacity, num_objectives: int, time_limit: float) -> None:
        self.aim = REFINING if capacity.refines and num_objectives > 1 else Aim()
        self._is_timed, self._per_solve, self._per_round = time_limit < math.inf, math.inf, 0.0
        self._worst, self._num_solves = [math.inf] * 2, 0.0
        if capacity.workers and (self._is_timed or num_objectives > 1):
            is_large = capacity.steps < FEW_STEPS and num_objectives > 1
            self.aim = COVERING if is_large and self._is_timed else Aim()
            self._per_solve = capacity.steps * capacity.workers
            self._per_round = self._per_solve * BLOCKS_PER_SECOND * min(2, time_limit / 20)

    def max_steps(self, num_solves: int) -> float:
        if self.aim == COVERING:
            return ROOT_STEPS
        return max(self._per_solve, self._per_round / num_solves)

    def update(self, steps: np.ndarray, worst: float) -> None:
        """Takes the steps of each solve in the last round, and the worst gap that it left."""
        if self._per_solve == math.inf or not len(steps):
            return
        roughness, allowed = self.aim.tolerance, self.max_steps(len(steps))
        overran = (steps >= allowed).mean() > 0.25
        if self.aim == COVERING:
            self._worst.append(worst)
            is_stalled = worst >= 0.7 * self._worst[-3]
            if is_stalled and self._is_timed:
                self._lower_to(0.75)
            elif is_stalled:
                self.aim, self._per_solve = Aim(), math.inf
        elif overran and not roughness:
            self.aim = COVERING
        else:
            self._num_solves = max(len(steps), 0.9 * self._num_solves)
            if 4 * len(steps) < self._num_solves:
                pass  # a few stray corners say little about the next stage
            elif overran:
                self._lower_to(min((1 + roughness) / 2, MAX_ROUGHNESS))
            elif roughness and 4 * steps.max() < self._per_solve:
                self._lower_to(max(2 * roughness - 1, 0.5))
            self._per_solve = max(self._per_solve, 2 * min(steps.max(), allowed))

    def _lower_to(self, roughness: float) -> None:
        self.aim = Aim(roughness, again=(1 + roughness) / 2, first=(1 + roughness) / 2)
