"""The set of payoffs behind every result: its measures, and the smaller sets within it. Host."""

import dataclasses
import functools
import operator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mojax.archive import Saveable, saved
from mojax.checks import check_counts
from mojax.display import Columns, Exported, Lines, Summarised, counted
from mojax.pytree import register
from mojax.sets import cells
from mojax.sets.choosing import Choosing
from mojax.sets.constraints import constraint_rows
from mojax.sets.frame import EPS
from mojax.sets.hull import Corners
from mojax.sets.lookups import best_rows
from mojax.sets.region import Region
from mojax.sets.subsets import best_subset

NUM_SAMPLES = 512  # of the weights, to choose a question


@saved
@register
@dataclass(frozen=True, eq=False, repr=False)
class PayoffSet(Choosing, Summarised, Exported, Saveable):
    """Payoffs with their solutions, and a bound on the loss from choosing among only these.

    A `scale` says how much of each objective counts the same. By default it is the ranges.
    """

    title: ClassVar[str] = "Set of payoffs"

    def regions(self, scale: Any = None) -> cells.Regions:
        """Returns the weights at which each vector is best, and their share of all weights."""
        return cells.measure(self._corners, len(self), self.region, self.scale_from(scale))

    def sample_weights(self, count: int, seed: int = 0, scale: Any = None) -> np.ndarray:
        """Returns weights [count, objective] whose `weight * scale` is uniform and sums to 1."""
        units = self.scale_from(scale)
        return cells.sample(self.region, units, count, np.random.default_rng(seed)) / units

    def expected_utility(self, scale: Any = None) -> float:
        """Returns the exact mean of `value` over the weights that `sample_weights` draws."""
        regions, units = self.regions(scale), self.scale_from(scale)
        values = np.nan_to_num(regions.centres) * self._signed / units
        return float(regions.shares @ values.sum(1))

    def max_utility_loss(self, reference: Any, scale: Any = None) -> float:
        """Returns the most by which the set `reference` beats this one at any weight.

        The weights have `weight · scale = 1`. The default scale is that of the reference.
        """
        if not isinstance(reference, PayoffSet):
            raise TypeError("`reference` must be a set. `payoff_set` makes one from an array.")
        reference._check_filled()
        own, other = self.objectives, reference.objectives
        is_shuffled = any(
            name in own.names and own.index(name) != k for k, name in enumerate(other.names)
        )
        if other.minimized != own.minimized or is_shuffled:
            raise ValueError(f"The objectives differ: {self.objectives}; {reference.objectives}.")
        weights, rivals = self._corners.weights, reference._signed - self._signed.max(0)
        losses = best_rows(weights, rivals)[1] - best_rows(weights, self.centred)[1]
        return max(float((losses / (weights @ reference.scale_from(scale))).max()), 0.0)

    def hypervolume(self, reference: Any) -> float:
        """Returns the volume that the set dominates, and that dominates the payoff `reference`."""
        import moocore

        corner = self.objectives.vector(reference, np.nan) * self.objectives.signs
        if not np.isfinite(corner).all():
            raise ValueError(
                f"`reference` needs a finite payoff in each objective; got {reference!r}."
            )
        better = self._signed[(self._signed > corner).all(1)]
        if not len(better) or len(corner) == 1:
            return float((better - corner).max(initial=0))
        return float(moocore.hypervolume(-better, ref=-corner))

    def restrict(self, where: Any, *, scale: Any = 1.0) -> "PayoffSet":
        """Returns the vectors that are best at some weight that meets the constraints.

        Args:
            where: a constraint, such as "safety >= 2 * cost", or a list of them. A number alone
                is a share of the sum. A row `a`, or {objective: coefficient}, means `a · w >= 0`.
            scale: the constraints are on `weight * scale`. Pass the set's own for importances.
        """
        return self._within(constraint_rows(where, self.objectives) * self.scale_from(scale), [])

    def prefer(self, better: int, worse: int) -> "PayoffSet":
        """Returns what remains if vector `better` is liked at least as much as `worse`."""
        better, worse = (range(len(self))[operator.index(index)] for index in (better, worse))
        if better == worse:
            raise ValueError(f"Expected two different vectors; got {better} twice.")
        first, second = self._even[better], self._even[worse]
        is_rounding = np.abs(first - second) <= 4 * EPS * np.abs(first)
        return self._within(np.where(is_rounding, 0, first - second)[None], [worse])

    def _within(self, rows: np.ndarray, beaten: list[int]) -> "PayoffSet":
        self._check_filled()
        region = Region.where(np.vstack([self.region.rows, rows]))
        pool = np.delete(np.arange(len(self)), beaten)
        return self._keep(
            pool[np.unique(cells.corners_in(self._even[pool], region).members)], region
        )

    def next_pair(self, scale: Any = None) -> tuple[int, int] | None:
        """Returns two vectors to compare, so that either answer rules out about half the weights.

        Returns None when one vector is best at all of them.
        """
        needed, units = np.unique(self._corners.members), self.scale_from(scale)
        if len(needed) < 2:
            return None
        importances = self.sample_weights(NUM_SAMPLES, scale=units) * units
        first, second = cells.telling_pair(self.centred[needed] / units, importances)
        return int(needed[first]), int(needed[second])

    def reduce(self, count: int, scale: Any = None) -> "PayoffSet":
        """Returns at most `count` vectors, chosen to make the worst scaled loss small.

        Its epsilons are true and include that loss. The choice is the best one where the subsets
        number up to 800,000 / `count`, and else comes from a local search.
        """
        check_counts(count=count)
        needed, weights = np.unique(self._corners.members), self._corners.weights
        units = self.scale_from(scale)
        chosen = best_subset(self.centred[needed], weights, int(count), self.region, units)
        return dataclasses.replace(self, base_scale=units)._keep(needed[chosen], self.region)

    @functools.cached_property
    def _corners(self) -> Corners:
        self._check_filled()
        return cells.corners_in(self._even, self.region)

    def _keep(self, indices: np.ndarray, region: Region) -> "PayoffSet":
        """The optimum is convex, so the loss is largest at a corner of the kept vectors."""
        signed = self._signed[indices]
        corners = cells.corners_in(self._even[indices], region)
        weights = np.repeat(corners.weights, corners.sizes, 0)
        terms = weights * signed[corners.members]
        gaps = np.repeat(self._upper_inside(corners.weights), corners.sizes) - terms.sum(1)
        gaps, sizes = np.maximum(gaps, 0), np.abs(terms).sum(1)
        # Where the set was exact and nothing is lost, only rounding is left, as before.
        lost = np.repeat(best_rows(corners.weights, self.centred)[1], corners.sizes)
        lost -= (weights * self.centred[indices][corners.members]).sum(1)
        beyond = gaps * ((lost > 16 * EPS * sizes) | bool(self.relative_epsilon))
        solutions = (
            [self.solutions[k] for k in indices] if self.labels is None else self.solutions[indices]
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            relative = np.where(beyond > 0, beyond / sizes, 0)
        return self._cut_down(
            payoffs=self.payoffs[indices],
            solutions=solutions,
            region=region,
            base_scale=self.scale,
            epsilon=float(gaps.max()),
            relative_epsilon=float(relative.max()),
            scaled_epsilon=float((beyond / (weights @ self.scale)).max()),
        )

    def _upper_inside(self, weights: np.ndarray) -> np.ndarray:
        """As `upper`, at weights that sum to 1 and that only rounding puts outside the region."""
        return np.minimum(self.upper(weights), self._rounded_up(weights) + self.epsilon)

    def _cut_down(self, **fields: Any) -> "PayoffSet":
        return PayoffSet(
            objectives=self.objectives, labels=self.labels, resolution=self.resolution, **fields
        )

    def _summary(self) -> tuple[str, Lines]:
        losses = [f"{self.epsilon:.3g}"]
        if self.epsilon < np.inf:
            losses += [f"relative {100 * self.relative_epsilon:.3g}%"] * (
                self.relative_epsilon < np.inf
            )
            if self.scaled_epsilon < np.inf:
                losses.append(f"{100 * self.scaled_epsilon:.3g}% of the objectives' ranges")
        lines = [("epsilon", "; ".join(losses))]
        if not self.region.is_whole:
            lines.append(("weights", f"within {counted(len(self.region.rows), 'constraint')}"))
        for name, minimized, column in zip(*self.objectives, self.payoffs.T, strict=True):
            span = f"{column.min():.6g} to {column.max():.6g}" if len(self) else "unknown"
            lines.append((name, span + ", minimised" * minimized))
        return f"{self.title}: {counted(len(self), 'vector')}", lines

    def _columns(self) -> Columns:
        columns: Columns = list(zip(self.objectives.names, self.payoffs.T.tolist(), strict=True))
        if self.labels is None:
            return [*columns, ("solution", self.solutions)]
        for agent, actions in enumerate(self.actions.T.tolist()):
            name = self.labels.agents[agent] if self.labels.agents else f"agent_{agent}"
            choices = self.labels.choices(agent, 2**31)
            columns.append((name, [choices[action] for action in actions]))
        return columns

    def _document(self) -> dict[str, Any]:
        document = {
            "objectives": self.objectives.names,
            "minimize": [name for name, less in zip(*self.objectives, strict=True) if less],
            **{x: getattr(self, x) for x in ("epsilon", "relative_epsilon", "scaled_epsilon")},
            "constraints": self.region.rows,
            "payoffs": self.payoffs,
        }
        if self.labels is None:
            return document | {"solutions": self.solutions}
        names = {"agents": self.labels.agents, "action_labels": self.labels.actions}
        return document | names | {"actions": self.actions}
