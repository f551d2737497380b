"""`coverage_set`: linear support in rounds, over one of our own solvers. Host."""

from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mojax.arrays import is_traced
from mojax.coverage.budget import Budget
from mojax.coverage.lanes import Lanes, Outcomes
from mojax.coverage.result import CoverageSet, History, Status, converged_message, summarise
from mojax.coverage.reuse import Reuse
from mojax.coverage.search import Batch, Search
from mojax.graphs.graph import Graph
from mojax.progress import Progress
from mojax.sets.frame import EPS
from mojax.solvers.choose import choose_solver
from mojax.solvers.solver import Solver

ROUGHNESS = 0.05  # a corner's bound is tightened to this fraction of the worst gap
NUM_RETRIES = 29  # random weights to try when no extreme weight gave a feasible action

ADVICE = {
    Status.SOLVER_LIMIT: "The solver cannot tighten its bounds further. VariableElimination is "
    "exact, if the graph is narrow enough for it.",
    Status.TIME_LIMIT: "Time ran out. Raise `time_limit`, or set `rtol` to ask for less.",
    Status.MAX_SOLVES: "The solves ran out. Raise `max_solves`, or set `rtol` to ask for less.",
    Status.INTERRUPTED: "Interrupted. Set `time_limit` or `rtol` for a shorter run.",
}


class NoSolutionError(ValueError):
    """The run ended with no feasible joint action."""


REMARK = "{} vectors, epsilon {:.3g}"  # beside the progress bar


class InfeasibleError(NoSolutionError):
    """It is proved that the graph has no feasible joint action."""


def coverage_set(
    graph: Graph,
    solver: Solver | None = None,
    *,
    atol: ArrayLike = 0.0,
    rtol: float = 0.0,
    time_limit: float | None = None,
    max_solves: int | None = None,
    reuse: Reuse = "barycentric",
    progress: bool | None = None,
) -> CoverageSet:
    """Returns a minimal set of joint actions with a best one for every weight, up to `epsilon`.

    `epsilon` is true however the run stops, Ctrl-C included. With no tolerance, the run goes on
    until only float64 rounding is left, or the solver can do no better.

    Args:
        graph: the problem.
        solver: by default `VariableElimination` if that is affordable, else `WeightedMiniBucket`.
        atol: the loss that may be left: one number, or one for each objective.
        rtol: the same, relative to the size of the best payoff.
        time_limit: in seconds, compilation included.
        max_solves: the most weights to solve.
        reuse: start from a mixture of the messages of the surrounding solved weights, from those
            of the nearest one, or (None) from nothing.
        progress: whether to show a bar. By default, on long runs in a terminal or a notebook.

    Raises:
        InfeasibleError: no feasible joint action exists.
        NoSolutionError: none was found, but one may exist.

    >>> from mojax import random_graph
    >>> ccs = coverage_set(random_graph(seed=0, num_agents=10))
    >>> str(ccs.status), ccs.relative_epsilon
    ('converged', 0.0)
    """
    _check_arguments(graph, solver, time_limit, max_solves, reuse)
    budget = Budget(time_limit, graph.num_objectives)
    search = Search(graph.num_objectives, atol, rtol)
    solver = choose_solver(graph.structure, graph.num_objectives) if solver is None else solver
    with (
        closing(Lanes(graph, solver, reuse)) as lanes,
        closing(Progress(progress, "solves")) as bar,
    ):
        # Entries may cancel in a payoff, so their own last digits can matter more than its.
        search.resolution = 2 * EPS * np.asarray(lanes.tables.magnitude[:, 0])
        rounds = _Rounds(search, lanes, bar, graph.objectives.signs, budget)
        try:
            stopped = rounds.run(max_solves or np.inf)
        except KeyboardInterrupt:
            stopped = Status.INTERRUPTED
        if not len(search.payoffs):
            raise _no_solution(search, stopped, solver)
        fields = summarise(search, graph.objectives, stopped)
        bar.expect(lanes.num_finished, REMARK.format(len(fields["payoffs"]), fields["epsilon"]))
        bar.show(lanes.num_finished)

    fields["solutions"] = np.array(fields["solutions"])
    history = History(*map(np.concatenate, zip(*rounds.history, strict=True)))
    return CoverageSet(
        **fields,
        message=ADVICE.get(fields["status"]) or converged_message(fields["relative_epsilon"]),
        num_solves=len(history.steps),
        solver=solver,
        history=history,
        labels=graph.labels,
        seconds=budget.elapsed,
    )


