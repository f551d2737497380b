"""`LinearSupport`: ask for weights, tell what any oracle found there. Host."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from mojax.archive import Saveable, declare
from mojax.arrays import as_bytes
from mojax.checks import check_counts
from mojax.coverage.answers import list_solutions, normalise, per_weight, reconcile
from mojax.coverage.result import Coverage, Status, best_first, converged_message, summarise
from mojax.coverage.search import Search
from mojax.coverage.solves import Solves
from mojax.objectives import Choice, Objectives, declare_objectives
from mojax.sets.region import Region

FLOAT32_ROUNDING = 16 * float(np.finfo(np.float32).eps)


class LinearSupport(Saveable):
    """Finds the convex coverage set of any problem that can be solved one weight at a time.

    Args:
        num_objectives: from 1 to 16. Past four, set a tolerance: corners multiply steeply.
        oracle: "exact" if it returns an optimum; "bounded" if it returns an upper bound with each
            payoff; "heuristic" if it promises nothing, in which case `epsilon` is infinite.
        minimize: the names or indices of the objectives in which less is better.
        atol: the loss that may be left: one number, or one for each objective.
        rtol: the same, relative to the size of the best payoff.
        objectives: names for the objectives.

    >>> options = np.array([[0.0, 3.0], [3.0, 0.0], [2.0, 2.5], [1.0, 1.0]])
    >>> ols = LinearSupport(num_objectives=2, oracle="exact")
    >>> while len(weights := ols.ask()):
    ...     best = (weights @ options.T).argmax(1)
    ...     ols.tell(weights, options[best], solutions=best.tolist())
    >>> ols.result().solutions
    [1, 2, 0]
    """

    def __init__(
        self,
        num_objectives: int,
        oracle: Literal["exact", "bounded", "heuristic"],
        *,
        minimize: Choice = (),
        atol: ArrayLike = 0.0,
        rtol: float = 0.0,
        objectives: Sequence[str] | None = None,
    ) -> None:
        if oracle not in ("exact", "bounded", "heuristic"):
            raise ValueError(f"`oracle` must be 'exact', 'bounded' or 'heuristic'; got {oracle!r}.")
        check_counts(num_objectives=num_objectives)
        self._search = Search(num_objectives, atol, rtol)
        self._objectives = declare_objectives(num_objectives, objectives, minimize)
        self._oracle, self._size = oracle, num_objectives
        self._rows = _number_rows(self._search.solves)
        self._pending: set[int] = set()
        self._num_solves = 0

    def ask(self, max_weights: int | None = None) -> np.ndarray:
        """Returns weights [batch, objective] that sum to 1, most promising first.

        A weight is not handed out again until it is told or cancelled. With nothing handed out,
        an empty batch means that the search is over.
        """
        check_counts(optional=True, max_weights=max_weights)
        batch = self._search.propose(max_weights)
        self._rows.update(zip(as_bytes(batch.weights).tolist(), batch.rows.tolist(), strict=True))
        self._pending.update(batch.rows.tolist())
        self._set_slack(batch.rows, 0.0)
        return batch.weights

    def cancel(self, weights: ArrayLike | None = None) -> None:
        """Takes back weights that were handed out, by default all, so that `ask` may offer them."""
        rows = np.array(list(self._pending), np.int64)
        if weights is not None:
            rows = self._match_pending(normalise(weights, self._size)[0])
        self._set_slack(rows[rows >= 0], np.inf)
        self._pending.difference_update(rows.tolist())

    def tell(
        self,
        weights: ArrayLike,
        payoffs: ArrayLike,
        upper: ArrayLike | None = None,
        solutions: Any = None,
        *,
        rounding: ArrayLike = 0.0,
    ) -> None:
        """Records the oracle's answers, at any weights. After an error, nothing has changed.

        Args:
            weights: [batch, objective], or one weight. They need not sum to 1.
            payoffs: [batch, objective], in the user's units.
            upper: [batch], bounds on `weight · payoff` with minimised objectives negated.
            solutions: one object for each weight, kept with its vector.
            rounding: how far the oracle's own rounding may put a value or bound too low. Arrays
                of float32 get an allowance without this.
        """
        single = np.ndim(weights) == 1
        unit, norms = normalise(weights, self._size)
        count = len(unit)
        found = np.array(payoffs, np.float64)
        if found.shape != np.shape(weights) and (count or found.size):
            raise ValueError(
                f"Got weights of shape {np.shape(weights)} but payoffs of shape {found.shape}."
            )
        found = found.reshape(count, self._size)
        for index in np.flatnonzero(~(np.abs(found) < 1e300).all(1))[:1]:
            raise ValueError(
                f"The oracle returned {found[index]} at weight {unit[index]}; a payoff must be "
                "finite, with no NaN. Leave untold a weight that the oracle cannot solve."
            )
        kept = list_solutions(solutions, count, single)
        if upper is None and self._oracle == "bounded":
            raise ValueError("A bounded oracle must give `upper`, a bound at each weight.")
        if not count:
            return

        found *= self._objectives.signs
        values = (unit * found).sum(1)
        bounds = values if upper is None else per_weight("upper", upper, count, -np.inf) / norms
        allowance = per_weight("rounding", rounding, count, 0) / norms
        in_float32 = any(getattr(x, "dtype", None) == np.float32 for x in (weights, payoffs, upper))
        relative = FLOAT32_ROUNDING if in_float32 else 0.0
        allowance += relative * (unit * np.abs(found)).sum(1)
        signs = None if self._oracle == "heuristic" else self._objectives.signs
        bounds = reconcile(self._search, signs, unit, found, bounds + allowance, relative)

        asked = self._match_pending(unit)
        self._pending.difference_update(asked.tolist())
        rows = self._rows_of(unit)
        self._search.add(found, kept)
        # A weight that came back rounded is left with a gap of about that rounding.
        moved = (asked >= 0) & (asked != rows)
        self._search.solves = self._search.solves.update(
            np.append(rows, asked[moved]),
            np.append(bounds, np.full(moved.sum(), np.inf)),
            np.append(allowance, 2 * allowance[moved]),
            np.zeros(count + moved.sum()),
        )
        self._num_solves += count

    def result(self) -> Coverage:
        """Returns the set so far, with a certificate that holds now."""
        fields = summarise(self._search, Status.INTERRUPTED)
        if self._pending and fields["status"] == Status.SOLVER_LIMIT:
            fields["status"] = Status.INTERRUPTED
        if fields["status"] == Status.INTERRUPTED:
            message = "Some weights are still unsolved. Go on with `ask` and `tell`."
        elif self._oracle == "heuristic":
            fields["status"] = Status.SOLVER_LIMIT
            message = (
                "No weight looks promising. Only an exact or bounded oracle gives a certificate."
            )
        elif fields["status"] == Status.SOLVER_LIMIT:
            message = (
                "The oracle's own bounds leave this gap. Tell tighter ones at the same weights."
            )
        else:
            message = converged_message(fields["relative_epsilon"])
        if self._oracle == "heuristic":
            fields.update(epsilon=np.inf, relative_epsilon=np.inf, scaled_epsilon=np.inf)
        vectors = self._search.minimal()
        order = best_first(vectors.payoffs)
        return Coverage(
            payoffs=vectors.payoffs[order] * self._objectives.signs + 0.0,
            objectives=self._objectives,
            solutions=[vectors.solutions[index] for index in order.tolist()],
            labels=None,
            region=Region.whole(self._size),
            base_scale=None,
            resolution=np.zeros(self._size),
            **fields,
            message=message,
            num_solves=self._num_solves,
            bounds=None if self._oracle == "heuristic" else self._search.solves,
        )

    def set_tolerance(self, *, atol: ArrayLike = 0.0, rtol: float = 0.0) -> None:
        """Goes on to another tolerance. No weight that was told is asked again."""
        self._search.set_tolerance(atol, rtol)

    def _saved_fields(self) -> dict[str, Any]:
        search, vectors = self._search, self._search.minimal()
        return {
            "objectives": self._objectives,
            "oracle": self._oracle,
            "atol": search.atol,
            "rtol": search.rtol,
            "payoffs": vectors.payoffs * self._objectives.signs,
            "solutions": vectors.solutions,
            "solves": search.solves,
            "pending": np.array(sorted(self._pending), np.int64),
            "num_solves": self._num_solves,
        }

    @classmethod
    def _load(cls, objectives: Objectives, solves: Solves, **saved: Any) -> "LinearSupport":
        """Whoever had the pending weights may be gone, so they can be told, or asked for again."""
        ols = cls(len(objectives.names), saved["oracle"], atol=saved["atol"], rtol=saved["rtol"])
        ols._objectives = objectives
        ols._rows = _number_rows(solves)
        ols._num_solves = saved["num_solves"]
        ols._search.solves = solves
        ols._search.add(saved["payoffs"] * objectives.signs, saved["solutions"])
        ols._set_slack(saved["pending"], np.inf)
        return ols

    def _rows_of(self, weights: np.ndarray) -> np.ndarray:
        keys = as_bytes(weights).tolist()
        new = {key: index for index, key in enumerate(keys) if key not in self._rows}
        first = len(self._search.solves.upper)
        self._search.solves = self._search.solves.extend(weights[list(new.values())])
        self._rows.update(zip(new, range(first, first + len(new)), strict=True))
        return np.array([self._rows[key] for key in keys])

    def _match_pending(self, weights: np.ndarray) -> np.ndarray:
        """Returns the row handed out for each weight, even after a trip through float32, or -1."""
        rows = np.array([self._rows.get(key, -1) for key in as_bytes(weights).tolist()], np.int64)
        rows[[row not in self._pending for row in rows.tolist()]] = -1
        others = np.array(sorted(self._pending.difference(rows.tolist())))
        if len(others) and (strays := rows < 0).any():
            # In logs, since small coordinates can matter as much as large ones.
            asked, told = (
                np.log(x + 1e-300) for x in (self._search.solves.weights[others], weights[strays])
            )
            distances, nearest = KDTree(asked).query(told)
            rows[strays] = np.where(distances < 1e-6, others[nearest], -1)
        return rows

    def _set_slack(self, rows: np.ndarray, slack: float) -> None:
        if len(rows):
            column = self._search.solves.slack.copy()
            column[rows] = slack
            self._search.solves = self._search.solves._replace(slack=column)


declare(LinearSupport, LinearSupport._saved_fields, LinearSupport._load)


def _number_rows(solves: Solves) -> dict[bytes, int]:
    return {key: row for row, key in enumerate(as_bytes(solves.weights).tolist())}
