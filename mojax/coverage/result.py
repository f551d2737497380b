"""What linear support returns. Host."""

import dataclasses
import enum
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

import mojax.archive as archive
from mojax.archive import saved
from mojax.coverage.search import Search
from mojax.coverage.solves import Solves
from mojax.display import Lines, counted
from mojax.pytree import STATIC, register
from mojax.sets.frame import Frame
from mojax.sets.payoff_set import PayoffSet
from mojax.sets.region import Region
from mojax.solvers.solver import Solver

CUT_DOWN = "The run's set was then cut down to this one, whose epsilon counts what that lost."


class Status(enum.StrEnum):
    CONVERGED = "converged"
    SOLVER_LIMIT = "solver_limit"
    TIME_LIMIT = "time_limit"
    MAX_SOLVES = "max_solves"
    INTERRUPTED = "interrupted"


archive.declare(Status, lambda status: {"value": status.value}, Status)


@saved
@dataclass(frozen=True, eq=False, repr=False)
class Coverage(PayoffSet):
    """A minimal set of payoffs, with a bound on the loss from choosing among only these."""

    title: ClassVar[str] = "Convex coverage set"

    estimated_epsilon: float  # a guess with a heuristic oracle, else `epsilon`
    status: Status = field(metadata=STATIC)
    message: str = field(metadata=STATIC)  # why the run stopped, and what to try next
    num_solves: int
    bounds: Solves | None  # where they are true, and cover all weights

    def _upper(self, weights: np.ndarray) -> np.ndarray:
        """Between solved weights, their bounds often say more than `epsilon` does."""
        upper, is_priced = super()._upper(weights), weights.any(1)
        is_exact = not self.relative_epsilon and self.region.is_whole
        if is_exact or self.bounds is None or not self.bounds.bounded or not is_priced.any():
            return upper
        frame = Frame.around(self._signed, np.zeros(weights.shape[1]))
        sums = weights[is_priced].sum(1)
        unit = weights[is_priced] / sums[:, None]
        mixed, rounding = self.bounds.bound(unit, self.bounds.mix(unit, frame), frame)
        rounding += self._rounded_up(unit) - self.value(unit)
        upper[is_priced] = np.minimum(upper[is_priced], sums * (mixed + rounding))
        return upper

    def _cut_down(self, **fields: Any) -> "Coverage":
        estimate = fields["epsilon"] if self.epsilon < np.inf else np.inf
        return dataclasses.replace(self, **fields, estimated_epsilon=estimate, message=CUT_DOWN)

    def _summary(self) -> tuple[str, Lines]:
        title, lines = super()._summary()
        if self.epsilon == np.inf > self.estimated_epsilon:
            lines[0] = "epsilon", f"inf; estimate {self.estimated_epsilon:.3g}, which is no bound"
        status = "status", f"{self.status}. {self.message}"
        return f"{title} from {counted(self.num_solves, 'solve')}", [status, *lines]

    def _document(self) -> dict[str, Any]:
        run = {name: getattr(self, name) for name in ("status", "message", "num_solves")}
        return run | super()._document()


@saved
class History(NamedTuple):
    """One entry for each solve, in the order of the rounds."""

    weight: np.ndarray  # [solve, objective]
    lower: np.ndarray  # the best value known there once it ended; -inf if none
    upper: np.ndarray
    steps: np.ndarray  # of the solver
    reuse_distance: np.ndarray  # to the nearest weight whose messages it started from, or NaN
    round: np.ndarray
    seconds: np.ndarray  # from the start of the run to the end of its round
    payoff: np.ndarray  # [solve, objective]: of the action that it found; NaN if not feasible
    piece: np.ndarray  # of the region of weights
    row: np.ndarray  # among that piece's solves


@saved
class Piece(NamedTuple):
    """What linear support knows of one simplex of weights."""

    payoffs: np.ndarray  # [vector, objective], in the user's units
    actions: np.ndarray  # [vector, agent]
    solves: Solves  # at shares of the simplex's rays


@saved
class Checkpoint(NamedTuple):
    """What a later run needs to go on from this one."""

    fingerprint: np.ndarray  # of the graph
    region: Region
    pieces: tuple[Piece, ...]


@register
@dataclass(frozen=True, eq=False, repr=False)
class CoverageSet(Coverage):
    """The convex coverage set of a graph. A pytree, whose lookups work under `jit`."""

    solver: Solver = field(metadata=STATIC)
    history: History
    seconds: float
    checkpoint: Checkpoint

    def _summary(self) -> tuple[str, Lines]:
        title, lines = super()._summary()
        return title, [("solver", f"{self.solver}, {self.seconds:.2f} s"), *lines]

    def _document(self) -> dict[str, Any]:
        return {"solver": str(self.solver)} | super()._document()


def _saved_fields(ccs: CoverageSet) -> dict[str, Any]:
    """A solver that holds code, such as an optimiser, is saved as its description."""
    solver = ccs.solver if archive.can_save(ccs.solver) else str(ccs.solver)
    return archive.fields_of(ccs) | {"solver": solver}


archive.declare(CoverageSet, _saved_fields, CoverageSet)


def summarise(search: Search, stopped: Status) -> dict[str, Any]:
    """Returns the status and the epsilons. `stopped` is the status if corners are worth solving."""
    certificate, envelope = search.certificate(), search.envelope()
    status = stopped
    if envelope is not None and envelope.closed.all():
        status = Status.CONVERGED
    elif envelope is not None and not len(envelope.worthwhile()[0]):
        status = Status.SOLVER_LIMIT
    return {"estimated_epsilon": certificate.epsilon, "status": status, **certificate._asdict()}


def best_first(signed: np.ndarray) -> np.ndarray:
    """Returns the order in which results list their vectors."""
    return np.lexsort(-signed.T[::-1])


def converged_message(relative_epsilon: float) -> str:
    if relative_epsilon == 0:
        return "The set is exact, up to rounding."
    return "The tolerance is met at every weight. Lower `atol` and `rtol` for a finer set."
