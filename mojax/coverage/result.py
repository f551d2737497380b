"""What linear support returns. Host."""

import enum
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mojax.arrays import is_traced
from mojax.coverage.search import Search
from mojax.graphs.structure import Labels
from mojax.objectives import Objectives
from mojax.pytree import STATIC, register
from mojax.sets.payoff_set import PayoffSet
from mojax.solvers.solver import Solver


class Status(enum.StrEnum):
    CONVERGED = "converged"
    SOLVER_LIMIT = "solver_limit"
    TIME_LIMIT = "time_limit"
    MAX_SOLVES = "max_solves"
    INTERRUPTED = "interrupted"


@dataclass(frozen=True, eq=False, repr=False)
class Coverage(PayoffSet):
    """A minimal set of payoffs, with a bound on the loss from choosing among only these."""

    solutions: Any  # for each vector, what the oracle gave with it
    epsilon: float  # bounds the loss at every weight that sums to 1, rounding included
    relative_epsilon: float  # the least `rtol` that is met; 0 where only rounding is left
    scaled_epsilon: float  # the loss with each objective scaled by its range; likewise 0
    estimated_epsilon: float  # a guess with a heuristic oracle, else `epsilon`
    status: Status = field(metadata=STATIC)
    message: str = field(metadata=STATIC)  # why the run stopped, and what to try next
    num_solves: int

    def best_solution(self, weight: ArrayLike) -> Any:
        """Returns the solution of the best vector at one weight."""
        return self.solutions[self.best_index(weight)]

    def _lines(self) -> list[tuple[str, str]]:
        losses = [f"{self.epsilon:.3g}"]
        if self.epsilon < np.inf:
            losses.append(f"relative {100 * self.relative_epsilon:.3g}%")
            if self.scaled_epsilon < np.inf:
                losses.append(f"{100 * self.scaled_epsilon:.3g}% of the objectives' ranges")
        elif self.estimated_epsilon < np.inf:
            losses.append(f"estimate {self.estimated_epsilon:.3g}, which is no bound")
        lines = [("status", f"{self.status}. {self.message}"), ("epsilon", "; ".join(losses))]
        for name, minimized, column in zip(*self.objectives, self.payoffs.T, strict=True):
            span = f"{column.min():.6g} to {column.max():.6g}" if len(self) else "unknown"
            lines.append((name, span + ", minimised" * minimized))
        return lines

    def __repr__(self) -> str:
        if is_traced(self.payoffs):
            return f"Convex coverage set: {_count(len(self), 'traced vector')}"
        lines = self._lines()
        width = max(len(name) for name, _ in lines)
        vectors, solves = _count(len(self), "vector"), _count(self.num_solves, "solve")
        title = f"Convex coverage set: {vectors} from {solves}"
        return "\n".join([title, *(f"  {name:{width}}  {text}" for name, text in lines)])


class History(NamedTuple):
    """One entry for each solve, in the order of the rounds."""

    weight: np.ndarray  # [solve, objective]
    lower: np.ndarray  # the best value known there once it ended; -inf if none
    upper: np.ndarray
    steps: np.ndarray  # of the solver
    reuse_distance: np.ndarray  # to the nearest weight whose messages it started from, or NaN
    round: np.ndarray
    seconds: np.ndarray  # from the start of the run to the end of its round


@register
@dataclass(frozen=True, eq=False, repr=False)
class CoverageSet(Coverage):
    """The convex coverage set of a graph. A pytree, whose lookups work under `jit`."""

    solver: Solver = field(metadata=STATIC)
    history: History
    labels: Labels = field(metadata=STATIC)
    seconds: float

    @property
    def actions(self) -> np.ndarray:
        """[vector, agent]"""
        return self.solutions

    def best_action(self, weight: ArrayLike) -> np.ndarray:
        """Returns the best joint action [..., agent] at each weight [..., objective]."""
        return self._take(self.actions, weight)

    def named(self, action: np.ndarray) -> dict[Hashable, Hashable]:
        """Returns one joint action as {agent: action}, in the graph's names."""
        return self.labels.name(action)

    def _lines(self) -> list[tuple[str, str]]:
        return [("solver", f"{self.solver!r}, {self.seconds:.2f} s"), *super()._lines()]


def summarise(search: Search, objectives: Objectives, stopped: Status) -> dict[str, Any]:
    """Returns the fields of a `Coverage` that the search knows.

    `stopped` is the status if there are still corners worth solving.
    """
    certificate, envelope, vectors = search.certificate(), search.envelope(), search.minimal()
    status = stopped
    if envelope is not None and envelope.closed.all():
        status = Status.CONVERGED
    elif envelope is not None and not len(envelope.worthwhile()[0]):
        status = Status.SOLVER_LIMIT
    order = np.lexsort(-vectors.payoffs.T[::-1])
    return {
        "payoffs": vectors.payoffs[order] * objectives.signs + 0.0,
        "objectives": objectives,
        "solutions": [vectors.solutions[index] for index in order.tolist()],
        "estimated_epsilon": certificate.epsilon,
        "status": status,
        **certificate._asdict(),
    }


def converged_message(relative_epsilon: float) -> str:
    if relative_epsilon == 0:
        return "The set is exact, up to rounding."
    return "The tolerance is met at every weight. Lower `atol` and `rtol` for a finer set."


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
