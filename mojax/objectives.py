"""The names and directions of objectives, and checks of the weights on them. Host."""

import operator
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

Choice = str | int | Iterable[str | int] | None


class Objectives(NamedTuple):
    names: tuple[str, ...]
    minimized: tuple[bool, ...]

    @property
    def signs(self) -> np.ndarray:
        """[objective]: -1 where it is minimised, else 1."""
        return np.where(self.minimized, -1.0, 1.0)

    def __str__(self) -> str:
        pairs = zip(self.names, self.minimized, strict=True)
        return ", ".join(name + " (min)" * minimized for name, minimized in pairs)


def declare_objectives(count: int, names: Sequence[str] | None, minimize: Choice) -> Objectives:
    """Checks a user's `objectives` and `minimize` arguments."""
    if count < 1:
        raise ValueError(f"There must be at least one objective; got {count}.")
    if names is None:
        names = [f"objective_{index}" for index in range(count)]
    names = (names,) if isinstance(names, str) else tuple(map(str, names))
    if len(names) != count or len(set(names)) != count:
        raise ValueError(f"Expected {count} different objective names; got {list(names)}.")

    minimized = [False] * count
    chosen = [minimize] if isinstance(minimize, str | int | np.integer) else minimize
    for item in () if chosen is None else chosen:
        is_index = isinstance(item, int | np.integer) and not isinstance(item, bool)
        if is_index and 0 <= operator.index(item) < count:  # type: ignore[arg-type]
            minimized[int(item)] = True
        elif isinstance(item, str) and item in names:
            minimized[names.index(item)] = True
        else:
            raise ValueError(
                f"Cannot minimize {item!r}: expected one of the names {list(names)}, "
                f"or an index from 0 to {count - 1}."
            )
    return Objectives(names, tuple(minimized))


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
