"""One graph's linear support, a round at a time. Host."""

import numpy as np

from mojax.coverage.effort import BLOCKS_PER_SECOND, Effort
from mojax.coverage.lanes import Outcomes, Task
from mojax.coverage.result import History, Piece, Status
from mojax.coverage.search import ANY_GAP
from mojax.coverage.simplex import Simplex
from mojax.graphs.ceilings import reaches
from mojax.solvers.choose import choose_solver, expected_corners, steps_to_match_elimination
from mojax.solvers.elimination.solver import VariableElimination
from mojax.solvers.solver import Solver

PATIENCE = 16  # blocks of search in a round, before elimination is considered
NUM_RETRIES = 29  # random weights to try when no extreme weight gave a feasible action
COMPILING = 1.0  # seconds
MAX_SEEDS = 256


class Rounds:
    """Each round solves all worthwhile corners in one batch, and updates the geometry once."""

    def __init__(self, simplex: Simplex, solver: Solver | None, time_limit: float) -> None:
        self.simplex, self.search, self._time_limit = simplex, simplex.search, time_limit
        self.graph = graph = simplex.graph
        self.history: list[History] = []
        self.num_solves = 0
        self.stopped: Status | None = None
        self._corners = expected_corners(graph.num_agents, len(simplex.rays))
        self._patience: float  # the most steps at one weight, before a look at elimination
        self._use(solver or choose_solver(graph.structure, self._corners))
        if solver is None and self._capacity.workers:
            self._patience = PATIENCE * self._capacity.steps * self._capacity.workers

    def _use(self, solver: Solver) -> None:
        self.solver, self._capacity = solver, solver.capacity(solver.plan(self.graph.structure))
        self._effort = Effort(self._capacity, len(self.simplex.rays), self._time_limit)
        self._patience, self._is_compared = np.inf, False

    def resume(self, piece: Piece, solver: Solver) -> None:
        """Goes on from what `solver` found. Where that was at its limit, another may not be."""
        slack = (
            piece.solves.slack if solver == self.solver else np.maximum(piece.solves.slack, ANY_GAP)
        )
        self.simplex.restore(piece._replace(solves=piece.solves._replace(slack=slack)))

    def hurry(self, spreads: np.ndarray) -> None:
        """For a run to the exact set: where solves cost less than geometry, spends the former.

        Random weights find most vectors in the first round. And corners are simply solved, where
        otherwise they would first be bounded by their neighbours.
        """
        if not self._capacity.refines and self._capacity.lanes >= 64 and len(spreads) > 1:
            count = min(int(8 * self._corners), MAX_SEEDS) - len(spreads)
            seeds = np.random.default_rng(0).standard_gamma(0.7, (count, len(spreads)))
            seeds /= np.where(spreads > 0, spreads, 1)
            self.search.solves = self.search.solves.extend(seeds / seeds.sum(1, keepdims=True))
            self.search.interpolates = False

    def propose(self, affordable: float, max_solves: float) -> Task | None:
        """Returns the next round's weights, or else notes why the run has stopped."""
        search, size = self.search, len(self.simplex.rays)
        is_empty = not len(search.payoffs)
        if self.num_solves >= max_solves:
            self.stopped = Status.MAX_SOLVES
        elif affordable < 1 and self.history:
            self.stopped = Status.TIME_LIMIT
        elif is_empty and (search.solves.upper == -np.inf).any():
            self.stopped = Status.SOLVER_LIMIT
        if self.stopped:
            return None
        if (
            is_empty
            and (search.solves.slack < np.inf).all()
            and len(search.solves.slack) == size > 1
        ):
            retries = np.random.default_rng(0).dirichlet(np.ones(size), NUM_RETRIES)
            search.solves = search.solves.extend(retries)

        if self.history and self._capacity.workers:
            # Rough rounds aim by the worst gap, which only the certificate works out in full.
            worst = search.certificate().epsilon if self._effort.aim.first else np.inf
            self._effort.update(self.history[-1].steps, worst)
            self._reconsider()
        limit = min(affordable if self.history else np.inf, max_solves - self.num_solves, 2**31)
        batch = search.propose(int(limit), self._effort.aim)
        if not len(batch.rows):
            self.stopped = Status.SOLVER_LIMIT
            return None
        max_steps = min(self._effort.max_steps(len(batch.rows)), self._patience)
        return Task(search, batch, max_steps, batch.weights @ self.simplex.rays)

    def _reconsider(self) -> None:
        """Turns the default from search to elimination, once that looks faster."""
        if self._patience == np.inf:
            return
        steps = self.history[-1].steps
        if not self._is_compared and steps.sum() >= self._patience:  # orders take time to find
            self._patience = steps_to_match_elimination(self.graph.structure)
            self._is_compared = True
        blocks = self._patience / (self._capacity.steps * self._capacity.workers)
        needed = COMPILING + 2 * blocks / BLOCKS_PER_SECOND
        has_time = self.history[-1].seconds.max(initial=0) + needed < self._time_limit
        if self._is_compared and has_time and 2 * steps.sum() >= len(steps) * self._patience:
            self._use(VariableElimination())
        elif self._is_compared and steps.max(initial=0) >= self._patience:
            self._patience *= 2

    def record(self, task: Task, outcomes: Outcomes, seconds: float) -> None:
        search, batch, ran = self.search, task.batch, outcomes.steps > 0
        out, count = Outcomes(*(column[ran] for column in outcomes)), int(ran.sum())
        lower = np.maximum(out.lower, batch.known[ran])
        found = out.lower > -np.inf
        self.simplex.add(out.payoffs[found], out.actions[found])
        extra = self.simplex.allowance(task.weights[ran], out.upper)
        upper, rows = out.upper + extra, batch.rows[ran]
        search.solves = search.solves.update(rows, upper, out.rounding + 2 * extra, out.slack)

        is_feasible = found & ~reaches(self.graph.ceilings, out.payoffs).any(1)
        when = np.full(count, len(self.history)), np.full(count, seconds)
        what = np.where(is_feasible[:, None], out.payoffs, np.nan), 0 * rows, rows
        self.history.append(
            History(task.weights[ran], lower, upper, out.steps, out.reuse_distance, *when, *what)
        )
        self.num_solves += count
