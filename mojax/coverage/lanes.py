"""Solves a batch of weights on all cores, refilling lanes as they finish. Host.

A lane's result does not depend on the other lanes, so it does not matter which thread takes which
weight. A solver that refines its bounds works in float32, at twice the speed, until a corner needs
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


class Lanes:
    """Runs one solver on one graph. Close it to end its threads."""

    def __init__(self, graph: Graph, solver: Solver, reuse: Reuse) -> None:
        plan = solver.plan(graph.structure)
        self.tables, self.capacity = centre(graph), solver.capacity(plan)
        self.num_finished = 0
        self._deadline, self._num_agents = np.inf, graph.num_agents
        self._warm_starts = WarmStarts(reuse, solver.cold_start(plan), graph.num_objectives)
        # With one or two objectives, a round has few corners.
        self._num_lanes = min(self.capacity.lanes, {1: 1, 2: 32}.get(graph.num_objectives, 2**30))
        self._dtype = (
            np.float32 if self.capacity.refines and _suits_float32(self.tables) else np.float64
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
        self._next = 0

    def close(self) -> None:
        self._stop.set()
        self._pool.shutdown()

    @property
    def interrupted(self) -> bool:
        return self._stop.is_set()

    def solve(
        self, search: Search, batch: Batch, deadline: float, tick: Callable[[], None]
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
        self._next, self._deadline, workers = 0, deadline, []
        try:
            for index in range(min(len(self._runs), -(-count // self._num_lanes))):
                workers.append(self._pool.submit(self._work, index, batch, numbers, actions))
            while wait(workers, timeout=0.1).not_done:
                tick()
        except KeyboardInterrupt:
            self._stop.set()
        for worker in workers:
            worker.result()

        lower, upper, rounding, steps, done, exhausted = numbers[:size]
        slack = np.where(exhausted, 0, np.where(done, batch.tolerance, ANY_GAP))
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

    def _take(self, wanted: int, count: int) -> np.ndarray:
        with self._lock:
            first, self._next = self._next, min(self._next + wanted, count)
            return np.arange(first, self._next)

    def _work(self, index: int, batch: Batch, numbers: np.ndarray, actions: np.ndarray) -> None:
        count = len(batch.rows)
        jobs = np.full(self._num_lanes, -1)  # the weight in each lane
        while True:
            roles, free = np.where(jobs < 0, IDLE, BUSY), np.flatnonzero(jobs < 0)
            new = self._take(len(free), count)
            jobs[free[: len(new)]], roles[free[: len(new)]] = new, FRESH
            if (roles == IDLE).all():
                return
            # A refill costs about a step, so wait until most lanes are free.
            limits = self.capacity.steps, len(jobs) // 4 if self._next < count else 0
            # A lane aims a little inside the tolerance, which the host judges with other rounding.
            orders = Orders(roles, batch.known[jobs], 0.999 * batch.tolerance[jobs], *limits)
            inputs = np.vstack([*np.broadcast_arrays(*orders), batch.weights[jobs].T])
            warm_start = self._warm_starts.blend(batch.mixture, jobs, roles == FRESH)
            with jax.enable_x64(True):
                arguments = self._fixed, inputs, warm_start, self._dtype
                run = self._runs[index] or blank_run(*arguments)
                self._runs[index], *outputs = run_block(*arguments, run)
            found, chosen, warm_start = jax.tree.map(np.asarray, outputs)

            stopping = self._stop.is_set() or time.monotonic() >= self._deadline
            done = Readings(*found[: len(Readings._fields)]).done > 0
            lanes = np.flatnonzero((jobs >= 0) & (done | stopping))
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
