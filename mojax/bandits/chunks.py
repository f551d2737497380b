"""Runs trials in chunks of lanes on all cores, a short stretch at a time. Host."""

import concurrent.futures
import math
import threading
import time
from typing import Any

import jax
import numpy as np

from mojax.bandits.trials import Checkpoint, Setting, Trial, advance, look, start
from mojax.loops import on_cpu, tuned_jit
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

    def __init__(
        self, setting: Setting, steps: np.ndarray, shapes: Any, devices: list[Any]
    ) -> None:
        self._devices = devices
        self._steps, self._seeds = steps, np.asarray(setting.seed)
        self._setting = setting._replace(seed=self._seeds[:, :1])
        self._x64, count = jax.enable_x64.value, setting.seed.shape[-1]
        self._lanes = LANES if on_cpu() else max(-(-count // len(devices)), 2)
        self._num_stops = min(max(MAX_STOP_BYTES // LANES // _count_bytes(shapes[1]), 1), MAX_STOPS)
        blank = jax.tree.map(lambda x: np.zeros((*x.shape, self._lanes), x.dtype), shapes[0])
        self._placed = {at: jax.device_put((self._setting, blank), at) for at in set(devices)}
        self.trials, self.checkpoints = (
            jax.tree.map(lambda x, axes=axes: np.empty((*axes, *x.shape), x.dtype), tree)
            for tree, axes in zip(shapes, [(count,), (count, len(steps))], strict=True)
        )
        self._reach = 256  # steps in a stretch
        self._pulled = dict.fromkeys(range(0, count, self._lanes), 0)
        self._stopped = threading.Event()

    def run(self, wanted: bool | None) -> None:
        """Fills `trials` and `checkpoints`, or raises at the first bad reward or arm."""
        progress = Progress(wanted, "pulls", scaled=True)
        progress.expect(self._seeds.shape[-1] * int(self._steps[-1]))
        # Compiles here, so that it happens once and errors come with the user's own traceback.
        self._advance(0, np.zeros(self._num_stops), 0, None)
        with concurrent.futures.ThreadPoolExecutor(len(self._devices)) as pool:
            try:
                jobs = {pool.submit(self._run_chunk, first) for first in self._pulled}
                while jobs:
                    done, jobs = concurrent.futures.wait(jobs, STRETCH, "FIRST_EXCEPTION")
                    for job in done:
                        job.result()
                    progress.show(sum(self._pulled.values()))
            finally:
                self._stopped.set()
                progress.close()

    def _advance(self, first: int, stops: np.ndarray, now: int, trial: Trial | None) -> Any:
        setting, blank = self._placed[self._devices[first // self._lanes % len(self._devices)]]
        seeds = self._seeds.take(range(first, first + self._lanes), axis=-1, mode="clip")
        with jax.enable_x64(self._x64):
            resume = np.int32(now), trial or blank
            return _advance(setting._replace(seed=seeds), stops.astype(np.int32), resume)

    def _run_chunk(self, first: int) -> None:
        count = min(self._lanes, self._seeds.shape[-1] - first)
        trial: Any = None
        own, now, done = slice(first, first + count), 0, 0
        while done < len(self._steps):
            if self._stopped.is_set():
                return
            due = self._steps.take(range(done, done + self._num_stops), mode="clip")
            stops, started = np.minimum(due, now + self._reach), time.perf_counter()
            trial, checkpoints = self._advance(first, stops, now, trial)
            self._check(trial, stops[-1])
            rate = (stops[-1] - now) / (time.perf_counter() - started)
            self._reach = math.ceil(rate * STRETCH)
            now, end = stops[-1], int(np.searchsorted(self._steps, stops[-1], "right"))
            for whole, part in zip(
                *map(jax.tree.leaves, (self.checkpoints, checkpoints)), strict=True
            ):
                whole[own, done:end] = np.moveaxis(
                    np.asarray(part)[: end - done, ..., :count], -1, 0
                )
            done, self._pulled[first] = end, count * int(now)
        for whole, part in zip(*map(jax.tree.leaves, (self.trials, trial)), strict=True):
            whole[own] = np.moveaxis(np.asarray(part)[..., :count], -1, 0)

    def _check(self, trial: Trial, now: int) -> None:
        spec = self._setting.arms.spec
        if (np.asarray(trial.pulls).sum(0) != now).any():
            raise ValueError(f"The policy chose an arm outside 0 to {spec.num_arms - 1}.")
        if (arm := np.asarray(trial.fault).max()) >= 0:
            raise ValueError(f"Arm {arm} gave a bad reward: {spec.rule}.")
