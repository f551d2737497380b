"""Runs a batch of trials, one in each lane, through a list of steps. Traced."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from mojax.arrays import Array
from mojax.bandits.driver.hoist import Verdict
from mojax.bandits.environment import Environment
from mojax.compiling import native
from mojax.vectorise.interpret import Vectorised
from mojax.vectorise.keys import as_key
from mojax.vectorise.rules import with_lanes


class Setting(NamedTuple):
    """What stays the same throughout a trial."""

    policy: Any
    arms: Environment
    record: Any  # a function of the state, a `Verdict`, or None
    seed: Array  # [2]: the trial's own


class Trial(NamedTuple):
    state: Any  # the policy's
    tally: jax.Array  # the environment's
    fault: jax.Array  # the last one, or -1


class Checkpoint(NamedTuple):
    tally: jax.Array
    record: Any


def start(setting: Setting) -> Trial:
    return Trial(setting.policy.init(setting.arms.spec), *setting.arms.begin())


def look(setting: Setting, trial: Trial) -> Checkpoint:
    policy, _, record, _ = setting
    if isinstance(record, Verdict):
        stopped = getattr(policy, "stopped", None) or policy.done
        return Checkpoint(trial.tally, (policy.recommend(trial.state), stopped(trial.state)))
    return Checkpoint(trial.tally, record(trial.state) if record else None)


def step(setting: Setting, time: jax.Array, trial: Trial) -> Trial:
    policy, arms, _, seed = setting
    # Threefry keys need only differ, so they are counted rather than derived by hashing.
    to_select, to_sample = (
        as_key(jnp.stack([seed[0], seed[1] + 2 * time.astype(jnp.uint32) + use])) for use in (0, 1)
    )
    choice, state = policy.select(to_select, trial.state)
    reward, tally, fault = arms.play(to_sample, choice, trial.tally)
    state = policy.update(state, choice, reward)
    return Trial(
        jax.tree.map(lambda new, old: jnp.asarray(new, old.dtype), state, trial.state),
        tally,
        jnp.where(fault < 0, trial.fault, fault),
    )


def advance(
    setting: Setting,
    stops: jax.Array,
    resume: tuple[jax.Array, Trial] | None = None,
) -> tuple[Trial, Checkpoint]:
    """Returns the trials at the last of `stops`, and a checkpoint [stop, ...] for each.

    Every leaf ends in an axis of lanes. `resume` is a step and the trials at it, which are ignored
    at step 0.
    """
    num_lanes, now = setting.seed.shape[-1], jnp.zeros((), jnp.int32)
    trial = Vectorised(start, setting)(setting)
    stepper = Vectorised(step, setting, now[None], trial)
    # Leaves that are the same in every trial, such as the time, keep a single lane.
    settle = stepper.carrier((setting, now[None]), trial)
    trial = settle(trial)
    if resume:
        now, later = resume
        trial = jax.tree.map(
            lambda a, b: lax.select(now == 0, a, b[..., : a.shape[-1]]), trial, later
        )

    def run(setting: Setting, now: jax.Array, stop: jax.Array, trial: Trial) -> Trial:
        return lax.fori_loop(now, stop, lambda t, x: settle(stepper(setting, t[None], x)), trial)

    def run_to(carry: tuple[jax.Array, Trial], stop: jax.Array) -> tuple[Any, Checkpoint]:
        now, trial = carry
        arguments = setting, now, stop
        trial = (
            native(run, *arguments, carry=trial) if stepper.is_native else run(*arguments, trial)
        )
        return (stop, trial), Vectorised(look, setting, trial)(setting, trial)

    (_, trial), checkpoints = lax.scan(run_to, (now, trial), stops)
    return jax.tree.map(lambda leaf: with_lanes(leaf, num_lanes), (trial, checkpoints))
