"""The loop of `coverage_set`. Host."""

import numpy as np

from mojax.coverage.budget import Budget
from mojax.coverage.effort import Effort
from mojax.coverage.lanes import Lanes, Limits, Outcomes
from mojax.coverage.result import History, Status
from mojax.coverage.reuse import Reuse
from mojax.coverage.search import Batch, Search
from mojax.graphs.graph import Graph
from mojax.progress import Progress
from mojax.sets.frame import EPS
from mojax.solvers.choose import choose_solver, steps_to_match_elimination
from mojax.solvers.elimination.solver import VariableElimination
from mojax.solvers.solver import Solver

PATIENCE = 16  # blocks of search in a round, before elimination is considered
NUM_RETRIES = 29  # random weights to try when no extreme weight gave a feasible action
REMARK = "{} vectors, epsilon {:.3g}"  # beside the progress bar


class Rounds:
    """Solves all worthwhile corners in one batch, updates the geometry once, and repeats."""

    def __init__(
        self,
        graph: Graph,
        solver: Solver | None,
        reuse: Reuse,
        search: Search,
        bar: Progress,
        budget: Budget,
    ) -> None:
        self.graph, self.reuse = graph, reuse
        self.search, self.bar, self.budget = search, bar, budget
        self.history: list[History] = []
        self.patience: float  # the most steps at one weight, before a look at elimination
        self._use(solver or choose_solver(graph.structure, graph.num_objectives))
        # Entries may cancel in a payoff, so their own last digits can matter more than its.
        search.resolution = 2 * EPS * np.asarray(self.lanes.tables.magnitude[:, 0])
        capacity = self.lanes.capacity
        if solver is None and capacity.workers:
            self.patience = PATIENCE * capacity.steps * capacity.workers

    def _use(self, solver: Solver) -> None:
        self.solver, self.lanes = solver, Lanes(self.graph, solver, self.reuse)
        self.lanes.num_finished = sum(len(solves.steps) for solves in self.history)
        self.effort = Effort(self.lanes.capacity, self.graph.num_objectives, self.budget.limit)
        self.patience, self.is_compared = np.inf, False

    def close(self) -> None:
        self.lanes.close()

    def run(self, max_solves: float) -> Status:
        """Returns what stopped it."""
        search, size = self.search, self.graph.num_objectives
        while not self.lanes.interrupted:
            before = self.budget.elapsed
            envelope = search.envelope()
            self.budget.record_geometry(self.budget.elapsed - before)
            affordable = self.budget.max_solves(len(search.payoffs)) if self.history else size
            if self.lanes.num_finished >= max_solves:
                return Status.MAX_SOLVES
            if affordable < 1:
                return Status.TIME_LIMIT
            if envelope is None and (search.solves.upper == -np.inf).any():
                return Status.SOLVER_LIMIT
            is_stuck = envelope is None and (search.solves.slack < np.inf).all()
            if is_stuck and len(search.solves.slack) == size > 1:
                retries = np.random.default_rng(0).dirichlet(np.ones(size), NUM_RETRIES)
                search.solves = search.solves.extend(retries)

            self._reconsider()
            limit = int(min(affordable, max_solves - self.lanes.num_finished, 2**31))
            batch = search.propose(limit, self.effort.aim)
            if not (count := len(batch.rows)):
                return Status.SOLVER_LIMIT
            epsilon = np.inf if envelope is None else envelope.gaps.max()
            remark = REMARK.format(len(search.payoffs), epsilon)
            self.bar.expect(self.lanes.num_finished + count, remark)
            self._show()
            allowed = self.effort.max_steps(count)
            limits = Limits(self.budget.deadline, min(allowed, self.patience))
            self._record(batch, self.lanes.solve(search, batch, limits, self._show))
            self.effort.record(self.history[-1].steps, allowed)
        return Status.INTERRUPTED

    def _reconsider(self) -> None:
        """Turns the default from search to elimination, once that looks faster."""
        if not self.history or self.patience == np.inf:
            return
        steps = self.history[-1].steps
        if not self.is_compared and steps.sum() >= self.patience:  # orders take time to find
            self.patience, self.is_compared = steps_to_match_elimination(self.graph.structure), True
        if self.is_compared and 2 * steps.sum() >= len(steps) * self.patience:
            self.lanes.close()
            self._use(VariableElimination())
        elif self.is_compared and steps.max(initial=0) >= self.patience:
            self.patience *= 2

    def _show(self) -> None:
        self.bar.show(self.lanes.num_finished)

    def _record(self, batch: Batch, outcomes: Outcomes) -> None:
        ran = outcomes.steps > 0
        out, count = Outcomes(*(column[ran] for column in outcomes)), ran.sum()
        lower = np.maximum(out.lower, batch.known[ran])
        when = np.full(count, len(self.history)), np.full(count, self.budget.elapsed)
        self.history.append(
            History(batch.weights[ran], lower, out.upper, out.steps, out.reuse_distance, *when)
        )
        found = out.lower > -np.inf
        before = len(self.search.payoffs)
        self.search.add(out.payoffs[found] * self.graph.objectives.signs, out.actions[found])
        self.budget.record_round(count, len(self.search.payoffs) - before)
        self.search.solves = self.search.solves.update(
            batch.rows[ran], out.upper, out.rounding, out.slack
        )
