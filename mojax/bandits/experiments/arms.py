"""`Experiment`: real arms, one observation at a time. Host."""

import functools
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import mojax.archive as archive
from mojax.bandits import checks
from mojax.bandits.arms import Custom
from mojax.bandits.experiments.base import Driven
from mojax.display import Columns, Exported, Lines, Summarised, counted, listed
from mojax.objectives import Choice, Objectives, fold
from mojax.pareto import undominated
from mojax.tabular.table import Table, as_label, read_table


class Experiment(Driven, Summarised, Exported):
    """Drives any policy or identification rule with rewards that you observe.

    Args:
        policy: the policy or the rule.
        arms: their number, or their names.
        objectives: their number, or their names.
        bounds: (lowest, highest) reward, for all objectives or each.
        std: in place of bounds, the rewards' standard deviation, or a bound on it.
        minimize: the names or indices of the objectives in which less is better.
        seed: of the policy's random choices.
    """

    _SAVED = (*Driven._SAVED, "names", "objectives")

    def __init__(
        self,
        policy: Any,
        arms: int | Iterable[Hashable],
        objectives: int | Sequence[str],
        *,
        bounds: tuple[ArrayLike, ArrayLike] | None = None,
        std: ArrayLike | None = None,
        minimize: Choice = (),
        seed: int = 0,
    ) -> None:
        if not isinstance(arms, Iterable) or isinstance(arms, str):
            arms = range(checks.count("arms", arms, checks.MAX_ARMS))
        self._names = tuple(arms)
        if None in self._names or not 0 < len(set(self._names)) == len(self._names):
            raise ValueError(f"`arms` must be different names, none of them None; got {arms!r}.")
        names = (
            [objectives]
            if isinstance(objectives, str)
            else objectives
            if isinstance(objectives, Iterable)
            else None
        )
        size = checks.count("objectives", objectives if names is None else len(names), 256)
        if (bounds is None) == (std is None):
            raise ValueError("An experiment needs either `bounds` or `std`, to scale the policy.")
        low = bounds[0] if np.iterable(bounds) and bounds is not None and len(bounds) else 0
        means = checks.fitted("bounds", checks.numbers("bounds", low), (len(self._names), size))
        blank = Custom(
            _no_reward, means, bounds=bounds, std=std, objectives=names, minimize=minimize
        )
        self._objectives: Objectives = blank.objectives
        archive.check(self._names)
        super().__init__(policy, blank.spec, seed)

    @property
    def arms(self) -> tuple[Hashable, ...]:
        return self._names

    @property
    def counts(self) -> np.ndarray:
        """[arm]: its rewards so far."""
        return np.bincount(self._arms, minlength=len(self._names))

    @property
    def means(self) -> np.ndarray:
        """[arm, objective], in your units; NaN for an arm with no reward."""
        counts = self.counts
        totals = (np.bincount(self._arms, column, len(counts)) for column in self._table().T)
        return np.column_stack(list(totals)) / np.where(counts, counts, np.nan)[:, None]

    @property
    def pareto_set(self) -> list[Hashable]:
        """The rule's set. For a policy, the arms that are untried or have an undominated mean."""
        if hasattr(self.policy, "recommend"):
            marks = np.asarray(self._steps.call("recommend", self.state))
        else:
            marks, signed = self.counts == 0, self.means * self._objectives.signs
            if not marks.all():
                marks[~marks] = undominated(signed[~marks])
        return [name for name, mark in zip(self._names, marks, strict=True) if mark]

    @property
    def done(self) -> bool:
        """Whether the rule wants no more samples. A policy is never done."""
        return self._test("done")

    @property
    def stopped(self) -> bool:
        """Whether the rule is done by its own test, and not by its cap on the samples."""
        return self._test("stopped" if hasattr(self.policy, "stopped") else "done")

    def _test(self, name: str) -> bool:
        state = self.state
        return hasattr(self.policy, name) and bool(self._steps.call(name, state))

    def replay(self, table: Any, arm: str = "arm") -> None:
        """Tells each row of a pandas frame or a CSV file.

        It has a column for the arm and for each objective. Other columns are ignored. After an
        error, nothing has changed.
        """

        def read(rows: Table) -> tuple[list[int], list[np.ndarray]]:
            found = rows.numbers(list(map(rows.column, self._objectives.names)), "")
            arms, rewards = [], []
            for place, label, reward in zip(
                rows.places, rows.cells(rows.column(arm)), found, strict=True
            ):
                try:
                    arms.append(self._index(label))
                    rewards.append(self._reward(reward))
                except ValueError as error:
                    raise ValueError(f"{rows.noun} {place}: {error}") from None
            return arms, rewards

        self._record(*read_table(table, read))

    @functools.cached_property
    def _indices(self) -> dict[Hashable, list[int]]:
        """Has each name as it is, and as a table may hold it."""
        known: dict[Hashable, list[int]] = {}
        for index, name in enumerate(self._names):
            for key in _spellings(name):
                known.setdefault(key, []).append(index)
        return known

    def _index(self, arm: Any) -> int:
        arm = arm.item() if hasattr(arm, "item") and not np.ndim(arm) else arm
        for kind, spelling in _spellings(arm) if isinstance(arm, Hashable) else []:
            found = self._indices.get((kind, spelling), [])
            # As texts, "3.1" and "3.10" differ.
            are_texts = isinstance(arm, str) and all(isinstance(self._names[k], str) for k in found)
            if len(found) == 1 and not (kind == "number" and are_texts):
                return found[0]
        raise ValueError(f"No arm is {arm!r}; the arms are {listed(self._names)}.")

    def _name(self, arm: int) -> Hashable:
        if not 0 <= arm < len(self._names):
            raise ValueError(f"The policy chose an arm outside 0 to {len(self._names) - 1}.")
        return self._names[arm]

    def _reward(self, reward: Any) -> np.ndarray:
        reward = dict(reward) if hasattr(reward, "keys") else reward
        vector = self._objectives.vector(reward, np.nan, broadcast=len(self._objectives.names) == 1)
        spec = self._spec
        if not spec.admits(vector * self._objectives.signs):
            raise ValueError(f"Got the reward {vector}; {spec.rule}.")
        return vector

    def _count_pending(self) -> np.ndarray:
        counts = np.zeros(len(self._names), np.int32)
        counts[list(self._pending)] = list(map(len, self._pending.values()))  # type: ignore[index]
        return counts

    def _table(self) -> np.ndarray:
        return np.reshape(self._rewards, (-1, len(self._objectives.names)))

    def _columns(self) -> Columns:
        """The history, as `replay` takes it."""
        rewards = zip(self._objectives.names, self._table().T.tolist(), strict=True)
        return [("arm", [self._names[arm] for arm in self._arms]), *rewards]

    def _summary(self) -> tuple[str, Lines]:
        lines = [("objectives", str(self._objectives)), ("pending", str(len(self.pending)))]
        if self.policy is not None:
            end = "stopped" if self.stopped else "at its cap" if self.done else "running"
            lines += [
                ("policy", f"{type(self.policy).__name__}, {end}"),
                ("Pareto set", listed(self.pareto_set, 20)),
            ]
        sizes = counted(len(self._names), "arm"), counted(self.num_observations, "observation")
        return f"Experiment: {', '.join(sizes)}", lines


def _no_reward(*_: Any) -> Any:
    raise NotImplementedError("The rewards of a real experiment are told.")


def _spellings(name: Any) -> Iterator[tuple[str, Hashable]]:
    yield "same", name
    text = str(name).removeprefix("'")  # which an export puts before what looks like a formula
    yield "text", fold(text)
    yield "number", as_label(text)


def _fields(experiment: Experiment) -> dict[str, Any]:
    return experiment._progress() | {
        "names": experiment._names,
        "objectives": experiment._objectives,
    }


archive.declare(Experiment, _fields, Experiment._restore)
