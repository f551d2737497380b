"""`coverage_set`: linear support in rounds, over one of our own solvers. Host."""

import contextlib
import time
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mojax.arrays import is_traced
from mojax.coverage.lanes import Lanes
from mojax.coverage.progress import Progress
from mojax.coverage.result import CoverageSet, History, Status, converged_message, summarise
from mojax.coverage.reuse import Reuse
from mojax.coverage.search import Batch, Search
from mojax.graphs.graph import Graph
from mojax.sets.corners import EPS
from mojax.solvers.choose import choose_solver
from mojax.solvers.solver import Solver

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
    began = time.monotonic()
    _check_arguments(graph, solver, time_limit, max_solves, reuse)
    search = Search(graph.num_objectives, atol, rtol)
    solver = choose_solver(graph) if solver is None else solver
    deadline = np.inf if time_limit is None else began + time_limit
    rounds: list[History] = []
    with Lanes(graph, solver, reuse) as lanes, contextlib.closing(Progress(progress)) as bar:
        # Entries may cancel in a payoff, so their own last digits can matter more than its.
        search.resolution = 2 * EPS * np.asarray(lanes.tables.magnitude[:, 0])
        try:
            stopped = _run(graph, search, lanes, bar, rounds, began, deadline, max_solves)
        except KeyboardInterrupt:
            stopped = Status.INTERRUPTED
        if not len(search.payoffs):
            raise _no_solution(search, stopped, solver)
        fields = summarise(search, graph.objectives, stopped)
        bar.expect(lanes.num_finished, len(fields["payoffs"]), fields["epsilon"])
        bar.show(lanes.num_finished)

    history = History(*map(np.concatenate, zip(*rounds, strict=True)))
    return CoverageSet(
        **fields | {"solutions": np.array(fields["solutions"])},
        message=ADVICE.get(fields["status"]) or converged_message(fields["relative_epsilon"]),
        num_solves=len(history.steps),
        solver=solver,
        history=history,
        labels=graph.labels,
        seconds=time.monotonic() - began,
    )


def _run(
    graph: Graph,
    search: Search,
    lanes: Lanes,
    bar: Progress,
    rounds: list[History],
    began: float,
    deadline: float,
    max_solves: int | None,
) -> Status:
    """Solves round after round, and returns what stopped it."""
    while True:
        if lanes.interrupted:
            return Status.INTERRUPTED
        if rounds and time.monotonic() >= deadline:
            return Status.TIME_LIMIT
        if max_solves is not None and lanes.num_finished >= max_solves:
            return Status.MAX_SOLVES
        envelope = search.envelope()
        if envelope is None and len(rounds) == 1 and graph.num_objectives > 1:
            if (search.solves.upper == -np.inf).any():
                return Status.SOLVER_LIMIT
            retries = np.random.default_rng(0).dirichlet(np.ones(graph.num_objectives), NUM_RETRIES)
            search.solves = search.solves.extend(retries)
        batch = search.propose(None if max_solves is None else max_solves - lanes.num_finished)
        if not len(batch.rows):
            return Status.SOLVER_LIMIT
        epsilon = np.inf if envelope is None else envelope.gaps.max()
        bar.expect(lanes.num_finished + len(batch.rows), len(search.payoffs), epsilon)
        bar.show(lanes.num_finished)
        _solve_round(graph, search, lanes, bar, rounds, began, deadline, batch)


def _solve_round(graph: Graph, search: Search, lanes: Lanes, bar: Progress, rounds: list[History], began: float, deadline: float, batch: Batch) -> None:
    mixture, distances = lanes.warm_starts.choose(search, batch)
    out = lanes.solve(batch, mixture, deadline, lambda: bar.show(lanes.num_finished))
    ran, found = out.steps > 0, (out.steps > 0) & (out.lower > -np.inf)
    columns = batch.weights, np.maximum(out.lower, batch.known), out.upper, out.steps, distances
    when = np.full(ran.sum(), len(rounds)), np.full(ran.sum(), time.monotonic() - began)
    rounds.append(History(*(column[ran] for column in columns), *when))

    search.add(out.payoffs[found] * graph.objectives.signs, out.actions[found])
    slack = np.where(out.exhausted, 0, np.where(out.done, batch.tolerance, np.inf))
    # The bound is above the optimum by its allowance, and the value found may be as far below.
    search.solves = search.solves.update(batch.rows[ran], out.upper[ran], 3 * out.rounding[ran], slack[ran])


def _no_solution(search: Search, stopped: Status, solver: Solver) -> BaseException:
    if (search.solves.upper == -np.inf).any():
        return InfeasibleError("No feasible joint action: none exists. Each one meets a forbidden cell.")
    if stopped == Status.INTERRUPTED:
        return KeyboardInterrupt()
    advice = "VariableElimination decides it, if the graph is narrow enough for it."
    return NoSolutionError(
        f"No feasible joint action: none found by {solver!r}, though there may be one. "
        + (advice if stopped == Status.SOLVER_LIMIT else f"Raise `{stopped}`.")
    )


def _check_arguments(graph: Any, solver: Any, time_limit: Any, max_solves: Any, reuse: Any) -> None:
    if not isinstance(graph, Graph):
        raise TypeError(f"Expected a graph, as `from_factors` or `read` makes; got {type(graph).__name__}.")
    if is_traced(graph):
        raise TypeError("`coverage_set` runs on the host. Under jit or vmap, use `solver.solve`.")
    if solver is not None and not isinstance(solver, Solver):
        raise TypeError(f"Expected a solver, such as `VariableElimination()`; got {solver!r}.")
    if time_limit is not None and not time_limit >= 0:
        raise ValueError(f"`time_limit` must be a non-negative number of seconds; got {time_limit!r}.")
    if max_solves is not None and (not isinstance(max_solves, int | np.integer) or max_solves < 1):
        raise ValueError(f"`max_solves` must be a positive integer; got {max_solves!r}.")
    if reuse not in ("barycentric", "nearest", None):
        raise ValueError(f"`reuse` must be 'barycentric', 'nearest' or None; got {reuse!r}.")
    for table in graph.tables:
        # A graph built under a trace has not had its entries checked.
        if not (np.asarray(table) * graph.objectives.signs < np.inf).all():
            raise ValueError("A table holds NaN, or an infinity that would be better than all else.")
