"""What a choice returns, and the linear program behind a choice under limits. Host."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mojax.display import Lines, Summarised, counted


class NoSolutionError(ValueError):
    """No feasible joint action was found."""

    results: list[Any]  # from `coverage_sets`: each graph's result, where it has one


class InfeasibleError(NoSolutionError):
    """It is proved that there is no feasible joint action."""


@dataclass(frozen=True, repr=False)
class Decision(Summarised):
    """One vector of a set, and what to do to get it."""

    index: int  # in the set
    action: Any  # {agent: action} by name, or the solution that an oracle gave
    payoff: dict[str, float]
    loss: (
        float  # no joint action within the limits has a value higher by more, in or out of the set
    )

    def _summary(self) -> tuple[str, Lines]:
        lines = _payoff_lines(self.payoff, self.loss)
        return f"Decision: vector {self.index}", [*lines, ("action", _spell(self.action))]


@dataclass(frozen=True, repr=False)
class Mixture(Summarised):
    """Joint actions to draw at random, or to share the time among."""

    probabilities: list[float]
    indices: list[int]
    actions: list[Any]  # as in `Decision`
    payoff: dict[str, float]  # the mean
    loss: float  # no mixture of any joint actions within the limits is better by more

    def _summary(self) -> tuple[str, Lines]:
        lines = _payoff_lines(self.payoff, self.loss)
        for share, index, action in zip(
            self.probabilities, self.indices, self.actions, strict=True
        ):
            lines.append((f"{share:.2%} vector {index}", _spell(action)))
        return f"Mixture of {counted(len(self.indices), 'vector')}", lines


def _payoff_lines(payoff: Mapping[str, float], loss: float) -> Lines:
    return [*((name, f"{x:.10g}") for name, x in payoff.items()), ("loss", f"at most {loss:.3g}")]


def _spell(action: Mapping[Hashable, Any] | Any) -> str:
    if isinstance(action, Mapping):
        return ", ".join(f"{agent}: {label}" for agent, label in action.items())
    return str(action)


class Program(NamedTuple):
    shares: np.ndarray | None  # [vector]; None if no mixture reaches the floors
    prices: np.ndarray  # [objective]: of the floors; if none does, a weight that shows it


def best_mixture(payoffs: np.ndarray, weight: np.ndarray, floors: np.ndarray) -> Program:
    """Maximises the mean value of a mixture whose mean payoff reaches `floors`, -inf for none."""
    from scipy.optimize import linprog  # which takes long to import

    bound, count = floors > -np.inf, len(payoffs)
    values, excess = (payoffs - payoffs.max(0)) @ weight, (payoffs - floors)[:, bound]
    # HiGHS's tolerances are absolute. A typical size suits them where an outlier's would not.
    units = np.array([_typical(column) for column in (values, *excess.T)])
    rows, prices = -(excess / units[1:]).T, np.zeros(len(weight))

    def solve(costs: np.ndarray, rows: np.ndarray, total: np.ndarray) -> Any:
        options = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
        return linprog(
            costs, rows, np.zeros(len(rows)), [total], [1], method="highs-ds", options=options
        )

    found = solve(-values / units[0], rows, np.ones(count))
    if found.success:
        prices[bound] = np.maximum(-found.ineqlin.marginals, 0) * units[0] / units[1:]
        return Program(np.maximum(found.x, 0) / np.maximum(found.x, 0).sum(), prices)
    is_slack = np.arange(count + 1) == count
    found = solve(1.0 * is_slack, np.column_stack([rows, -np.ones(len(rows))]), 1.0 - is_slack)
    if found.success:
        prices[bound] = np.maximum(-found.ineqlin.marginals, 0) / units[1:]
    return Program(None, prices)


def _typical(column: np.ndarray) -> float:
    sizes = np.abs(column[column != 0])
    return max(float(np.median(sizes)), 1e-12 * sizes.max()) if len(sizes) else 1.0
