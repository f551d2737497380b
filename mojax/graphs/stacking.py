"""Where the tables that a user gives lie among a graph's padded ones. Tables may be traced."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mojax.arrays import is_traced, namespace
from mojax.objectives import Objectives

MAX_MAGNITUDE = 1e150  # leaves room for sums and products with weights


class Stacking(NamedTuple):
    shapes: tuple[tuple[int, ...], ...]  # of each table or stack, as given
    stacked: tuple[bool, ...]
    groups: tuple[tuple[tuple[int, ...], ...], ...]  # per class: the positions of each given shape

    def join(self, tables: Sequence[Any], group: Sequence[int]) -> Any:
        parts = [tables[k] if self.stacked[k] else tables[k][None] for k in group]
        return namespace(parts).concatenate(parts, dtype=float)

    def pad(
        self,
        tables: Sequence[Any],
        classes: Sequence[tuple[int, ...]],
        objectives: Objectives,
        describe: Callable[[int, int], str],
    ) -> tuple[Any, ...]:
        """Returns each class's tables. `describe(position, row)` names one that is not valid."""
        padded = []
        for shape, groups in zip(classes, self.groups, strict=True):
            parts = []
            for group in groups:
                joined = self.join(tables, group)
                for row, problem in _find_bad_entry(joined, objectives):
                    raise ValueError(f"{describe(*self.locate(group, row))} {problem}")
                parts.append(_pad(joined, shape, objectives))
            padded.append(namespace(parts).concatenate(parts))
        return tuple(padded)

    def unpad(self, scopes: Sequence[np.ndarray], padded: Sequence[Any]) -> list[Any]:
        """The reverse of `pad`, on the host, with the scopes of each class taken apart likewise."""
        # An empty stack is in no class.
        given = [
            (np.zeros((0, len(shape) - 2), int), np.zeros(shape))
            if 0 in shape
            else (np.empty(0),) * 2
            for shape in self.shapes
        ]
        for agents, tables, groups in zip(
            scopes, map(np.asarray, padded), self.groups, strict=True
        ):
            start = 0
            for position in (position for group in groups for position in group):
                is_stack, end = self.stacked[position], start + self.size(position)
                rows = slice(start, end) if is_stack else start
                cells = map(slice, self.shapes[position][is_stack:])
                given[position], start = (agents[rows], tables[rows, *cells]), end
        return given

    def size(self, position: int) -> int:
        return self.shapes[position][0] if self.stacked[position] else 1

    def locate(self, group: Sequence[int], row: int) -> tuple[int, int]:
        """Returns the position, and the row within it, of a row of a joined group."""
        for position in group:
            if row < self.size(position):
                break
            row -= self.size(position)
        return position, row


def _find_bad_entry(tables: Any, objectives: Objectives) -> list[tuple[int, str]]:
    if is_traced(tables):
        return []
    valid = (np.abs(tables) <= MAX_MAGNITUDE) | (tables == -np.inf * objectives.signs)
    if valid.all():
        return []
    where = np.unravel_index(valid.argmin(), valid.shape)
    row, *cell, objective = map(int, where)
    problem = (
        f"has {tables[where]} at actions {tuple(cell)} in {objectives.names[objective]!r}; "
        f"expected a number no larger than {MAX_MAGNITUDE:g}, or "
        f"{-np.inf * objectives.signs[objective]:+} to forbid it."
    )
    return [(row, problem)]


def _pad(tables: Any, shape: tuple[int, ...], objectives: Objectives) -> Any:
    if tables.shape[1:-1] == shape:
        return tables
    xp = namespace(tables)
    widths = [(0, new - old) for new, old in zip(shape, tables.shape[1:-1], strict=True)]
    signs = objectives.signs
    return xp.pad(tables * signs, [(0, 0), *widths, (0, 0)], constant_values=-np.inf) * signs


def as_table(table: Any) -> Any:
    """Returns an array of real numbers, or raises `TypeError` or `ValueError`."""
    xp = namespace(table)
    if np.ma.is_masked(table):
        raise ValueError("the table is masked. Fill it with an infinity to forbid those cells")
    table = xp.asarray(table)
    if table.dtype.kind == "c":
        raise ValueError("the table is complex")
    return xp.asarray(table, float) if table.dtype.kind not in "biuf" else table
