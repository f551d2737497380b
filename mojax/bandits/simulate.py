"""`simulate`: many trials of one policy. On the host, or under the user's own trace."""

from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from mojax.bandits import checks
from mojax.bandits.arms import Arms
from mojax.bandits.driver.chunks import ToHorizon
from mojax.bandits.driver.hoist import PLAYING, Record
from mojax.bandits.driver.launch import MAX_STEPS, MAX_TRIALS, Job, launch
from mojax.bandits.driver.trials import advance
from mojax.bandits.policy import Policy
from mojax.bandits.runs import Runs
from mojax.bandits.teams.noisy import NoisyGraph
from mojax.bandits.teams.runs import GraphRuns

MAX_CHECKPOINTS = 2**24


def simulate(
    key: jax.Array,
    policy: Policy,
    arms: Arms | NoisyGraph,
    num_steps: int,
    num_trials: int = 1,
    num_checkpoints: int = 100,
    *,
    mesh: Mesh | None = None,
    spacing: str = "linear",
    record: Record = None,
    progress: bool | None = None,
) -> Any:
    """Runs independent trials of `policy`. A trial depends only on `key` and its own index.

    It works under `jit`, and under `vmap` over keys, arms and the policy's parameters.

    Args:
        key: a JAX random key.
        policy: anything with `init`, `select` and `update`; see `Policy`.
        arms: where the rewards come from. Arms give `Runs`, and a `NoisyGraph` gives `GraphRuns`.
        num_steps: pulls in each trial.
        num_trials: how many trials.
        num_checkpoints: at how many steps to record, or at all if there are fewer.
        mesh: its devices share the trials. With several processes, each makes the same call and
            gets all results.
        spacing: of the checkpoints, "linear" or "log". The last is always `num_steps`.
        record: a JAX function of the policy's state, to keep at each checkpoint.
        progress: whether to show a bar. By default, on long runs in a terminal or a notebook.
    """
    if not isinstance(arms, Arms | NoisyGraph):
        raise TypeError(
            f"`arms` must be arms, such as Bernoulli(means); got {type(arms).__name__}."
        )
    num_steps = checks.count("num_steps", num_steps, MAX_STEPS)
    num_trials = checks.count("num_trials", num_trials, MAX_TRIALS)
    num_checkpoints = checks.count("num_checkpoints", num_checkpoints, MAX_CHECKPOINTS)
    steps = _checkpoints(num_steps, min(num_checkpoints, num_steps), spacing)
    job = Job(PLAYING, steps, advance, ToHorizon)
    trials, (tallies, records) = launch(
        job, key, policy, arms, num_trials, record=record, mesh=mesh, progress=progress
    )
    if isinstance(arms, NoisyGraph):
        return GraphRuns(tallies.sum(-1), steps, records, trials.state, trials.fault < 0)
    valid = (trials.fault < 0) & (trials.tally.sum(1) == num_steps)
    return Runs(tallies, steps, records, trials.state, valid, arms.means, arms.objectives)


def _checkpoints(num_steps: int, count: int, spacing: str) -> np.ndarray:
    """Returns `count` increasing steps that end at `num_steps`."""
    checks.one_of("spacing", spacing, "linear", "log")
    ranks = np.arange(1, count + 1)
    if spacing == "linear" or count == 1:
        return ranks * num_steps // count
    # Early steps would round to the same whole number, so those are taken one by one.
    ideal = np.rint(np.geomspace(1, num_steps, count)).astype(int)
    return np.maximum.accumulate(np.minimum(ideal - ranks, num_steps - count)) + ranks
