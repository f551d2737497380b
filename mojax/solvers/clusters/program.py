"""Spells out operations on tables as entries that one tiny loop can run. Host.

All tables lie in one arena, a row for each cell. An entry does

    arena[to] = max(arena[to], arena[first] / parts + arena[second] + sign * arena[third])

where NaN loses the comparison, and the first entry for a row starts from -inf. Sums,
max-marginals, averages and differences are all made of it.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mojax.arrays import Array
from mojax.compiling import on_cpu
from mojax.padding import pad_indices
from mojax.solvers.layout import ZERO_CELL, Layout

NOWHERE = 2**31 - 1  # the row that a block's padding writes to


class Table(NamedTuple):
    start: int
    strides: dict[int, int]  # by agent


ZERO = Table(ZERO_CELL, {})


def factor_tables(layout: Layout) -> list[Table]:
    return [
        Table(start, dict(zip(scope, strides, strict=True)))
        for stack in layout.factors
        for scope, strides, start in zip(*(array.tolist() for array in stack), strict=True)
    ]


def dense(counts: Sequence[int], scope: Sequence[int], start: int) -> tuple[Table, int]:
    """Returns a new table that begins at `start`, and where it ends."""
    strides, size = {}, 1
    for agent in reversed(scope):
        strides[agent], size = size, size * counts[agent]
    return Table(start, strides), start + size


def block_size() -> int:
    return 1 if on_cpu() else 256


class Operation(NamedTuple):
    """`to` becomes the sum of the terms, maximised over the agents that it lacks."""

    over: Sequence[int]
    to: Table
    first: Table
    second: Table = ZERO
    third: Table = ZERO
    parts: float = 1
    sign: int = 1


class Program(NamedTuple):
    rows: Array  # [entry, 4] or [block, entry, 4]: to, first, second, third
    factors: Array  # likewise [..., 3]: parts, sign, and -inf for a row's first entry or else inf
    repeat: Array  # where the part that runs in every pass begins
    length: Array


def write(
    counts: Sequence[int], once: list[Operation], repeated: list[Operation], block: int
) -> Program:
    """With a `block` above 1, no entry depends on another of its block."""
    operations = once + repeated
    if block > 1:
        levels = _levels(once)
        levels = np.append(levels, levels.max(initial=0) + _levels(repeated))
        operations = [operations[k] for k in np.argsort(levels, kind="stable")]
    rows, sizes, is_later = _spell(counts, operations)
    factors = np.repeat(np.array([(x.parts, x.sign, 0) for x in operations], np.float32), sizes, 0)
    factors[:, 2] = np.where(is_later, np.inf, -np.inf)
    repeat = sizes[: len(once)].sum()
    if block > 1:
        totals = np.bincount(np.sort(levels), sizes).astype(int)
        ends = np.repeat(np.cumsum(totals), -totals % block)
        rows = np.insert(rows, ends, NOWHERE, axis=0).reshape(-1, block, 4)
        factors = np.insert(factors, ends, 0, axis=0).reshape(-1, block, 3)
        repeat = (repeat + (ends <= repeat).sum()) // block
    padded = pad_indices(rows, least=2**15 // block)
    factors = np.resize(factors, (*padded.shape[:-1], 3))
    return Program(padded, factors, *(np.asarray(x, np.int32) for x in (repeat, len(rows))))


def _levels(operations: list[Operation]) -> np.ndarray:
    """Returns the first level, from 1, at which each one can run."""
    written: dict[int, int] = {}
    used: dict[int, int] = {}
    levels = []
    for operation in operations:
        to, *terms = (table.start for table in operation[1:5])
        levels.append(1 + max(used.get(to, 0), *(written.get(term, 0) for term in terms)))
        for table in (to, *terms):
            used[table] = max(used.get(table, 0), levels[-1])
        written[to] = levels[-1]
    return np.array(levels, int)


def _spell(
    counts: Sequence[int], operations: list[Operation]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the rows [entry, 4], each operation's entries, and those that meet their `to` again.

    Operations over one shape are spelt out together.
    """
    alike: dict[tuple[int, ...], tuple[list[int], list[int]]] = {}
    sizes = []
    for number, (over, to, first, second, third, _, _) in enumerate(operations):
        shape = tuple(map(counts.__getitem__, over))
        numbers, steps = alike.get(shape) or alike.setdefault(shape, ([], []))
        numbers.append(number)
        steps += to.start, first.start, second.start, third.start
        a, b, c, d = to.strides.get, first.strides.get, second.strides.get, third.strides.get
        for agent in over:
            steps += a(agent, 0), b(agent, 0), c(agent, 0), d(agent, 0)
        sizes.append(math.prod(shape))
    ends = np.cumsum(sizes)
    entries = np.empty((ends[-1], 5), np.int32)
    for shape, (numbers, steps) in alike.items():
        table = np.array(steps, np.int32).reshape(len(numbers), -1, 4)
        table = np.concatenate([table, table[..., :1] == 0], -1)
        cells = table[:, :1] * np.array([1, 1, 1, 1, 0], np.int32)
        for axis, count in enumerate(shape, 1):
            more = np.arange(count, dtype=np.int32)[:, None] * table[:, axis, None]
            cells = (cells[:, :, None] + more[:, None]).reshape(len(numbers), -1, 5)
        entries[ends[numbers, None] + np.arange(-cells.shape[1], 0)] = cells
    return entries[:, :4], np.array(sizes), entries[:, 4] > 0
