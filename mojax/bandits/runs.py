"""The result of `simulate`. NumPy on the host, or traced."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from mojax.archive import Saveable, saved
from mojax.arrays import namespace
from mojax.bandits import checks, metrics
from mojax.bandits.metrics import Estimate
from mojax.display import Columns, Exported, Lines, Summarised, counted
from mojax.objectives import Objectives
from mojax.pytree import frozen, static


@saved
@frozen
class Runs(Summarised, Exported, Saveable):
    """Many trials of one policy. Each metric is [trial, checkpoint].

    A `vmap` adds its axes in front of every field and metric. Traced code cannot raise, so there a
    trial with a bad reward or arm is not `valid`, and its metrics are NaN.
    """

    pulls: Any  # [trial, checkpoint, arm]
    steps: Any  # [checkpoint]
    records: Any  # what `record` returned, with leaves [trial, checkpoint, ...]
    state: Any  # the policy's last, with leaves [trial, ...]
    valid: Any  # [trial]
    means: Any  # [arm, objective], in the user's units
    objectives: Objectives = static()

    def regret(self) -> Any:
        """The Pareto regret: the sum of the gaps of all pulls."""
        return self._measure(metrics.regret)

    def scalarized_regret(self, weight: ArrayLike, reference: ArrayLike | None = None) -> Any:
        """The value lost against the best arm for one weight: Chebyshev's, given a reference."""
        weight = checks.numbers("weight", weight)
        if np.ndim(weight) != 1:
            raise ValueError(
                f"`weight` must be one weight [objective]; got shape {np.shape(weight)}."
            )
        if reference is not None:
            signs = self.objectives.signs
            reference = signs * checks.fitted(
                "reference", checks.numbers("reference", reference), signs.shape
            )
        return self._measure(metrics.scalarized_regret, weight=weight, reference=reference)

    def optimal_share(self, *, strict: bool = False) -> Any:
        """The fraction of pulls that went to optimal arms."""
        return self._measure(metrics.optimal_share, strict=strict)

    def unfairness(self, *, strict: bool = False) -> Any:
        """The variance of the optimal arms' counts."""
        return self._measure(metrics.unfairness, strict=strict)

    def entropy(self, *, strict: bool = False) -> Any:
        """The normalised entropy of the optimal arms' counts: 1 if they are equal."""
        return self._measure(metrics.entropy, strict=strict)

    def summary(
        self, weight: ArrayLike | None = None, *, strict: bool = False
    ) -> dict[str, Estimate]:
        """Returns each metric's mean and standard error [checkpoint], by name.

        The linear scalarised regret is among them if `weight` is given.
        """
        values = {"regret": self.regret()}
        if weight is not None:
            values["scalarized_regret"] = self.scalarized_regret(weight)
        for metric in (self.optimal_share, self.unfairness, self.entropy):
            values[metric.__name__] = metric(strict=strict)
        return {name: metrics.estimate(value, axis=-2) for name, value in values.items()}

    def _summary(self) -> tuple[str, Lines]:
        if np.ndim(self.pulls) != 3:
            return f"Runs(pulls of shape {np.shape(self.pulls)})", []
        last = dataclasses.replace(self, pulls=self.pulls[:, -1:]).summary()
        title = f"{counted(len(self.pulls), 'trial')} of {counted(int(self.steps[-1]), 'step')}"
        lines = [(name, str(Estimate(mean[0], error[0]))) for name, (mean, error) in last.items()]
        return f"{title} (mean ± standard error)", lines

    def curves(self, weight: ArrayLike | None = None, *, strict: bool = False) -> dict[str, Any]:
        """Returns `summary` as columns: `step`, then each metric and its `_se`."""
        curves = {"step": self.steps}
        for name, (mean, error) in self.summary(weight, strict=strict).items():
            curves |= {name: mean, f"{name}_se": error}
        return curves

    def _columns(self) -> Columns:
        checks.one_run(self.pulls, 3)
        return [(name, np.asarray(curve).tolist()) for name, curve in self.curves().items()]

    def _measure(self, metric: Callable[..., Any], **options: Any) -> Any:
        xp = namespace((self, options))

        def measure(pulls: Any, means: Any) -> Any:
            if means.ndim == 2:
                finite = xp.where(xp.isfinite(means), means, 0)  # else no trial is valid
                return metric(pulls, finite * self.objectives.signs, **options)
            if xp is np:
                return np.stack(list(map(measure, pulls, means)))
            return jax.vmap(measure)(pulls, means)

        pulls, means, valid = map(xp.asarray, (self.pulls, self.means, self.valid))
        return xp.where(valid[..., None], measure(pulls, means), np.nan)
