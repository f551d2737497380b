"""Solves a batch of weights on all cores, refilling lanes as they finish. Host.

Each thread takes a fixed share of the weights, so a run does not depend on their timing.
A solver that refines its bounds works in float32, at twice the speed, until a corner needs
more. Bounds and payoffs come back in float64, in a scope of our own.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, NamedTuple

import jax
import numpy as np

from mojax.coverage.block import BUSY, FRESH, IDLE, Fixed, Orders, Readings, blank_run, run_block
from mojax.coverage.reuse import Reuse, WarmStarts
from mojax.coverage.search import ANY_GAP, Batch, Search
from mojax.graphs.graph import Graph, flat_cells, payoff_lookup
from mojax.loops import on_cpu
from mojax.parallel import num_cores
from mojax.solvers.solver import Solver
from mojax.solvers.tables import Tables, centre

MIN_CELLS_FOR_FLOAT32 = 1024  # below this, a second compilation costs more than float32 saves


class Outcomes(NamedTuple):
    """What the weights of a batch gave. One that was never started has 0 steps."""

    actions: np.ndarray  # [weight, agent]
    payoffs: np.ndarray  # [weight, objective], in the user's units
    lower: np.ndarray  # [weight], as are the rest
    upper: np.ndarray
    rounding: np.ndarray  # as `Solves` has it
    slack: np.ndarray  # likewise
    steps: np.ndarray
    reuse_distance: np.ndarray


class Limits(NamedTuple):
    deadline: float  # on `time.monotonic`
    max_steps: float  # for one weight; checked between blocks


class Lanes:
    """Runs one solver on one graph. Close it to end its threads."""

    def __init__(self, graph: Graph, solver: Solver, reuse: Reuse) -> None:
        plan = solver.plan(graph.structure)
        self.tables, self.capacity = centre(graph), solver.capacity(plan)
        self.num_finished = 0
        self._num_agents = graph.num_agents
        self._warm_starts = WarmStarts(reuse, solver.cold_start(plan), graph.num_objectives)
        # With one or two objectives, a round has few corners.
        self._num_lanes = min(self.capacity.lanes, {1: 1, 2: 32}.get(graph.num_objectives, 2**30))
        self._dtype = (
            np.float32
            if self.capacity.refines and not self.capacity.workers and _suits_float32(self.tables)
            else np.float64
        )
        self._blurred = np.empty(0, np.int64)  # rows whose gap is too small for float32 to see
        with jax.enable_x64(True):
            fixed = Fixed(
                solver, plan, self.tables, flat_cells(graph), payoff_lookup(graph.structure)
            )
            self._fixed = jax.device_put(fixed)

        self._runs: list[Any] = [None] * min(num_cores() if on_cpu() else 1, self.capacity.batches)
        self._pool = ThreadPoolExecutor(len(self._runs), thread_name_prefix="mojax")
        self._lock, self._stop = threading.Lock(), threading.Event()

    def close(self) -> None:
        self._stop.set()
        self._pool.shutdown()

    @property
    def interrupted(self) -> bool:
        return self._stop.is_set()

    def solve(
        self, search: Search, batch: Batch, limits: Limits, tick: Callable[[], None]
    ) -> Outcomes:
        """Works until the deadline or Ctrl-C, calling `tick` now and then.

        Each worker does one block of steps in any case, so that a short limit still finds a vector.
        """
        if self._dtype == np.float32 and np.isin(batch.rows, self._blurred).any():
            self._dtype, self._runs = np.float64, [None] * len(self._runs)
        mixture, distances = self._warm_starts.choose(search, batch)
        batch, count, size = batch._replace(mixture=mixture), len(batch.rows), len(Readings._fields)
        numbers = np.zeros((size + batch.weights.shape[1], count))
        actions = np.zeros((count, self._num_agents), np.int32)
        # A search can fill its lanes from a single weight.
        wanted = count if self.capacity.workers else -(-count // self._num_lanes)
        num_threads, workers = min(len(self._runs), wanted), []
        try:
            for index in range(num_threads):
                task = index, np.arange(index, count, num_threads), batch, limits
                workers.append(self._pool.submit(self._work, *task, (numbers, actions)))
            while wait(workers, timeout=0.1).not_done:
                tick()
        except KeyboardInterrupt:
            self._stop.set()
        for worker in workers:
            worker.result()

        lower, upper, rounding, steps, done, exhausted = numbers[:size]
        slack = np.where(exhausted, 0, np.where(done, batch.tolerance, np.inf))
        if self._dtype == np.float32:
            blurred = upper <= np.maximum(lower, batch.known) + 4 * rounding
            self._blurred = np.append(self._blurred, batch.rows[blurred])
            slack, rounding = np.where(blurred, ANY_GAP, slack), np.zeros(count)
        # The bound may lie its allowance above the optimum, and the value found as far below.
        return Outcomes(
            actions,
            numbers[size:].T,
            lower,
            upper,
            3 * rounding,
            slack,
            steps.astype(int),
            distances,
        )

    def _work(
        self, index: int, queue: np.ndarray, batch: Batch, limits: Limits, results: Any
    ) -> None:
        numbers, actions = results
        jobs = np.full(self._num_lanes, -1)  # the weight in each lane
        while True:
            roles, free = np.where(jobs < 0, IDLE, BUSY), np.flatnonzero(jobs < 0)
            new, queue = queue[: len(free)], queue[len(free) :]
            jobs[free[: len(new)]], roles[free[: len(new)]] = new, FRESH
            if (roles == IDLE).all():
                return
            # A refill costs about a step, so wait until most lanes are free.
            block = self.capacity.steps, len(jobs) // 4 if len(queue) else 0
            # A lane aims a little inside the tolerance, which the host judges with other rounding.
            orders = Orders(roles, batch.known[jobs], 0.999 * batch.tolerance[jobs], *block)
            inputs = np.vstack([*np.broadcast_arrays(*orders), batch.weights[jobs].T])
            warm_start = self._warm_starts.blend(batch.mixture, jobs, roles == FRESH)
            with jax.enable_x64(True):
                arguments = self._fixed, inputs, warm_start, self._dtype
                run = self._runs[index] or blank_run(*arguments)
                self._runs[index], *outputs = run_block(*arguments, run)
            found, chosen, warm_start = jax.tree.map(np.asarray, outputs)

            stopping = self._stop.is_set() or time.monotonic() >= limits.deadline
            readings = Readings(*found[: len(Readings._fields)])
            is_over = (readings.done > 0) | (readings.steps >= limits.max_steps) | stopping
            lanes = np.flatnonzero((jobs >= 0) & is_over)
            numbers[:, jobs[lanes]] = found[:, lanes]
            actions[jobs[lanes]] = chosen[: self._num_agents, lanes].T
            self._warm_starts.store(batch.rows[jobs[lanes]], lanes, warm_start)
            jobs[lanes] = -1
            with self._lock:
                self.num_finished += len(lanes)
            if stopping:
                return


def _suits_float32(tables: Tables) -> bool:
    sizes = np.abs(tables.payoffs).max(0)
    in_range = (sizes == 0) | ((sizes > 1e-15) & (sizes < 1e15))
    return len(tables.payoffs) >= MIN_CELLS_FOR_FLOAT32 and bool(in_range.all())
