"""Solves a batch of weights on all cores, refilling lanes as they finish. Host.

Kernels run in float64, in a scope of their own. A lane's result does not depend on the other
lanes, so it does not matter which thread takes which weight.
"""

import functools
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mojax.coverage.interpolate import Mixture
from mojax.coverage.reuse import Reuse, WarmStarts
from mojax.coverage.search import Batch
from mojax.graphs.graph import Graph, flat_cells, payoff_lookup
from mojax.loops import on_cpu
from mojax.parallel import num_cores
from mojax.solvers.contract import Problem, Run, advance, select, start
from mojax.solvers.solver import Solver, report_payoff
from mojax.solvers.tables import Tables, centre
import os
RF=float(os.environ.get("RF",0.25))


class Outcomes(NamedTuple):
    """What each weight of a batch gave. A weight that was never started has 0 steps."""

    actions: np.ndarray  # [weight, agent]
    payoffs: np.ndarray  # [weight, objective], in the user's units
    lower: np.ndarray  # [weight]
    upper: np.ndarray
    rounding: np.ndarray
    steps: np.ndarray
    done: np.ndarray
    exhausted: np.ndarray


@jax.jit
def _start(solver: Solver, plan: Any, tables: Tables, jobs: jax.Array, warm_start: Any) -> Run:
    """`jobs` has a row for each objective, then the known values and the tolerances."""
    lanes_last = jax.tree.map(lambda leaf: jnp.moveaxis(leaf, 0, -1).astype(jobs.dtype), warm_start)
    return start(solver, plan, Problem(tables, jobs[:-2], lanes_last, jobs[-2], jobs[-1]))


_refill = jax.jit(select, donate_argnums=2)


@functools.partial(jax.jit, donate_argnums=2)
def _advance(solver: Solver, plan: Any, run: Run, idle: jax.Array, limits: jax.Array, cells: jax.Array, lookup: Any) -> Any:
    run = advance(solver, plan, run._replace(done=run.done | idle), limits[0], limits[1])
    report = run.report
    columns = report.lower, report.upper, report.rounding, run.steps, run.done, report.exhausted
    # One array, since each costs a transfer.
    numbers = jnp.column_stack([*columns, report_payoff(report, cells, lookup)[1]])
    warm_start = jax.tree.map(lambda leaf: jnp.moveaxis(leaf, -1, 0).astype(jnp.float32), report.warm_start)
    return run, numbers, report.action.T, warm_start


class Lanes:
    """Runs one solver on one graph. Use it as a context manager."""

    def __init__(self, graph: Graph, solver: Solver, reuse: Reuse) -> None:
        plan = solver.plan(graph.structure)
        self.tables = centre(graph)
        self.warm_starts = WarmStarts(reuse, solver.cold_start(plan), graph.num_objectives)
        self.num_finished = 0
        self._graph, self._solver, self._capacity = graph, solver, solver.capacity(plan)
        self._num_lanes = self._capacity.lanes if graph.num_objectives > 1 else 1
        self._num_workers = min(num_cores() if on_cpu() else 1, self._capacity.batches)
        with jax.enable_x64(True):
            self._plan, self._tables, self._cells, self._lookup = jax.device_put(
                (plan, self.tables, flat_cells(graph), payoff_lookup(graph.structure))
            )
        self._pool = ThreadPoolExecutor(self._num_workers, thread_name_prefix="mojax")
        self._lock, self._stop = threading.Lock(), threading.Event()
        self._next = 0

    def __enter__(self) -> "Lanes":
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._pool.shutdown()

    @property
    def interrupted(self) -> bool:
        return self._stop.is_set()

    def solve(self, batch: Batch, mixture: Mixture, deadline: float, tick: Callable[[], None]) -> Outcomes:
        """Works until the deadline or Ctrl-C, calling `tick` now and then.

        Each worker does one block of steps in any case, so that a short limit still finds a vector.
        """
        count = len(batch.rows)
        numbers = np.zeros((count, 6 + self._graph.num_objectives))
        actions = np.zeros((count, self._graph.num_agents), np.int32)
        self._next = 0
        workers = []
        try:
            for _ in range(min(self._num_workers, -(-count // self._num_lanes))):
                workers.append(self._pool.submit(self._work, batch, mixture, deadline, numbers, actions))
            while wait(workers, timeout=0.1).not_done:
                tick()
        except KeyboardInterrupt:
            self._stop.set()
        for worker in workers:
            worker.result()
        lower, upper, rounding, steps, done, exhausted = numbers.T[:6]
        return Outcomes(actions, numbers[:, 6:], lower, upper, rounding, steps.astype(int), done > 0, exhausted > 0)

    def _take(self, wanted: int, count: int) -> np.ndarray:
        with self._lock:
            first, self._next = self._next, min(self._next + wanted, count)
            return np.arange(first, self._next)

    def _work(self, batch: Batch, mixture: Mixture, deadline: float, numbers: np.ndarray, actions: np.ndarray) -> None:
        # A lane aims a little inside the tolerance, since the host judges it with other rounding.
        inputs = np.vstack([batch.weights.T, batch.known, 0.999 * batch.tolerance])
        count = len(batch.rows)
        jobs = np.full(self._num_lanes, -1)  # the weight in each lane
        run = None
        with jax.enable_x64(True):
            while True:
                free = np.flatnonzero(jobs < 0)
                new = self._take(len(free), count)
                if len(new):
                    if len(free) == len(jobs):
                        run = None  # frees its memory first
                    jobs[free[: len(new)]] = new
                    filled = np.where(jobs >= new[0], jobs, new[0])
                    warm_start = self.warm_starts.blend(mixture.rows[filled], mixture.shares[filled])
                    fresh = _start(self._solver, self._plan, self._tables, inputs[:, filled], warm_start)
                    run = fresh if run is None else _refill(jobs >= new[0], fresh, run)
                elif len(free) == len(jobs):
                    return

                # A refill costs about a step, so wait until most lanes are free.
                max_running = int(len(jobs) * RF) if self._next < count else 0
                limits = np.array([self._capacity.steps, max_running], np.int32)
                run, *outputs = _advance(self._solver, self._plan, run, jobs < 0, limits, self._cells, self._lookup)
                found = np.asarray(outputs[0])
                stopping = self._stop.is_set() or time.monotonic() >= deadline
                lanes = np.flatnonzero((jobs >= 0) & ((found[:, 4] > 0) | stopping))
                numbers[jobs[lanes]] = found[lanes]
                actions[jobs[lanes]] = np.asarray(outputs[1])[lanes, : actions.shape[1]]
                self.warm_starts.store(batch.rows[jobs[lanes]], lanes, outputs[2])
                jobs[lanes] = -1
                with self._lock:
                    self.num_finished += len(lanes)
                if stopping:
                    return
