"""`coverage_set`: linear support in rounds, over one of our own solvers. Host."""

from contextlib import closing
from typing import Any

import numpy as np
from jax.sharding import Mesh
from numpy.typing import ArrayLike

from mojax.arrays import is_traced
from mojax.coverage.family import REMARK, Family, Options
from mojax.coverage.result import CoverageSet, History, Status, converged_message, summarise
from mojax.coverage.reuse import Reuse
from mojax.coverage.search import Search
from mojax.graphs.graph import Graph
from mojax.meshes import check_mesh, thread_devices
from mojax.progress import Progress
from mojax.solvers.solver import Solver

ADVICE = {
    Status.SOLVER_LIMIT: "The solver cannot tighten its bounds further. BranchAndBound, with "
    "no `max_steps`, is exact.",
    Status.TIME_LIMIT: "Time ran out. Raise `time_limit`, or set `rtol` to ask for less.",
    Status.MAX_SOLVES: "The solves ran out. Raise `max_solves`, or set `rtol` to ask for less.",
    Status.INTERRUPTED: "Interrupted. Set `time_limit` or `rtol` for a shorter run.",
}


class NoSolutionError(ValueError):
    """The run ended with no feasible joint action."""

    results: list[CoverageSet | None]  # from `coverage_sets`: each graph's, where it has one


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
    mesh: Mesh | None = None,
    progress: bool | None = None,
) -> CoverageSet:
    """Returns a minimal set of joint actions with a best one for every weight, up to `epsilon`.

    `epsilon` is true however the run stops, Ctrl-C included. With no tolerance, the run goes on
    until only float64 rounding is left, or the solver can do no better.

    Args:
        graph: the problem.
        solver: by default `VariableElimination` or `BranchAndBound`, whichever looks faster.
        atol: the loss that may be left: one number, or one for each objective.
        rtol: the same, relative to the size of the best payoff.
        time_limit: in seconds, compilation included.
        max_solves: the most weights to solve.
        reuse: start from a mixture of the messages of the surrounding solved weights, from those
            of the nearest one, or (None) from nothing.
        mesh: its devices on this host share the corners. By default, the default device.
        progress: whether to show a bar. By default, on long runs in a terminal or a notebook.

    Raises:
        InfeasibleError: no feasible joint action exists.
        NoSolutionError: none was found, but one may exist.

    >>> from mojax import random_graph
    >>> ccs = coverage_set(random_graph(seed=0, num_agents=10))
    >>> str(ccs.status), ccs.relative_epsilon
    ('converged', 0.0)
    """
    options = check_options(solver, atol, rtol, time_limit, max_solves, reuse, mesh)
    check_graph(graph)
    with closing(Progress(progress, "solves")) as bar:
        (outcome,) = cover(Family([graph], options), bar)
        if isinstance(outcome, BaseException):
            raise outcome
        bar.expect(outcome.num_solves, REMARK.format(len(outcome), outcome.epsilon))
        bar.show(outcome.num_solves)
    return outcome


def cover(family: Family, bar: Progress) -> list[CoverageSet | BaseException]:
    """Runs the family. Returns each graph's result, or the error that says why it has none."""
    family.run(bar)
    outcomes: list[CoverageSet | BaseException] = []
    for member in family.members:
        search, stopped = member.search, member.stopped or Status.INTERRUPTED
        if not len(search.payoffs):
            outcomes.append(_no_solution(search, stopped, member.solver))
            continue
        fields = summarise(search, member.graph.objectives, stopped)
        fields["solutions"] = np.array(fields["solutions"])
        result = CoverageSet(
            **fields,
            message=ADVICE.get(fields["status"]) or converged_message(fields["relative_epsilon"]),
            num_solves=member.num_solves,
            solver=member.solver,
            history=History(*map(np.concatenate, zip(*member.history, strict=True))),
            labels=member.graph.labels,
            seconds=family.budget.elapsed,
        )
        outcomes.append(result)
    return outcomes


def _no_solution(search: Search, stopped: Status, solver: Solver) -> BaseException:
    if (search.solves.upper == -np.inf).any():
        return InfeasibleError(
            "No feasible joint action: none exists. Each one meets a forbidden cell."
        )
    if stopped == Status.INTERRUPTED:
        return KeyboardInterrupt()
    advice = "BranchAndBound, with no `max_steps`, decides it."
    return NoSolutionError(
        f"No feasible joint action: none found by {solver!r}, though there may be one. "
        + (advice if stopped == Status.SOLVER_LIMIT else f"Raise `{stopped}`.")
    )


def check_options(
    solver: Any, atol: Any, rtol: Any, time_limit: Any, max_solves: Any, reuse: Any, mesh: Any
) -> Options:
    check_mesh(mesh)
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
    seconds = np.inf if time_limit is None else time_limit
    return Options(solver, atol, rtol, seconds, max_solves, reuse, thread_devices(mesh))


def check_graph(graph: Any) -> None:
    if not isinstance(graph, Graph):
        raise TypeError(
            f"Expected a graph, as `from_factors` or `read` makes; got {type(graph).__name__}."
        )
    if is_traced(graph):
        raise TypeError("`coverage_set` runs on the host. Under jit or vmap, use `solver.solve`.")
    for table in graph.tables:
        # A graph built under a trace has not had its entries checked.
        if not (np.asarray(table) * graph.objectives.signs < np.inf).all():
            raise ValueError(
                "A table holds NaN, or an infinity that would be better than all else."
            )
