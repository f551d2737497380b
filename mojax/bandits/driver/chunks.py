"""Runs trials in chunks of lanes on all cores, a short stretch at a time. Host."""

import concurrent.futures
import math
import threading
import time
from typing import Any

import jax
import numpy as np

from mojax.bandits.driver.trials import Checkpoint, Setting, Trial, advance, look, start
from mojax.compiling import on_cpu, tuned_jit
from mojax.progress import Progress

LANES = 64  # trials in a chunk on a CPU
STRETCH = 0.1  # seconds between chances to show progress or be interrupted
MAX_STOPS, MAX_STOP_BYTES = 128, 2**22  # of the checkpoints of one stretch
MAX_BYTES = 2**33  # of a result


_advance = tuned_jit(advance)


@jax.jit
def _first(setting: Setting) -> tuple[Trial, Checkpoint]:
    trial = start(setting)
    return trial, look(setting, trial)


def _count_bytes(shapes: Any) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(shapes))


def shapes_of(setting: Setting, num_trials: int, num_checkpoints: int) -> Any:
    """Returns the shapes of one trial and one checkpoint, or refuses a result that is too large."""
    trial, checkpoint = _first.eval_shape(setting)
    size = max(num_trials, LANES) * _count_bytes(trial)
    size += num_trials * num_checkpoints * _count_bytes(checkpoint)
    if size > MAX_BYTES:
        raise ValueError(
            f"{num_trials:,} trials with {num_checkpoints:,} checkpoints need "
            f"{size / 2**30:,.0f} GiB; the limit is {MAX_BYTES // 2**30} GiB. Ask for fewer."
        )
    return trial, checkpoint


class Chunks:
    """One run. `setting` has a lane axis, and a seed for each trial."""

    unit = "pulls"  # of the progress

    def __init__(
        self, setting: Setting, steps: np.ndarray, shapes: Any, devices: list[Any]
    ) -> None:
        self._devices, self._shapes = devices, shapes
        self._steps, self._seeds = steps, np.asarray(setting.seed)
        self._setting = setting._replace(seed=self._seeds[:, :1])
        self._x64, self._count = jax.enable_x64.value, setting.seed.shape[-1]
        self._lanes = LANES if on_cpu() else max(-(-self._count // len(devices)), 2)
        blank = jax.tree.map(lambda x: np.zeros((*x.shape, self._lanes), x.dtype), shapes[0])
        self._placed = {at: jax.device_put((self._setting, blank), at) for at in set(devices)}
        self.trials, self.checkpoints = (
            jax.tree.map(lambda x, axes=axes: np.empty((*axes, *x.shape), x.dtype), tree)
            for tree, axes in zip(shapes, [(self._count,), (self._count, len(steps))], strict=True)
        )
        self._stopped = threading.Event()

    def run(self, wanted: bool | None) -> None:
        """Fills `trials` and `checkpoints`, or raises at the first bad reward or arm."""
        progress = Progress(wanted, self.unit, scaled=self.unit == "pulls")
        total, parts = self._prepare()
        progress.expect(total)
        with concurrent.futures.ThreadPoolExecutor(len(self._devices)) as pool:
            try:
                jobs = {pool.submit(self._work, part) for part in parts}
                while jobs:
                    done, jobs = concurrent.futures.wait(jobs, STRETCH, "FIRST_EXCEPTION")
                    for job in done:
                        job.result()
                    progress.show(self._progress())
            finally:
                self._stopped.set()
                progress.close()

    def _on_device(self, part: int, trials: Any) -> tuple[Setting, Trial]:
        """Returns the setting of these trials, and a blank trial, on one part's device."""
        setting, blank = self._placed[self._devices[part % len(self._devices)]]
        return setting._replace(seed=self._seeds.take(trials, axis=-1, mode="clip")), blank

    def _prepare(self) -> tuple[int, range]:
        """Compiles, so that it happens once and errors come with the user's own traceback.

        Returns the total of the progress, and the parts of the work.
        """
        raise NotImplementedError

    def _progress(self) -> int:
        raise NotImplementedError

    def _work(self, part: int) -> None:
        raise NotImplementedError


class ToHorizon(Chunks):
    """Each part is a chunk of trials, which run in step to the last checkpoint."""

    def _prepare(self) -> tuple[int, range]:
        size = max(_count_bytes(self._shapes[1]), 1)
        self._num_stops = min(max(MAX_STOP_BYTES // LANES // size, 1), MAX_STOPS)
        self._reach = 256  # steps in a stretch
        self._pulled = [0] * -(-self._count // self._lanes)
        self._advance(0, np.zeros(self._num_stops), 0, None)
        return self._count * int(self._steps[-1]), range(len(self._pulled))

    def _progress(self) -> int:
        return sum(self._pulled)

    def _advance(self, part: int, stops: np.ndarray, now: int, trial: Trial | None) -> Any:
        setting, blank = self._on_device(part, part * self._lanes + np.arange(self._lanes))
        with jax.enable_x64(self._x64):
            return _advance(setting, stops.astype(np.int32), (np.int32(now), trial or blank))

    def _work(self, part: int) -> None:
        first = part * self._lanes
        count = min(self._lanes, self._count - first)
        trial: Any = None
        own, now, done = slice(first, first + count), 0, 0
        while done < len(self._steps):
            if self._stopped.is_set():
                return
            due = self._steps.take(range(done, done + self._num_stops), mode="clip")
            stops, started = np.minimum(due, now + self._reach), time.perf_counter()
            trial, checkpoints = self._advance(part, stops, now, trial)
            self._setting.arms.check(np.asarray(trial.tally), np.asarray(trial.fault), stops[-1])
            rate = (stops[-1] - now) / (time.perf_counter() - started)
            self._reach = math.ceil(rate * STRETCH)
            now, end = stops[-1], int(np.searchsorted(self._steps, stops[-1], "right"))
            for whole, new in zip(
                *map(jax.tree.leaves, (self.checkpoints, checkpoints)), strict=True
            ):
                whole[own, done:end] = np.moveaxis(
                    np.asarray(new)[: end - done, ..., :count], -1, 0
                )
            done, self._pulled[part] = end, count * int(now)
        for whole, new in zip(*map(jax.tree.leaves, (self.trials, trial)), strict=True):
            whole[own] = np.moveaxis(np.asarray(new)[..., :count], -1, 0)
