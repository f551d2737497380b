"""`coverage_sets`: many graphs in one call. Host."""

import dataclasses
import time
from collections import ChainMap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any

import numpy as np
from jax.sharding import Mesh
from numpy.typing import ArrayLike

from mojax.coverage.driver import check_options
from mojax.coverage.family import Family, Options
from mojax.coverage.outcome import conclude
from mojax.coverage.result import CoverageSet
from mojax.coverage.reuse import Reuse
from mojax.graphs.graph import Graph, check_graph
from mojax.meshes import across_processes
from mojax.progress import Progress
from mojax.sets.decisions import NoSolutionError
from mojax.sets.region import Region
from mojax.solvers.solver import Solver

MAX_GRAPHS, MAX_ENTRIES = 64, 2**22  # of one family


def coverage_sets(
    graphs: Iterable[Graph],
    solver: Solver | None = None,
    *,
    atol: ArrayLike = 0.0,
    rtol: float = 0.0,
    time_limit: float | None = None,
    max_solves: int | None = None,
    reuse: Reuse = "barycentric",
    mesh: Mesh | None = None,
    progress: bool | None = None,
) -> list[CoverageSet]:
    """Returns the `coverage_set` of each graph. Graphs of one structure share their batches.

    `time_limit` is for the whole call, and the other options are for each graph. With a mesh of
    several processes, each makes the same call, solves its share, and gets all results.

    Raises:
        NoSolutionError: for the first graph that has no result. Its `results` has the others.
    """
    options = check_options(solver, atol, rtol, time_limit, max_solves, reuse, mesh)
    if not isinstance(graphs, Iterable):
        raise TypeError(f"Expected a list of graphs; got {type(graphs).__name__}.")
    listed = list(graphs)
    for graph in listed:
        check_graph(graph)

    def cover_part(part: range) -> dict[int, Any]:
        with closing(Progress(progress, "graphs")) as bar:
            outcomes = _cover_each({index: listed[index] for index in part}, options, bar)
        # A user's labels and optimiser might not pass between processes.
        return {index: _with(outcome, None, solver, None) for index, outcome in outcomes.items()}

    found = ChainMap(*across_processes(mesh, len(listed), cover_part))
    outcomes = [_with(found[k], graph.labels, solver, solver) for k, graph in enumerate(listed)]
    for index, outcome in enumerate(outcomes):
        if isinstance(outcome, BaseException):
            kind = type(outcome) if isinstance(outcome, NoSolutionError) else NoSolutionError
            error = kind(
                f"Graph {index}: {str(outcome) or 'interrupted.'} `results` has the others."
            )
            error.results = [each if isinstance(each, CoverageSet) else None for each in outcomes]
            raise error
    return outcomes


def _with(outcome: Any, labels: Any, given: Solver | None, solver: Any) -> Any:
    """Sets a result's labels and, if one was `given`, its solver."""
    if isinstance(outcome, BaseException):
        return outcome
    return dataclasses.replace(outcome, labels=labels, solver=solver if given else outcome.solver)


def _cover_each(graphs: dict[int, Graph], options: Options, bar: Progress) -> dict[int, Any]:
    outcomes: dict[int, Any] = {}
    end, is_interrupted = time.monotonic() + options.time_limit, False
    is_exact = end == np.inf and not (options.rtol or np.any(options.atol) or options.max_solves)
    bar.expect(len(graphs))
    for indices in _families(graphs):
        share = max(end - time.monotonic(), 0) * len(indices) / (len(graphs) - len(outcomes))
        whole = Region.whole(graphs[indices[0]].num_objectives)
        family = Family([graphs[k] for k in indices], options._replace(time_limit=share), whole)
        family.is_interrupted = is_interrupted
        if is_exact:
            family.hurry()
        family.run(_Ticker(bar, len(outcomes)))
        seconds, by_front = family.budget.elapsed, options.is_open_ended
        for index, member in zip(indices, family.members, strict=True):
            outcomes[index] = conclude([member], whole, seconds, by_front=by_front)
        bar.show(len(outcomes))
        if is_interrupted := family.is_interrupted:  # the rest get one block each
            end, is_exact = 0, False
    return outcomes


class _Ticker(Progress):
    """Keeps the bar of graphs alive while a family counts its solves."""

    def __init__(self, bar: Progress, count: int) -> None:
        super().__init__(False, "")
        self._outer, self._count = bar, count

    def show(self, count: int) -> None:
        self._outer.show(self._count)


def _families(graphs: dict[int, Graph]) -> Iterator[Sequence[int]]:
    alike: dict[Any, list[int]] = {}
    for index, graph in graphs.items():
        alike.setdefault((graph.structure, graph.num_objectives), []).append(index)
    for indices in alike.values():
        entries = sum(table.size for table in graphs[indices[0]].tables)
        most = min(max(MAX_ENTRIES // max(entries, 1), 1), MAX_GRAPHS)
        for part in np.array_split(indices, -(-len(indices) // most)):
            yield part.tolist()
