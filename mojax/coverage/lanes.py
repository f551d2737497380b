"""Solves a batch of weights on all cores, refilling lanes as they finish. Host.

Each thread takes a fixed share of the weights, so a run does not depend on their timing.
A solver that refines its bounds works in float32, at twice the speed, until a corner needs
more. Bounds and payoffs come back in float64, in a scope of our own.
"""

import itertools
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, NamedTuple

import jax
import numpy as np

from mojax.compiling import on_cpu
from mojax.coverage.block import BUSY, FRESH, IDLE, Orders, Readings, blank_run, fix, run_block
from mojax.coverage.interpolate import Mixture
from mojax.coverage.reuse import Reuse, WarmStarts
from mojax.coverage.search import ANY_GAP, Batch, Search
from mojax.graphs.graph import Graph
from mojax.solvers.solver import Solver
from mojax.solvers.tables import Tables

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


class Task(NamedTuple):
    """One graph's round."""

    search: Search
    batch: Batch
    max_steps: float  # for one weight; checked between blocks
    weights: np.ndarray  # [weight, objective]: those of the batch, which are shares of some rays


class _Jobs(NamedTuple):
    """The weights of all tasks, end to end. Arrays are [job, ...]."""

    members: np.ndarray
    max_steps: np.ndarray
    rows: np.ndarray  # these five are as in `Batch`
    weights: np.ndarray
    known: np.ndarray
    tolerance: np.ndarray
    mixture: Mixture
    distances: np.ndarray


