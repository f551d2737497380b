"""What a graph is apart from its numbers. Host."""

import hashlib
import math
from collections.abc import Sequence

import numpy as np

from mojax.padding import round_up

MAX_ARITY = 30
MAX_OBJECTIVES = 256
MAX_ACTIONS = 2**24  # over all agents
MAX_CELLS = 2**27  # over all tables, for one objective


class Structure:
    """Agents and scopes. It is hashed by content, so equal structures share plans and programs."""

    def __init__(
        self,
        num_actions: np.ndarray,
        scopes: Sequence[np.ndarray],
        shapes: Sequence[tuple[int, ...]],
    ) -> None:
        self.num_actions = np.array(num_actions, np.int64)  # [agent]
        self.scopes = tuple(
            np.array(part, np.int64) for part in scopes
        )  # per class: [factor, arity]
        self.shapes = tuple(shapes)  # per class: the padded action counts
        sizes = (len(self.num_actions), [len(part) for part in self.scopes], self.shapes)
        digest = hashlib.blake2b(repr(sizes).encode())
        for array in (self.num_actions, *self.scopes):
            array.flags.writeable = False
            digest.update(array.tobytes())
        self._digest = digest.digest()

    @property
    def num_agents(self) -> int:
        return len(self.num_actions)

    @property
    def num_factors(self) -> int:
        return sum(map(len, self.scopes))

    def __hash__(self) -> int:
        return hash(self._digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Structure) and self._digest == other._digest


def shape_class(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Returns the shape that a table is padded to. Padding never more than doubles a table."""
    padded = tuple(map(round_up, shape))
    return padded if math.prod(padded) <= 2 * math.prod(shape) else shape


def check_size(num_actions: int = 0, num_cells: int = 0, num_objectives: int = 1) -> None:
    """Refuses a graph past the stated limits. Call it before allocating."""
    for count, limit, what in (
        (num_actions, MAX_ACTIONS, "actions over all agents"),
        (num_cells, MAX_CELLS, "table cells"),
        (num_objectives, MAX_OBJECTIVES, "objectives"),
        (num_cells * num_objectives, 4 * MAX_CELLS, "table entries"),
    ):
        if count > limit:
            raise ValueError(f"The graph has {count:,} {what}; the limit is {limit:,}.")


def row_major_strides(shapes: np.ndarray) -> np.ndarray:
    """[..., axis] sizes -> [..., axis] strides, with the last axis the fastest."""
    return np.cumprod(shapes[..., ::-1], axis=-1)[..., ::-1] // shapes