@dataclass
class _Rounds:
    """Solves all worthwhile corners in one batch, updates the geometry once, and repeats."""

    search: Search
    lanes: Lanes
    bar: Progress
    signs: np.ndarray
    budget: Budget
    history: list[History] = field(default_factory=list)

    def run(self, max_solves: float) -> Status:
        """Returns what stopped it."""
        search, lanes, size = self.search, self.lanes, len(self.signs)
        roughness = ROUGHNESS if lanes.capacity.refines and size > 1 else 0.0
        while not lanes.interrupted:
            before = self.budget.elapsed
            envelope = search.envelope()
            self.budget.record_geometry(self.budget.elapsed - before)
            affordable = self.budget.max_solves(len(search.payoffs)) if self.history else size
            if lanes.num_finished >= max_solves:
                return Status.MAX_SOLVES
            if affordable < 1:
                return Status.TIME_LIMIT
            if envelope is None and (search.solves.upper == -np.inf).any():
                return Status.SOLVER_LIMIT
            if envelope is None and len(self.history) == 1 and size > 1:
                retries = np.random.default_rng(0).dirichlet(np.ones(size), NUM_RETRIES)
                search.solves = search.solves.extend(retries)

            limit = int(min(affordable, max_solves - lanes.num_finished, 2**31))
            batch = search.propose(limit, roughness)
            if not len(batch.rows):
                return Status.SOLVER_LIMIT
            epsilon = np.inf if envelope is None else envelope.gaps.max()
            remark = REMARK.format(len(search.payoffs), epsilon)
            self.bar.expect(lanes.num_finished + len(batch.rows), remark)
            self._show()
            self._record(batch, lanes.solve(search, batch, self.budget.deadline, self._show))
        return Status.INTERRUPTED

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
        self.search.add(out.payoffs[found] * self.signs, out.actions[found])
        self.budget.record_round(count, len(self.search.payoffs) - before)
        self.search.solves = self.search.solves.update(
            batch.rows[ran], out.upper, out.rounding, out.slack
        )


def _no_solution(search: Search, stopped: Status, solver: Solver) -> BaseException:
    if (search.solves.upper == -np.inf).any():
        return InfeasibleError(
            "No feasible joint action: none exists. Each one meets a forbidden cell."
        )
    if stopped == Status.INTERRUPTED:
        return KeyboardInterrupt()
    advice = "VariableElimination decides it, if the graph is narrow enough for it."
    return NoSolutionError(
        f"No feasible joint action: none found by {solver!r}, though there may be one. "
        + (advice if stopped == Status.SOLVER_LIMIT else f"Raise `{stopped}`.")
    )


def _check_arguments(graph: Any, solver: Any, time_limit: Any, max_solves: Any, reuse: Any) -> None:
    if not isinstance(graph, Graph):
        raise TypeError(
            f"Expected a graph, as `from_factors` or `read` makes; got {type(graph).__name__}."
        )
    if is_traced(graph):
        raise TypeError("`coverage_set` runs on the host. Under jit or vmap, use `solver.solve`.")
    if solver is not None and not isinstance(solver, Solver):
        raise TypeError(f"Expected a solver, such as `VariableElimination()`; got {solver!r}.")
    if time_limit is not None and not time_limit >= 0:
        raise ValueError(
            f"`time_limit` must be a non-negative number of seconds; got {time_limit!r}."
        )
    if max_solves is not None and (not isinstance(max_solves, int | np.integer) or max_solves < 1):
        raise ValueError(f"`max_solves` must be a positive integer; got {max_solves!r}.")
    if reuse not in ("barycentric", "nearest", None):
        raise ValueError(f"`reuse` must be 'barycentric', 'nearest' or None; got {reuse!r}.")
    for table in graph.tables:
        # A graph built under a trace has not had its entries checked.
        if not (np.asarray(table) * graph.objectives.signs < np.inf).all():
            raise ValueError(
                "A table holds NaN, or an infinity that would be better than all else."
            )
