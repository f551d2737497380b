"""Where solvers keep a graph's cells: one flat axis, with the factors on one scope summed. Host.

Cell 0 holds zero and cell 1 is forbidden; padding points at them. Each agent's own table
follows, then one table for each distinct scope of two or more agents. Scopes are sorted, and
agents with a single action are left out of them.
"""

import functools
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

from mojax.graphs.lookup import Stack
from mojax.graphs.structure import Structure, row_major_strides
from mojax.padding import round_up

ZERO_CELL, FORBIDDEN_CELL = 0, 1


class Layout(NamedTuple):
    num_actions: np.ndarray  # [agent]
    agents: Stack  # each agent's own table
    factors: tuple[Stack, ...]  # by arity, from 2 up
    num_cells: int  # padded
    destinations: np.ndarray  # [cell of the graph's tables]: the cell that it is added to
    multiplicity: int  # the most tables that are summed into one

    @property
    def num_agents(self) -> int:
        return len(self.num_actions)

    @property
    def padded_agents(self) -> int:
        """Leaves room for one more agent, which padding may read and write."""
        return round_up(max(self.num_agents + 1, 16))

    def neighbours(self) -> np.ndarray:
        """Returns [pair, 2]: the agents that share a factor, the lower first, maybe repeated."""
        pairs = [np.empty((0, 2), np.int64)]
        for stack in self.factors:
            positions = np.column_stack(np.triu_indices(stack.scopes.shape[1], 1))
            pairs.append(stack.scopes[:, positions].reshape(-1, 2))
        return np.concatenate(pairs)

    def neighbour_sets(self) -> list[set[int]]:
        around: list[set[int]] = [set() for _ in range(self.num_agents)]
        for first, second in self.neighbours().tolist():
            around[first].add(second)
            around[second].add(first)
        return around

    def banded_order(self) -> np.ndarray:
        """Returns the agents in an order that keeps neighbours close."""
        pairs, shape = self.neighbours().astype(np.int32), (self.num_agents,) * 2
        return reverse_cuthill_mckee(
            coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape).tocsr()
        )


@functools.lru_cache(maxsize=16)
def lay_out(structure: Structure) -> Layout:
    num_agents = structure.num_agents
    counts = np.append(structure.num_actions, 1)  # the extra agent fills out short scopes
    width = max([1, *(scopes.shape[1] for scopes in structure.scopes)])
    keys = np.full((num_agents + structure.num_factors, width), num_agents)
    keys[:num_agents, 0] = np.arange(num_agents)
    ends = num_agents + np.cumsum([0, *map(len, structure.scopes)])
    for scopes, start, end in zip(structure.scopes, ends, ends[1:], strict=False):
        keys[start:end, : scopes.shape[1]] = np.where(counts[scopes] > 1, scopes, num_agents)

    keys.sort(axis=1)
    arities = (keys < num_agents).sum(1)
    order = np.lexsort([*keys.T[::-1], arities])
    is_first = np.append(True, np.diff(keys[order], axis=0).any(1))
    merged, arities = keys[order[is_first]], arities[order[is_first]]
    target = np.empty(len(keys), np.int64)
    target[order] = np.cumsum(is_first) - 1

    sizes = counts[merged].prod(1) * (arities > 0)
    starts = np.where(arities > 0, 2 + np.cumsum(sizes) - sizes, ZERO_CELL)  # constants centre to 0
    strides = row_major_strides(counts[merged])
    stacks = [
        Stack(merged[arities == k, :k], strides[arities == k, :k], starts[arities == k])
        for k in np.unique(arities[arities > 0])
    ]

    destinations = [np.empty(0, np.int32)]
    for scopes, shape, start in zip(structure.scopes, structure.shapes, ends, strict=False):
        into = target[start : start + len(scopes)]
        moved = ((merged[into, None] == scopes[..., None]) * strides[into, None]).sum(-1)
        destinations.append(_destinations(shape, counts[scopes], moved, starts[into]))
    return Layout(
        num_actions=structure.num_actions,
        agents=stacks[0],
        factors=tuple(stacks[1:]),
        num_cells=round_up(max(2 + int(sizes.sum()), 64)),
        destinations=np.concatenate(destinations),
        multiplicity=int(np.bincount(target)[arities > 0].max()),
    )


def _destinations(
    shape: tuple[int, ...], counts: np.ndarray, strides: np.ndarray, starts: np.ndarray
) -> np.ndarray:
    """Maps the cells of padded tables to tables with these starts and [factor, axis] strides."""
    cells = starts[:, None].astype(np.int32)
    real: np.ndarray = np.ones(cells.shape, bool)
    for axis, size in enumerate(shape):
        steps = (strides[:, axis, None] * np.arange(size)).astype(np.int32)
        cells = (cells[:, :, None] + steps[:, None]).reshape(len(starts), -1)
        within = np.arange(size) < counts[:, axis, None]
        real = (real[:, :, None] & within[:, None]).reshape(len(starts), -1)
    return np.where(real, cells, FORBIDDEN_CELL).ravel()
