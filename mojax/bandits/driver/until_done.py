"""Runs trials until their rule is done. A lane whose trial ends takes the next one."""

import functools
import itertools
import math
import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from mojax.bandits.driver.chunks import STRETCH, Chunks
from mojax.bandits.driver.trials import Checkpoint, Setting, Trial, look, start, step
from mojax.compiling import native, tuned_jit
from mojax.vectorise.interpret import Vectorised
from mojax.vectorise.rules import reduce_axis, where, with_lanes

NEVER = 2**31 - 1
MIN_STRETCH = 64  # steps


def _is_done(setting: Setting, trial: Trial) -> jax.Array:
    return setting.policy.done(trial.state) | (trial.fault >= 0)


def _step(setting: Setting, timed: tuple[jax.Array, Trial]) -> tuple[jax.Array, Trial]:
    return timed[0] + 1, step(setting, *timed)


def _advance(setting: Setting, limit: Any, resume: Any = None) -> tuple[Any, jax.Array]:
    """Traced. Takes up to `limit` steps. Returns the lanes' times and trials, and which are done.

    `resume` marks the lanes that start afresh, and has the others' times and trials.
    """
    num_lanes = setting.seed.shape[-1]
    timed = jnp.zeros(1, jnp.int32), Vectorised(start, setting)(setting)
    widen = functools.partial(jax.tree.map, lambda leaf: with_lanes(leaf, num_lanes))
    timed = widen(timed)
    if resume:
        timed = jax.tree.map(functools.partial(where, resume[0]), timed, resume[1])
    stepper, is_done = Vectorised(_step, setting, timed), Vectorised(_is_done, setting, timed[1])

    def any_lane(marks: jax.Array) -> jax.Array:
        return reduce_axis(lax.bitwise_or, with_lanes(marks, num_lanes), 0)

    def until_one_ends(setting: Setting, is_live: jax.Array, limit: Any, carry: Any) -> Any:
        return lax.while_loop(
            lambda x: (x[0] < limit) & ~any_lane(is_live & is_done(setting, x[1][1])),
            lambda x: (x[0] + 1, widen(stepper(setting, x[1]))),
            carry,
        )

    # A lane that is done runs on, and a copy keeps its end. Holding it still would slow each step.
    def latch(carry: Any) -> Any:
        running, kept, is_live = carry
        inputs = setting, is_live, limit
        is_native = stepper.is_native and is_done.is_native
        running = (
            native(until_one_ends, *inputs, carry=running)
            if is_native
            else until_one_ends(*inputs, running)
        )
        kept = jax.tree.map(functools.partial(where, is_live), running[1], kept)
        return running, kept, is_live & ~is_done(setting, running[1][1])

    first = (jnp.int32(0), timed), timed, jnp.ones(num_lanes, bool)
    _, kept, is_live = lax.while_loop(lambda x: (x[0][0] < limit) & x[2].any(), latch, first)
    return kept, ~is_live


def _look(setting: Setting, trial: Trial) -> Checkpoint:
    found = Vectorised(look, setting, trial)(setting, trial)
    return jax.tree.map(lambda leaf: with_lanes(leaf, setting.seed.shape[-1])[None], found)


def to_the_end(setting: Setting, steps: jax.Array) -> tuple[Trial, Checkpoint]:
    """Traced. All lanes wait for the last."""
    (_, trial), _ = _advance(setting, steps[0])
    return trial, _look(setting, trial)


_advance_tuned, _look_tuned = tuned_jit(_advance), tuned_jit(_look)


class UntilDone(Chunks):
    """Each thread keeps its lanes full from one queue of trials. Host."""

    unit = "trials"

    def _prepare(self) -> tuple[int, range]:
        self._queue, self._finished = itertools.count(), [0] * len(self._devices)
        setting, blank = self._on_device(0, np.zeros(self._lanes, int))
        with jax.enable_x64(self._x64):
            idle = np.zeros(self._lanes, np.int32), blank
            _look_tuned(setting, _advance_tuned(setting, np.int32(0), (idle[0] == 0, idle))[0][1])
        return self._count, range(min(len(self._devices), -(-self._count // self._lanes)))

    def _progress(self) -> int:
        return sum(self._finished)

    def _work(self, thread: int) -> None:
        held, is_free = np.zeros(self._lanes, int), np.ones(self._lanes, bool)
        timed, reach, total = None, MIN_STRETCH, 0
        while not self._stopped.is_set():
            held[is_free] = list(itertools.islice(self._queue, int(is_free.sum())))
            is_real = held < self._count
            if not is_real.any():
                return
            # A spare lane stays done. At first there are none that are, so it copies a real one.
            seeds = np.where(is_real, held, held.min())
            setting, blank = self._on_device(thread, seeds)
            is_fresh, started = is_free & is_real if timed else is_free, time.perf_counter()
            with jax.enable_x64(self._x64):
                resume = is_fresh, timed or (np.zeros(self._lanes, np.int32), blank)
                timed, is_done = _advance_tuned(setting, np.int32(reach), resume)
                is_free, seconds = np.asarray(is_done) & is_real, time.perf_counter() - started
                times, trial = np.asarray(timed[0]), timed[1]
                self._setting.arms.check(
                    np.asarray(trial.tally)[..., is_real],
                    np.asarray(trial.fault)[is_real],
                    times[is_real],
                )
                if times.max() > NEVER // 2:
                    raise ValueError(f"The rule is not done after {NEVER // 2:,} samples.")
                if is_free.any():
                    self._keep(held[is_free], is_free, trial, _look_tuned(setting, trial))
            self._finished[thread] += int(is_free.sum())
            total += int(times[is_free].sum())
            # A lane idles for half a stretch on average, and each stretch costs a call.
            typical = total / self._finished[thread] if self._finished[thread] else times.max() * 16
            reach = math.ceil(
                min(max(typical / 16, MIN_STRETCH), 4 * reach, reach * STRETCH / seconds)
            )

    def _keep(self, trials: np.ndarray, lanes: np.ndarray, *found: Any) -> None:
        pairs = zip(*map(jax.tree.leaves, ((self.trials, self.checkpoints), found)), strict=True)
        for whole, part in pairs:
            whole[trials] = np.moveaxis(np.asarray(part)[..., lanes], -1, 0)