class Lanes:
    """Runs one solver on graphs of one structure. Close it to end its threads.

    `shape` has the number of members, which is that of the graphs unless there is only one, and
    the number of each one's rays.
    """

    def __init__(
        self,
        graphs: Sequence[Graph],
        tables: Sequence[Tables],
        solver: Solver,
        reuse: Reuse,
        devices: Sequence[Any],
        shape: tuple[int, int],
    ) -> None:
        plan, (num_members, size) = solver.plan(graphs[0].structure), shape
        self._num_graphs, self._num_rays = len(graphs), size
        self._capacity = capacity = solver.capacity(plan)
        self.num_finished, self._num_agents = 0, graphs[0].num_agents
        self._warm_starts = WarmStarts(reuse, solver.cold_start(plan), size, num_members)
        # With one or two objectives, a graph's round has few corners.
        few = {1: 1, 2: 32}.get(size) if num_members == 1 else None
        self._num_lanes = min(capacity.lanes, few or capacity.lanes)
        is_narrow = capacity.refines and not capacity.workers and all(map(_suits_float32, tables))
        self._dtype = np.float32 if is_narrow else np.float64
        self._blurred = np.empty(0, np.int64)  # keys of rows whose gap float32 cannot see

        self._devices = devices[: capacity.batches if on_cpu() else None]
        fixed = fix(solver, plan, graphs, tables)
        with jax.enable_x64(True):
            self._fixed = {device: jax.device_put(fixed, device) for device in set(self._devices)}
        self._runs: list[Any] = [None] * len(self._devices)
        self._pool = ThreadPoolExecutor(len(self._runs), thread_name_prefix="mojax")
        self._lock, self._stop = threading.Lock(), threading.Event()

    def close(self) -> None:
        self._stop.set()
        self._pool.shutdown()

    @property
    def interrupted(self) -> bool:
        return self._stop.is_set()

    def solve(
        self,
        tasks: Mapping[int, Task],
        deadline: float,
        tick: Callable[[], None],
        pause: float = np.inf,
    ) -> list[Outcomes]:
        """Works until the deadline or Ctrl-C, calling `tick` now and then. Tasks are by member.

        After `pause`, no lane takes a second weight.
        """
        parts = []
        for member, (search, batch, max_steps, weights) in tasks.items():
            shared = (np.full(len(batch.rows), each) for each in (member, max_steps))
            own = batch._replace(weights=weights)[:4]
            parts.append((*shared, *own, *self._warm_starts.choose(search, batch, member)))
        jobs = _Jobs(*jax.tree.map(lambda *columns: np.concatenate(columns), *parts))
        keys, count = jobs.members << 32 | jobs.rows, len(jobs.rows)
        if self._dtype == np.float32 and np.isin(keys, self._blurred).any():
            self._dtype, self._runs = np.float64, [None] * len(self._runs)

        size = len(Readings._fields)
        numbers = np.zeros((size + jobs.weights.shape[1], count))
        actions = np.zeros((count, self._num_agents), np.int32)
        # A search can fill its lanes from a single weight.
        wanted = count if self._capacity.workers else -(-count // self._num_lanes)
        num_threads, workers = min(len(self._runs), wanted), []
        shares, ended = iter(range(num_threads)), threading.Semaphore(0)

        def work() -> None:
            for index in shares:  # more than one, if Ctrl-C kept another thread from starting
                queue = np.arange(index, count, num_threads)
                try:
                    self._work(index, queue, jobs, (deadline, pause), (numbers, actions))
                finally:
                    ended.release()

        try:
            for _ in range(num_threads):
                workers.append(self._pool.submit(work))
            while wait(workers, timeout=0.1).not_done:
                tick()
        except KeyboardInterrupt:
            self._stop.set()
            work()
            for _ in range(num_threads):  # a thread may have started without a future
                ended.acquire()
        for worker in workers:
            worker.result()
        self._warm_starts.commit()

        lower, upper, rounding, steps, done, exhausted = numbers[:size]
        slack = np.where(exhausted, 0, np.where(done, jobs.tolerance, np.inf))
        if self._dtype == np.float32:
            blurred = upper <= np.maximum(lower, jobs.known) + 4 * rounding
            self._blurred = np.append(self._blurred, keys[blurred])
            slack, rounding = np.where(blurred, ANY_GAP, slack), np.zeros(count)
        # The bound may lie its allowance above the optimum, and the value found as far below.
        columns = actions, numbers[size:].T, lower, upper, 3 * rounding, slack
        whole = Outcomes(*columns, steps.astype(int), jobs.distances)
        ends = np.cumsum([0, *(len(task.batch.rows) for task in tasks.values())])
        return [Outcomes(*(column[a:b] for column in whole)) for a, b in itertools.pairwise(ends)]

    def _work(self, index: int, queue: np.ndarray, jobs: _Jobs, ends: Any, into: Any) -> None:
        (deadline, pause), (numbers, actions) = ends, into
        held, device = np.full(self._num_lanes, -1), self._devices[index]  # each lane's job
        while True:
            roles, free = np.where(held < 0, IDLE, BUSY), np.flatnonzero(held < 0)
            new, queue = queue[: len(free)], queue[len(free) :]
            held[free[: len(new)]], roles[free[: len(new)]] = new, FRESH
            if (roles == IDLE).all():
                return
            # A refill costs about a step, so wait until most lanes are free.
            block = self._capacity.steps, len(held) // 4 if len(queue) else 0
            # A lane aims a little inside the tolerance, which the host judges with other rounding.
            goals = jobs.known[held], 0.999 * jobs.tolerance[held]
            orders = Orders(roles, jobs.members[held] % self._num_graphs, *goals, *block)
            inputs = np.vstack([*np.broadcast_arrays(*orders), jobs.weights[held].T])
            warm_start = self._warm_starts.blend(jobs.mixture, held, roles == FRESH)
            with jax.enable_x64(True):
                arguments = self._fixed[device], inputs, warm_start, self._dtype
                run = self._runs[index] or blank_run(*arguments, device)
                self._runs[index], *outputs = run_block(*arguments, run)
            found, chosen, warm_start = jax.tree.map(np.asarray, outputs)

            readings = Readings(*found[: len(Readings._fields)])
            is_over = (readings.done > 0) | (readings.steps >= jobs.max_steps[held])
            if self._stop.is_set() or time.monotonic() >= deadline:
                # The extreme weights of a graph with no vector yet get a block in any case.
                is_owed = (jobs.known == -np.inf) & (jobs.rows < self._num_rays)
                is_waiting = (readings.steps == 0) & bool(self._capacity.workers)
                queue, is_over = queue[is_owed[queue]], is_over | ~(is_owed[held] & is_waiting)
            elif time.monotonic() >= pause:
                queue = queue[:0]
            lanes = np.flatnonzero((held >= 0) & is_over)
            ended = held[lanes]
            numbers[:, ended], actions[ended] = found[:, lanes], chosen[: self._num_agents, lanes].T
            self._warm_starts.store(jobs.members[ended], jobs.rows[ended], lanes, warm_start)
            held[lanes] = -1
            with self._lock:
                self.num_finished += len(lanes)


def _suits_float32(tables: Tables) -> bool:
    sizes = np.abs(tables.payoffs).max(0)
    in_range = (sizes == 0) | ((sizes > 1e-15) & (sizes < 1e15))
    return len(tables.payoffs) >= MIN_CELLS_FOR_FLOAT32 and bool(in_range.all())
