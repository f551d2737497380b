"""Turns an elimination order into index arrays that one small program can walk. Host.

All tables lie in one arena: first the graph's cells, then the buckets' results, whose space is
used again once they have been read. A result is a matrix whose rows run over its leading agents
and whose columns run over the rest. Where a cell finds an input is then a row offset plus a
column offset, so the index arrays grow with the square root of the table.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from mojax.arrays import Array
from mojax.padding import pad_indices, round_up, round_up_coarsely
from mojax.pytree import frozen, static
from mojax.solvers.elimination.orders import Elimination
from mojax.solvers.layout import Layout


class Bucket(NamedTuple):
    agent: int
    num_actions: int
    first_input: int
    end_input: int
    first_axis: int
    end_axis: int
    tiles_per_row: int
    num_tiles: int
    result: int  # its place in the arena
    choices: int  # the place of its best actions


class Input(NamedTuple):
    start: int
    stride: int  # of the bucket's agent
    row_offsets: int  # a place in `Plan.offsets`
    column_offsets: int


@frozen
class Plan:
    buckets: Array  # [bucket, field of Bucket]; the last adds up the components
    inputs: Array  # [input, field of Input]
    offsets: Array  # [offset]
    axes: Array  # [axis, 2]: an agent of a result, and its stride
    num_buckets: Array
    depth: Array  # the most additions that any cell goes through
    tile: int = static()  # cells of a result that are computed together
    arena_size: int = static()
    choices_size: int = static()
    choice_bytes: int = static()
    num_agents: int = static()  # padded

    @property
    def lane_bytes(self) -> int:
        """In float64, twice over: for the graph's own cells, and for a copy by XLA."""
        return 2 * (8 * self.arena_size + self.choice_bytes * self.choices_size)


class _Table(NamedTuple):
    start: int
    strides: dict[int, int]  # by agent
    size: int = 0  # of the arena space to give back
    depth: int = 0


def build_plan(layout: Layout, elimination: Elimination, tile: int) -> Plan:
    spare = layout.num_agents
    counts = [*layout.num_actions.tolist(), 1]
    order = [*elimination.order, spare]
    rank = {agent: position for position, agent in enumerate(order)}
    waiting: dict[int, list[_Table]] = {agent: [] for agent in order}

    def place(table: _Table) -> None:
        waiting[min(table.strides, key=rank.__getitem__, default=spare)].append(table)

    for stack in (layout.agents, *layout.factors):
        for scope, strides, start in zip(*(array.tolist() for array in stack), strict=True):
            place(_Table(start, dict(zip(scope, strides, strict=True))))

    offsets: list[np.ndarray] = []
    num_offsets = 0

    @functools.cache
    def offsets_of(shape: tuple[int, ...], strides: tuple[int, ...], size: int) -> int:
        nonlocal num_offsets
        cells = np.zeros(1, np.int64)
        for count, stride in zip(shape, strides, strict=True):
            cells = (cells[:, None] + stride * np.arange(count)).ravel()
        offsets.append(np.concatenate([cells, np.zeros(size - len(cells), np.int64)]))
        num_offsets += size
        return num_offsets - size

    buckets: list[Bucket] = []
    inputs: list[Input] = []
    axes: list[tuple[int, int]] = []
    free: dict[int, list[int]] = {}
    arena_size, choices_size, depth = layout.num_cells, 0, 0
    for agent, separator in zip(order, [*elimination.separators, set()], strict=True):
        scope = sorted(separator, key=rank.__getitem__)
        shape = tuple(counts[other] for other in scope)
        split, num_rows, num_columns, strides = _as_matrix(shape, tile)
        tables = waiting.pop(agent)
        for table in tables:
            own = tuple(table.strides.get(other, 0) for other in scope)
            rows = offsets_of(shape[:split], own[:split], num_rows)
            columns = offsets_of(shape[split:], own[split:], num_columns)
            inputs.append(Input(table.start, table.strides.get(agent, 0), rows, columns))
        axes += zip(scope, strides, strict=True)

        size = round_up(num_rows * num_columns)
        if free.get(size):
            result = free[size].pop()
        else:
            result, arena_size = arena_size, arena_size + size
        for table in tables:
            free.setdefault(table.size, []).append(table.start)
        depth = len(tables) + max(table.depth for table in tables)
        if agent != spare:
            place(_Table(result, dict(zip(scope, strides, strict=True)), size, depth))

        spans = (len(inputs) - len(tables), len(inputs), len(axes) - len(scope), len(axes))
        tiles = (num_columns // tile, num_rows * num_columns // tile)
        buckets.append(Bucket(agent, counts[agent], *spans, *tiles, result, choices_size))
        choices_size += num_rows * num_columns

    return Plan(
        buckets=pad_indices(np.array(buckets)),
        inputs=pad_indices(np.array(inputs), least=1024),
        offsets=pad_indices(np.concatenate(offsets), least=2**16),
        axes=pad_indices(np.array(axes).reshape(-1, 2), least=1024),
        num_buckets=np.asarray(len(buckets), np.int32),
        depth=np.asarray(depth, np.int32),
        tile=tile,
        # Small buffers are cheap to clear, so coarse steps go further here.
        arena_size=round_up_coarsely(arena_size, 1024, cheap=2**18),
        choices_size=round_up_coarsely(choices_size, 1024, cheap=2**18),
        choice_bytes=1 if max(counts) < 128 else 4,
        num_agents=layout.padded_agents,
    )


@functools.lru_cache(maxsize=1024)
def _as_matrix(shape: tuple[int, ...], tile: int) -> tuple[int, int, int, tuple[int, ...]]:
    """Returns how many axes make the rows, the rows, the padded columns, and all strides."""
    wanted = max(math.isqrt(math.prod(shape)), 8 * tile)
    split = len(shape)
    while split and math.prod(shape[split:]) < wanted:
        split -= 1
    num_columns = -(-math.prod(shape[split:]) // tile) * tile
    strides = tuple(
        math.prod(shape[axis + 1 : split]) * num_columns
        if axis < split
        else math.prod(shape[axis + 1 :])
        for axis in range(len(shape))
    )
    return split, math.prod(shape[:split]), num_columns, strides
