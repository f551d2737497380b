"""`pareto_front`: multi-objective variable elimination. Host, float64."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

import numpy as np

from mojax.coverage.fronts.schedule import Merge, find_schedule, scopes_of
from mojax.coverage.fronts.tables import Origins, Part, Precision, Sets, join, parts_of, prune
from mojax.coverage.result import best_first
from mojax.graphs.ceilings import reaches
from mojax.graphs.graph import Graph, check_graph, payoff
from mojax.meshes import num_cores
from mojax.progress import Progress
from mojax.sets.decisions import InfeasibleError
from mojax.sets.frame import EPS
from mojax.sets.front import Front
from mojax.solvers.layout import Layout, lay_out
from mojax.solvers.options import TooWideError, check_memory
from mojax.solvers.tables import Tables, centre

BYTES_PER_CELL = 96  # of the index arrays of one merge, and a vector


def pareto_front(
    graph: Graph, epsilon: Any = 0.0, *, max_memory: float = 2**31, progress: bool | None = None
) -> Front:
    """Returns the payoffs that no feasible joint action improves on, each with one joint action.

    Payoffs that differ only by rounding count as equal. Time and memory grow with the size of the
    front, and exponentially with the graph's width.

    Args:
        graph: the problem.
        epsilon: one number, one for each objective, or a dict of some, in their units. The result
            is then a smaller set, with a vector that is at most this much worse than each payoff.
        max_memory: in bytes.
        progress: whether to show a bar. By default, on long runs in a terminal or a notebook.

    Raises:
        TooWideError: it would need more than `max_memory`.
        InfeasibleError: no feasible joint action exists.
    """
    check_graph(graph)
    check_memory(max_memory)
    allowed = graph.objectives.vector(epsilon, 0.0, broadcast=True)
    if not ((allowed >= 0) & (allowed < np.inf)).all():
        raise ValueError(f"`epsilon` must be finite and non-negative; got {epsilon!r}.")
    if graph.ceilings:  # or a feasible payoff could be dropped for one that is not
        allowed[np.isfinite(graph.ceilings)] = 0
    layout, tables = lay_out(graph.structure), centre(graph)
    max_cells = int(min(max_memory / (BYTES_PER_CELL + 8 * graph.num_objectives), 2**30))
    merges, cost, num_cells = find_schedule(layout, graph.num_objectives, max_cells)
    if cost == math.inf:
        raise TooWideError(
            f"The graph is too wide for a Pareto front: its tables need at least {num_cells:,} "
            f"cells, where {max_memory / 2**30:.3g} GiB (`max_memory`) holds {max_cells:,}. "
            "`coverage_set` takes any width."
        )

    run = _Elimination(layout, tables, max_memory)
    # Half the tolerance goes to the merges, each by its size, and what they leave to the end.
    sizes = np.array([m.size * layout.num_actions[list(m.scope)].prod() for m in merges])
    with closing(Progress(progress, "merges")) as bar, ThreadPoolExecutor(num_cores()) as pool:
        bar.expect(len(merges))
        try:
            for index, (merge, share) in enumerate(zip(merges, sizes / sizes.sum(), strict=True)):
                run.merge(merge, allowed * share / 2, pool)
                bar.show(index + 1)
        except BaseException:
            run.stop()
            raise

    vectors = run.last()
    if not vectors.size:
        raise none_exists(graph)
    grid = np.maximum(0.999999 * allowed - run.lost, 0)
    marks, merged = prune(vectors, np.zeros(vectors.shape[1], int), run.precision(grid))
    actions = run.trace(merges, np.flatnonzero(marks))
    payoffs = np.asarray(payoff(graph, actions))
    order = best_first(payoffs * graph.objectives.signs)
    order = order[~reaches(graph.ceilings, payoffs[order]).any(1)]
    if not len(order):
        raise none_exists(graph)
    noise = run.precision(grid)
    rounding = 2 * (noise.relative * -vectors.min(1) + noise.absolute)
    rounding += np.maximum(run.lost + merged - allowed, 0)
    return Front.within(
        allowed,
        payoffs[order] + 0.0,
        graph.objectives,
        actions[order],
        graph.labels,
        rounding,
        noise.absolute,
    )


def none_exists(graph: Graph) -> InfeasibleError:
    total = ", or costs `top` or more in all" * bool(graph.ceilings)
    return InfeasibleError(
        f"No feasible joint action: none exists. Each one meets a forbidden cell{total}."
    )


class _Elimination:
    def __init__(self, layout: Layout, tables: Tables, max_memory: float) -> None:
        self._counts, self._max_memory = layout.num_actions, max_memory
        payoffs, feasible = np.asarray(tables.payoffs[..., 0]), np.asarray(tables.feasible[:, 0])
        starts = np.concatenate([stack.starts for stack in (layout.agents, *layout.factors)])
        self._sets = {-1: Sets((), np.arange(2), np.zeros((payoffs.shape[1], 1)))}
        for number, (scope, start) in enumerate(zip(scopes_of(layout), starts, strict=True)):
            cells = slice(start, start + self._counts[scope].prod())
            ends = np.append(0, np.cumsum(feasible[cells]))
            self._sets[number] = Sets(tuple(scope), ends, payoffs[cells][feasible[cells]].T)
        self._num_tables, self._origins = len(starts), list[Origins]()
        self._relative = (len(starts) + layout.multiplicity) * EPS / 2
        self._absolute = 2 * EPS * np.asarray(tables.magnitude[:, 0])
        self._bytes, self._lock = 0.0, threading.Lock()
        self.lost = np.zeros(payoffs.shape[1])  # by which a dropped vector may beat all that stay

    def precision(self, grid: np.ndarray) -> Precision:
        return Precision(self._relative, self._absolute, grid)

    def merge(self, merge: Merge, grid: np.ndarray, pool: ThreadPoolExecutor) -> None:
        first, second = self._sets[merge.first], self._sets[merge.second]
        size, before = 8 * len(grid), self._bytes

        def finish(job: Any) -> Part:
            part = job(lambda count: self._reserve(0, count * (64 + 5 * size) * num_cores()))
            self._reserve(2 * len(part.cells) * (20 + size), 0)  # it is copied once
            return part

        jobs = list(parts_of(first, second, merge, self._counts, self.precision(grid)))
        whole = join(list((pool.map if len(jobs) > 2 else map)(finish, jobs)))
        cells = np.arange(self._counts[list(merge.scope)].prod() + 1)
        number = self._num_tables + len(self._origins)
        self._sets[number] = Sets(merge.scope, whole.cells.searchsorted(cells), whole.vectors)
        self._origins.append(whole.origins)
        self.lost += whole.merged
        used = [self._sets.pop(k) for k in merge[:2] if k >= self._num_tables]
        self._bytes = before + len(whole.cells) * (12 + size) - sum(x.vectors.nbytes for x in used)

    def _reserve(self, lasting: float, passing: float) -> None:
        with self._lock:
            self._bytes += lasting
            if self._bytes + passing > self._max_memory:
                raise TooWideError(
                    f"The Pareto front needs more than {self._max_memory / 2**30:.3g} GiB "
                    "(`max_memory`). Set `epsilon` for a smaller front, or use `coverage_set`."
                )

    def stop(self) -> None:
        """Makes the jobs that are still queued end at once."""
        self._bytes = math.inf

    def last(self) -> np.ndarray:
        return self._sets[max(self._sets)].vectors

    def trace(self, merges: list[Merge], chosen: np.ndarray) -> np.ndarray:
        """Returns the joint actions behind vectors of the last table."""
        self._reserve(12 * len(chosen) * len(self._counts), 0)
        actions = np.zeros((len(self._counts), len(chosen)), np.int32)
        wanted = {self._num_tables + len(merges) - 1: chosen}
        for index in reversed(range(len(merges))):
            merge, rows = merges[index], wanted.pop(self._num_tables + index)
            *sources, action = self._origins[index]
            for number, source in zip(merge[:2], sources, strict=True):
                if number >= self._num_tables:
                    wanted[number] = source[rows]
            if merge.agent is not None:
                actions[merge.agent] = action[rows]
        return actions.T
