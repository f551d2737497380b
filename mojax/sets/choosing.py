"""From a set of payoffs to one decision, with a bound on its loss. Host, float64."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mojax.objectives import check_weights
from mojax.sets.decisions import Decision, InfeasibleError, Mixture, NoSolutionError, best_mixture
from mojax.sets.frame import EPS
from mojax.sets.lookups import Lookups


@dataclass(frozen=True, eq=False, repr=False)
class Choosing(Lookups):
    def upper(self, weight: Any) -> Any:
        """Bounds the value of any joint action, in the set or not, at weights [..., objective]."""
        weights = check_weights(weight, len(self.objectives.names))
        flat = weights.reshape(-1, weights.shape[-1])
        return np.where(flat.any(1), self._upper(flat), 0).reshape(weights.shape[:-1])[()]

    def _upper(self, weights: np.ndarray) -> np.ndarray:
        is_known = self.region.contains(weights) & (self.epsilon < np.inf)
        slack = weights.sum(1) * np.where(is_known, self.epsilon, 0)
        return np.where(is_known, self._rounded_up(weights) + slack, np.inf)

    def _rounded_up(self, weights: np.ndarray) -> np.ndarray:
        """Returns the best values in the set, with an allowance for their own rounding."""
        best = self._signed[self.best_index(weights)]
        sizes = np.abs(best) + np.abs(self._signed.max(0))
        return (weights * (best + 2 * weights.shape[1] * EPS * sizes)).sum(1)

    def choose(self, weight: Any = None, *, importance: Any = None, limits: Any = None) -> Decision:
        """Returns the best vector of the set that keeps within `limits`.

        Args:
            weight: a price for each objective, {objective: price}, or the name of the only
                objective that counts.
            importance: in place of a weight, which is then `importance / scale`. With neither, all
                objectives are equally important, or in a region, as they are at its middle.
            limits: {objective: the worst payoff allowed}. That is the most for a minimised
                objective, and the least for a maximised one.

        Raises:
            InfeasibleError: no joint action keeps within the limits.
            NoSolutionError: none in this set does, but another may.
        """
        prices, floors = self._prices(weight, importance), self._floors(limits)
        allowed = np.flatnonzero(self._reach(floors))
        if not len(allowed):
            raise self._unreachable(floors, "`pareto_front` finds it, and `mix` may do without.")
        values = self.centred[allowed] @ prices
        # A weight with zeros leaves ties, some of them dominated.
        tied = allowed[values == values.max()]
        index = int(tied[(self.centred[tied] / self.scale).sum(1).argmax()])
        loss = self._upper_within(prices, floors) - prices @ self._signed[index]
        return self._decide(index, max(loss, 0.0))

    def mix(self, weight: Any = None, *, importance: Any = None, limits: Any = None) -> Mixture:
        """As `choose`, for a random choice of joint action whose mean keeps within `limits`."""
        prices, floors = self._prices(weight, importance), self._floors(limits)
        shares, duals = best_mixture(self._signed, prices, floors)
        if shares is None:
            raise self._unreachable(floors, "Lower the set's `epsilon` to decide.", mixed=True)
        used = np.flatnonzero(shares > 0)
        indices = used[np.argsort(-shares[used], kind="stable")].tolist()
        mean = shares[indices] @ self.payoffs[indices]
        loss = self._lagrangian(prices, floors, duals) - prices @ (mean * self.objectives.signs)
        actions = [self._describe(index) for index in indices]
        return Mixture(
            shares[indices].tolist(), indices, actions, self._by_name(mean), max(float(loss), 0.0)
        )

    def decision(self, index: int) -> Decision:
        """Returns a vector by its index. Its `loss` is the worst over all the set's weights."""
        index = range(len(self))[index]
        rays = self.region.pieces.reshape(-1, len(self.objectives.names))
        return self._decide(index, (self.upper(rays) - rays @ self._signed[index]).max())

    def _decide(self, index: int, loss: float) -> Decision:
        return Decision(
            index, self._describe(index), self._by_name(self.payoffs[index]), float(loss)
        )

    def _describe(self, index: int) -> Any:
        solution = self.solutions[index]
        return solution if self.labels is None else self.labels.name(solution)

    def _by_name(self, payoff: np.ndarray) -> dict[str, float]:
        return dict(zip(self.objectives.names, payoff.tolist(), strict=True))

    def _prices(self, weight: Any, importance: Any) -> np.ndarray:
        self._check_filled()
        if weight is not None and importance is not None:
            raise ValueError("Give a `weight` or an `importance`, not both.")
        given = importance if weight is None else weight
        if given is None:
            rays = np.unique(self.region.pieces.reshape(-1, len(self.scale)), axis=0)
            return (rays / (rays @ self.scale)[:, None]).mean(0)
        prices = self.objectives.vector({given: 1} if isinstance(given, str) else given, 0.0)
        if not check_weights(prices, len(prices)).any():
            raise ValueError("Some objective must have a positive weight.")
        return prices / self.scale if weight is None else prices

    def _floors(self, limits: Any) -> np.ndarray:
        signs = self.objectives.signs
        floors = signs * self.objectives.vector({} if limits is None else limits, -np.inf * signs)
        if not (floors < np.inf).all():
            raise ValueError(f"A limit must be a finite number; got {limits!r}.")
        return floors

    def _reach(self, floors: np.ndarray) -> np.ndarray:
        """Marks the vectors that reach the floors, as 0.1 + 0.2 keeps within 0.3."""
        return (self._signed + 4 * EPS * np.abs(self._signed) >= floors).all(1)

    def _upper_within(self, weight: np.ndarray, floors: np.ndarray) -> float:
        """Bounds the value of every joint action that reaches the floors."""
        if (floors == -np.inf).all():
            return float(self.upper(weight))
        shares, duals = best_mixture(self._signed, weight, floors)
        return self._lagrangian(weight, floors, duals * (shares is not None))

    def _lagrangian(self, weight: np.ndarray, floors: np.ndarray, duals: np.ndarray) -> float:
        """Any prices on the floors give a bound, so it does not rest on the program's precision."""
        paid = duals * np.where(duals > 0, floors, 0)
        priced = self.upper(weight + duals) - paid.sum() + 8 * len(paid) * EPS * np.abs(paid).sum()
        return float(min(priced, self.upper(weight)))

    def _rules_out(self, floors: np.ndarray, *, mixed: bool) -> bool:
        shares, duals = best_mixture(self._signed, np.zeros(len(floors)), floors)
        return shares is None and self._lagrangian(0 * duals, floors, duals) < 0

    def _unreachable(self, floors: np.ndarray, advice: str, *, mixed: bool = False) -> ValueError:
        ends = zip(
            *self.objectives, self._signed.max(0) * self.objectives.signs, floors, strict=True
        )
        reach = ", ".join(
            f"the {'least' if less else 'most'} {name} is {best:.10g}"
            for name, less, best, floor in ends
            if floor > -np.inf
        )
        if self._rules_out(floors, mixed=mixed):
            noun = "mixture" if mixed else "joint action"
            return InfeasibleError(
                f"No {noun} keeps within the limits: none exists. Alone, {reach}."
            )
        return NoSolutionError(
            f"Nothing in this set keeps within the limits, though another joint action may. "
            f"{advice} Alone, {reach}."
        )
