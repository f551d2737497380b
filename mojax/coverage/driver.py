"""`coverage_set`: linear support in rounds, over one of our own solvers. Host."""

from contextlib import closing
from typing import Any

import numpy as np
from jax.sharding import Mesh
from numpy.typing import ArrayLike

from mojax.checks import check_counts
from mojax.coverage.family import REMARK, Family, Options
from mojax.coverage.outcome import after, conclude
from mojax.coverage.result import CoverageSet, Status
from mojax.coverage.resuming import Checkpoints, earlier_run, region_of
from mojax.coverage.reuse import Reuse
from mojax.files import FilePath
from mojax.graphs.graph import Graph, check_graph
from mojax.meshes import check_mesh, thread_devices
from mojax.progress import Progress
from mojax.solvers.solver import Solver, check_solver


def coverage_set(
    graph: Graph,
    solver: Solver | None = None,
    *,
    atol: ArrayLike = 0.0,
    rtol: float = 0.0,
    time_limit: float | None = None,
    max_solves: int | None = None,
    reuse: Reuse = "barycentric",
    where: Any = None,
    resume: CoverageSet | FilePath | None = None,
    checkpoint: FilePath | None = None,
    checkpoint_every: float = 60.0,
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
        where: constraints on the weights, as `restrict` takes them. Only that region is solved.
        resume: an earlier result for this graph, or its file. Its solves are not repeated. The
            limits are for this call alone.
        checkpoint: a file to save the run in, as it goes and at its end. If it exists, the run
            resumes from it, unless `resume` has more solves.
        checkpoint_every: seconds between saves. Each waits for the solves that are under way.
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
    if not checkpoint_every >= 0:
        raise ValueError(f"`checkpoint_every` must be a number of seconds; got {checkpoint_every}.")
    earlier = earlier_run(graph, resume, checkpoint)
    region = region_of(graph, where, earlier)
    family = Family([graph], options, region)
    if earlier:
        for member, piece in zip(family.members, earlier.checkpoint.pieces, strict=True):
            member.resume(piece, earlier.solver)

    def snapshot(*, by_front: bool = False) -> CoverageSet | BaseException:
        by_front |= earlier is not None and earlier.status == Status.CONVERGED
        found = conclude(family.members, region, family.budget.elapsed, by_front=by_front)
        return found if isinstance(found, BaseException) else after(earlier, found)

    checkpoints = Checkpoints(checkpoint, checkpoint_every, snapshot)
    with closing(Progress(progress, "solves")) as bar:
        family.run(bar, checkpoints)
        outcome = snapshot(by_front=options.is_open_ended)
        if isinstance(outcome, BaseException):
            raise outcome
        checkpoints.save(outcome)
        bar.expect(outcome.num_solves, REMARK.format(len(outcome), outcome.epsilon))
        bar.show(outcome.num_solves)
    return outcome


def check_options(
    solver: Any, atol: Any, rtol: Any, time_limit: Any, max_solves: Any, reuse: Any, mesh: Any
) -> Options:
    check_mesh(mesh)
    check_solver(solver)
    if time_limit is not None and not time_limit >= 0:
        raise ValueError(
            f"`time_limit` must be a non-negative number of seconds; got {time_limit!r}."
        )
    check_counts(optional=True, max_solves=max_solves)
    if reuse not in ("barycentric", "nearest", None):
        raise ValueError(f"`reuse` must be 'barycentric', 'nearest' or None; got {reuse!r}.")
    seconds = np.inf if time_limit is None else time_limit
    return Options(solver, atol, rtol, seconds, max_solves, reuse, thread_devices(mesh))
