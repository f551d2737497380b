"""The names and directions of objectives, and checks of the weights on them. Host."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mojax.archive import saved

Choice = str | int | Iterable[str | int] | None


@saved
class Objectives(NamedTuple):
    names: tuple[str, ...]
    minimized: tuple[bool, ...]

    @property
    def signs(self) -> np.ndarray:
        """[objective]: -1 where it is minimised, else 1."""
        return np.where(self.minimized, -1.0, 1.0)

    def index(self, name: Any) -> int:  # type: ignore[override]
        """Finds an objective by its name, in any case and spacing, or by its index."""
        if name in self.names:
            return self.names.index(name)
        folded = list(map(fold, self.names))
        if isinstance(name, str) and folded.count(fold(name)) == 1:
            return folded.index(fold(name))
        if (
            type(name) is not bool
            and isinstance(name, int | np.integer)
            and 0 <= name < len(folded)
        ):
            return int(name)
        raise ValueError(
            f"No objective is {name!r}: expected one of the names {list(self.names)}, "
            f"or an index from 0 to {len(folded) - 1}."
        )

    def vector(self, given: Any, default: ArrayLike, *, broadcast: bool = False) -> np.ndarray:
        """Reads a number for each objective, or {objective: number} with `default` for the rest."""
        vector = np.full(len(self.names), default, np.float64)
        if isinstance(given, Mapping):
            vector[list(map(self.index, given))] = list(given.values())
        elif np.shape(given) == vector.shape or (broadcast and np.shape(given) == ()):
            vector[:] = given
        else:
            raise ValueError(
                f"Expected a number for each of the objectives {list(self.names)}, or a dict of "
                f"some; got {given!r}."
            )
        return vector

    def __str__(self) -> str:
        pairs = zip(self.names, self.minimized, strict=True)
        return ", ".join(name + " (min)" * minimized for name, minimized in pairs)


def fold(name: str) -> str:
    return " ".join(name.split()).casefold()


def declare_objectives(count: int, names: Sequence[str] | None, minimize: Choice) -> Objectives:
    """Checks a user's `objectives` and `minimize` arguments."""
    if count < 1:
        raise ValueError(f"There must be at least one objective; got {count}.")
    if names is None:
        names = [f"objective_{index}" for index in range(count)]
    names = (names,) if isinstance(names, str) else tuple(map(str, names))
    if len(names) != count or len(set(names)) != count:
        raise ValueError(f"Expected {count} different objective names; got {list(names)}.")

    known = Objectives(names, ())
    chosen = [minimize] if isinstance(minimize, str | int | np.integer) else minimize
    try:
        indices = set(map(known.index, () if chosen is None else chosen))
    except ValueError as error:
        raise ValueError(str(error).replace("No objective is", "Cannot minimize", 1)) from None
    return Objectives(names, tuple(index in indices for index in range(count)))


def check_weights(weights: ArrayLike, num_objectives: int) -> np.ndarray:
    """Returns `weights` [..., objective] in float64, or raises if they are not prices."""
    array = np.asarray(weights, np.float64)
    if array.shape[-1:] != (num_objectives,):
        raise ValueError(
            f"A weight needs one entry for each of the {num_objectives} objectives, on its last "
            f"axis; got shape {array.shape}."
        )
    valid = (np.isfinite(array) & (array >= 0)).all(-1)
    if not valid.all():
        raise ValueError(
            f"A weight must be finite and non-negative; got {array[~valid][0]}. "
            "To prefer less of an objective, name it in `minimize`."
        )
    return array
