"""Spells out operations on tables as entries that one tiny loop can run. Host.

All tables lie in one arena, a row for each cell. An entry does

    arena[to] = max(arena[to], arena[first] / parts + arena[second] + sign * arena[third])

where NaN loses the comparison, and the first entry for a row starts from -inf. Sums,
max-marginals, averages and differences are all made of it.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mojax.arrays import Array
from mojax.loops import on_cpu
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
    offsets = [_offsets(counts, operation) for operation in operations]
    sizes = np.array(list(map(len, offsets)))
    spelt = np.concatenate(offsets)
    starts = np.array([[table.start for table in item[1:5]] for item in operations], np.int32)
    rows = spelt[:, :4] + np.repeat(starts, sizes, axis=0)
    factors = np.repeat(np.array([(*item[5:], 0) for item in operations], np.float32), sizes, 0)
    factors[:, 2] = np.where(spelt[:, 4], np.inf, -np.inf)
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


def _offsets(counts: Sequence[int], operation: Operation) -> np.ndarray:
    shape = tuple([counts[agent] for agent in operation.over])
    strides = [table.strides.get(agent, 0) for table in operation[1:5] for agent in operation.over]
    return (_spell_small if math.prod(shape) <= 256 else _spell)(shape, tuple(strides))


def _spell(shape: tuple[int, ...], strides: tuple[int, ...]) -> np.ndarray:
    """Returns [cell, 5]: the four offsets, then 0 if `to` is met for the first time."""
    steps = np.array(strides, np.int32).reshape(4, -1)
    offsets = np.zeros((1, 5), np.int32)
    for count, step in zip(shape, np.vstack([steps, steps[0] == 0]).T, strict=True):
        more = np.arange(count, dtype=np.int32)[:, None] * step
        offsets = (offsets[:, None] + more).reshape(-1, 5)
    return offsets


_spell_small = functools.lru_cache(maxsize=4096)(_spell)
