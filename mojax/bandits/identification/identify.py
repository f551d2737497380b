"""`identify`: many trials of one identification rule, and their result."""

from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from mojax.archive import Saveable, saved
from mojax.arrays import is_traced, namespace
from mojax.bandits import checks, metrics
from mojax.bandits.arms import Arms
from mojax.bandits.driver.hoist import IDENTIFYING, Verdict
from mojax.bandits.driver.launch import MAX_TRIALS, Job, launch
from mojax.bandits.driver.until_done import NEVER, UntilDone, to_the_end
from mojax.bandits.environment import blurs
from mojax.bandits.identification.rule import Rule
from mojax.display import Columns, Exported, Lines, Summarised, counted
from mojax.objectives import Objectives
from mojax.pareto import against_all, comparable, lead
from mojax.pytree import frozen, static


@saved
@frozen
class Identified(Summarised, Exported, Saveable):
    """Many trials of one rule. A `vmap` adds its axes in front of every field."""

    pareto_set: Any  # [trial, arm]
    stopped: Any  # [trial]: false if it hit a cap on the samples, or is not valid
    pulls: Any  # [trial, arm]
    state: Any  # the rule's last, with leaves [trial, ...]
    valid: Any  # [trial], as in `Runs`
    means: Any  # [arm, objective], in the user's units
    tolerance: Any  # [objective]: the rule's
    objectives: Objectives = static()

    @property
    def num_samples(self) -> Any:
        """[trial]"""
        return self.pulls.sum(-1)

    def correct(self) -> Any:
        """Marks the trials whose set has all optimal arms, and others only within the tolerance."""
        xp = namespace(self)
        if np.ndim(self.means) > 2:
            each = (jax.tree.map(lambda leaf, k=k: leaf[k], self) for k in range(len(self.means)))
            return xp.stack([found.correct() for found in each])
        means = xp.asarray(self.means) * self.objectives.signs

        def beats_raised(rivals: Any, own: Any) -> Any:
            raised = [a + b for a, b in zip(own, self.tolerance, strict=True)]
            return lead(rivals, comparable(xp.stack(raised)), strict=False)

        needed = metrics.pareto_set(means)
        allowed = against_all(beats_raised, comparable(means)) <= 0
        return xp.where(self.pareto_set, allowed, ~needed).all(-1) & self.valid

    def summary(self) -> dict[str, metrics.Estimate]:
        """Returns means and standard errors over the trials.

        `error` counts all wrong sets. `stopped_wrong` counts those of trials that stopped, which
        is what a confidence bounds.
        """
        wrong = ~self.correct()
        values = {
            "error": wrong,
            "stopped_wrong": wrong & self.stopped,
            "capped": ~self.stopped,
            "num_samples": self.num_samples,
        }
        return {name: metrics.estimate(value, axis=-1) for name, value in values.items()}

    def _summary(self) -> tuple[str, Lines]:
        if np.ndim(self.pulls) != 2:
            return f"Identified(pulls of shape {np.shape(self.pulls)})", []
        lines = [(name, str(estimate)) for name, estimate in self.summary().items()]
        return (
            f"{counted(len(self.pulls), 'trial')} of identification (mean ± standard error)",
            lines,
        )

    def _columns(self) -> Columns:
        checks.one_run(self.pulls, 2)
        columns = {
            "num_samples": self.num_samples,
            "stopped": self.stopped,
            "correct": self.correct(),
        }
        columns |= {f"arm_{arm}": marks for arm, marks in enumerate(self.pareto_set.T)}
        return [(name, np.asarray(column).tolist()) for name, column in columns.items()]


def identify(
    key: jax.Array,
    rule: Rule,
    arms: Arms,
    num_trials: int = 1,
    *,
    mesh: Mesh | None = None,
    progress: bool | None = None,
) -> Identified:
    """Runs independent trials of `rule`, each until it is done.

    As with `simulate`, a trial depends only on `key` and its index, and the call works under `jit`
    and `vmap`.
    """
    if not isinstance(arms, Arms):
        raise TypeError(
            f"`arms` must be arms, such as Bernoulli(means); got {type(arms).__name__}."
        )
    num_trials = checks.count("num_trials", num_trials, MAX_TRIALS)
    getattr(rule, "check_size", lambda _: None)(arms.spec.num_arms)
    job = Job(IDENTIFYING, np.array([NEVER]), to_the_end, UntilDone)
    trials, (_, verdict) = launch(
        job, key, rule, arms, num_trials, record=Verdict(), mesh=mesh, progress=progress
    )
    found, stopped = (leaf[:, 0] for leaf in verdict)
    is_single = is_traced(trials) and not is_traced(arms) and not jax.enable_x64.value
    if is_single and blurs(np.abs(arms.means).max(0) / 100, np.asarray(arms.spec.unit)):
        raise ValueError(
            "In float32 these means would drown their noise. Subtract a constant from them, "
            "or trace under jax.enable_x64()."
        )
    valid, tolerance = trials.fault < 0, getattr(rule, "tolerance", None)
    tolerance = np.zeros(arms.spec.num_objectives) + (0 if tolerance is None else tolerance)
    return Identified(
        found,
        stopped & valid,
        trials.tally,
        trials.state,
        valid,
        arms.means,
        tolerance,
        arms.objectives,
    )
