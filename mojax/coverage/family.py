"""Runs the rounds of graphs with one structure side by side, so that they share batches. Host."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mojax.coverage.budget import Budget
from mojax.coverage.lanes import Lanes
from mojax.coverage.resuming import Checkpoints
from mojax.coverage.reuse import Reuse
from mojax.coverage.rounds import Rounds
from mojax.coverage.simplex import Simplex
from mojax.graphs.graph import Graph
from mojax.progress import Progress
from mojax.sets.region import Region
from mojax.solvers.solver import Solver
from mojax.solvers.tables import centre

REMARK = "{} vectors, epsilon {:.3g}"  # beside the progress bar


class Options(NamedTuple):
    solver: Solver | None
    atol: ArrayLike
    rtol: float
    time_limit: float
    max_solves: Any
    reuse: Reuse
    devices: list[Any]  # one for each thread

    @property
    def is_open_ended(self) -> bool:
        return self.solver is None and self.time_limit == np.inf and not self.max_solves


class Family:
    """It has a member for each graph, or for each piece of one graph's region."""

    def __init__(self, graphs: Sequence[Graph], options: Options, region: Region) -> None:
        self._graphs, self._options = graphs, options
        self.budget = budget = Budget(options.time_limit, graphs[0].num_objectives)
        self.is_interrupted = False
        self._tables = list(map(centre, graphs))
        self._lanes: dict[Solver, Lanes] = {}
        self.members = [
            Rounds(Simplex(*each, rays, options.atol, options.rtol), options.solver, budget.limit)
            for each in zip(graphs, self._tables, strict=True)
            for rays in region.pieces
        ]

    def hurry(self) -> None:
        for member, tables in zip(self.members, self._tables, strict=True):
            member.hurry(-np.asarray(tables.payoffs).sum((0, 2)))

    def run(self, bar: Progress, checkpoints: Checkpoints | None = None) -> None:
        """Goes on until each member has `stopped`, or Ctrl-C. After one, does a single round."""
        self._bar = bar
        with ExitStack() as self._stack:
            try:
                while active := [k for k, member in enumerate(self.members) if not member.stopped]:
                    self._round(active, checkpoints.due if checkpoints else np.inf)
                    if self.is_interrupted:
                        break
                    if checkpoints:
                        checkpoints.poll()
            except KeyboardInterrupt:
                self.is_interrupted = True

    def _round(self, active: list[int], pause: float) -> None:
        budget, members = self.budget, {index: self.members[index] for index in active}
        before = budget.elapsed
        envelopes = [member.search.envelope() for member in members.values()]
        budget.record_geometry(budget.elapsed - before)
        num_vectors, num_solves = self._count()
        affordable = budget.max_solves(num_vectors) / len(active)
        max_solves = self._options.max_solves or np.inf
        proposed = {k: member.propose(affordable, max_solves) for k, member in members.items()}
        tasks = {index: task for index, task in proposed.items() if task}

        is_shown = self._bar.is_shown
        epsilon = max(
            np.inf if view is None else view.preview(refine=is_shown) for view in envelopes
        )
        wanted = sum(len(task.batch.rows) for task in tasks.values())
        self._bar.expect(self._num_finished() + wanted, REMARK.format(num_vectors, epsilon))
        self._show()
        for solver in dict.fromkeys(members[index].solver for index in tasks):
            if solver not in self._lanes:
                shape = len(self.members), len(self.members[0].simplex.rays)
                lanes = Lanes(self._graphs, self._tables, solver, *self._options[-2:], shape)
                self._lanes[solver] = self._stack.enter_context(closing(lanes))
            own = {index: task for index, task in tasks.items() if members[index].solver == solver}
            outcomes = self._lanes[solver].solve(own, budget.deadline, self._show, pause)
            for (index, task), outcome in zip(own.items(), outcomes, strict=True):
                members[index].record(task, outcome, budget.elapsed)
            if self._lanes[solver].interrupted:
                raise KeyboardInterrupt
        now = self._count()
        budget.record_round(now[1] - num_solves, now[0] - num_vectors)

    def _count(self) -> tuple[int, int]:
        """Returns the vectors and the solves so far."""
        vectors = sum(len(member.search.payoffs) for member in self.members)
        return vectors, sum(member.num_solves for member in self.members)

    def _num_finished(self) -> int:
        return sum(lanes.num_finished for lanes in self._lanes.values())

    def _show(self) -> None:
        self._bar.show(self._num_finished())
