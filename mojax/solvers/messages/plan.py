"""Turns a graph into lists of edge updates that one small program can walk. Host.

An edge joins a factor to one of its agents. Its update reads the factor's table and the other
agents, and writes to that one agent. Agents are ordered breadth first, so that decoding meets
each one beside an agent that has already chosen, and a chain is solved in one sweep. Agents at
one level share no factor: an accelerator updates their edges in blocks, a CPU one by one.
"""

import functools
from typing import NamedTuple

import numpy as np

from mojax.arrays import Array
from mojax.compiling import on_cpu
from mojax.graphs.lookup import Lookup, Stack, build_lookup
from mojax.graphs.structure import Structure
from mojax.padding import pad_indices, pad_rows, round_up
from mojax.pytree import frozen, static
from mojax.solvers.layout import FORBIDDEN_CELL, ZERO_CELL, Layout, lay_out


class End(NamedTuple):
    """One agent of an update. An update is a row: its table, its factor, then its ends."""

    agent: Array
    stride: Array  # in the table
    belief: Array  # the agent's first row
    marginal: Array  # the edge's first row
    earlier: Array  # than the agent being updated, which is the first end


class Schedule(NamedTuple):
    updates: tuple[Array, ...]  # per shape: [update, field], or [block, update, field]
    bounds: Array  # [stage + 1, shape]: stage `s` runs from `bounds[s]` to `bounds[s + 1]`
    num_stages: Array


@frozen
class Plan:
    sweep: Schedule  # forwards over the edges behind each agent, then backwards
    decode: Schedule  # forwards over all edges
    lookup: Lookup
    own_cells: Array  # [belief row]: its cell in the agent's own table
    agents: Array  # [belief row]
    owners: Array  # [marginal row]: its belief row. Rows that no sweep writes share the last one's
    num_behind: Array  # [belief row]: factors with an earlier agent
    num_shares: Array  # [belief row]: the larger of that, the factors with a later agent, and 1
    num_roundings: Array  # [belief row]: the agent's degree, plus the largest arity, plus 3
    shapes: tuple[tuple[int, ...], ...] = static()  # padded action counts, in the order of ends
    num_cells: int = static()  # padded
    num_agents: int = static()  # padded
    num_factors: int = static()  # padded


class _Edges(NamedTuple):
    """Ends are [edge, position]: the edge's own agent, then the others by falling action count."""

    factor: np.ndarray
    table: np.ndarray
    agents: np.ndarray
    strides: np.ndarray
    siblings: np.ndarray  # the factor's edges to those agents


def plan_messages(structure: Structure) -> Plan:
    return build_plan(structure, 1 if on_cpu() else 128)


@functools.lru_cache(maxsize=16)
def build_plan(structure: Structure, block: int) -> Plan:
    """`block` is the number of edges that are updated at once."""
    layout = lay_out(structure)
    spare = layout.num_agents  # stands in for missing agents: it has one action and stays at zero
    counts = np.append(layout.num_actions, 1)
    edges = _list_edges(layout, counts)
    num_edges, num_factors = len(edges.factor), int(edges.factor.max()) + 1
    agent = edges.agents[:, 0]
    levels = np.append(_levels(layout), -1)
    real = edges.agents != spare
    earlier = real & (levels[edges.agents] < levels[agent, None])
    behind, ahead = earlier.any(1), (levels[edges.agents] > levels[agent, None]).any(1)

    shapes, shape_of = _group_shapes(counts[edges.agents])
    arity = edges.agents.shape[1]
    padded = np.array([shape + (1,) * (arity - len(shape)) for shape in shapes])[shape_of]
    widths = counts.copy()
    np.maximum.at(widths, edges.agents, padded)
    widths[spare] = widths.max()
    # After the real rows come the spare agent's, then rows that a block's padding writes to.
    belief_widths = np.append(widths, widths[spare])
    edge_widths = np.append(widths[agent], [widths[spare]] * 2)
    beliefs, marginals = (np.cumsum(sizes) - sizes for sizes in (belief_widths, edge_widths))

    ends = End(
        edges.agents, edges.strides, beliefs[edges.agents], marginals[edges.siblings], earlier
    )
    updates = np.column_stack(
        [edges.table, edges.factor, np.stack(ends, -1).reshape(num_edges, -1)]
    )
    idle = [spare, 0, beliefs[-2], marginals[-2], 0]
    filler = np.array(
        [ZERO_CELL, num_factors, spare, 0, beliefs[-1], marginals[-1], 0, *idle * arity]
    )

    def schedule(chosen: np.ndarray, stages: np.ndarray) -> Schedule:
        return _schedule(updates[chosen], stages, shape_of[chosen], shapes, filler, block)

    forwards, backwards = np.flatnonzero(behind), np.flatnonzero(ahead)
    stages = np.append(levels[agent[forwards]], 2 * levels.max() + 1 - levels[agent[backwards]])

    row_agents = np.minimum(np.repeat(np.arange(spare + 2), belief_widths), spare)
    row_actions = np.arange(len(row_agents)) - beliefs[row_agents]
    own_cells = np.append(layout.agents.starts, ZERO_CELL)[row_agents] + row_actions
    own_cells[row_actions >= counts[row_agents]] = FORBIDDEN_CELL
    own_cells[row_agents == spare] = ZERO_CELL
    shifts = np.append(beliefs[agent], beliefs[-2:]) - marginals
    owners = np.repeat(shifts, edge_widths) + np.arange(edge_widths.sum())
    owners[np.repeat(np.append(~behind & ~ahead, [True, True]), edge_widths)] = beliefs[-1]

    def per_row(marked: np.ndarray) -> np.ndarray:
        return pad_rows(
            np.bincount(agent[marked], minlength=spare + 1)[row_agents].astype(np.int32)
        )

    return Plan(
        sweep=schedule(np.append(forwards, backwards), stages),
        decode=schedule(np.arange(num_edges), levels[agent]),
        lookup=build_lookup((layout.agents, *layout.factors)),
        own_cells=pad_rows(own_cells.astype(np.int32), ZERO_CELL),
        agents=pad_rows(row_agents.astype(np.int32), spare),
        owners=pad_rows(owners.astype(np.int32), beliefs[-1]),
        num_behind=per_row(behind),
        num_shares=np.maximum(np.maximum(per_row(behind), per_row(ahead)), 1),
        num_roundings=per_row(real[:, 0]) + np.int32(arity + 3),
        shapes=shapes,
        num_cells=layout.num_cells,
        num_agents=layout.padded_agents,
        num_factors=round_up(max(num_factors + 1, 16)),
    )


def _list_edges(layout: Layout, counts: np.ndarray) -> _Edges:
    spare = layout.num_agents
    # An agent in no factor gets a table of zeros, so that decoding visits it.
    alone = np.setdiff1d(np.arange(spare), layout.neighbours())[:, None]
    stacks = [*layout.factors, Stack(alone, 0 * alone, np.full(len(alone), ZERO_CELL))]
    arity = max(stack.scopes.shape[1] for stack in stacks)
    total = sum(stack.scopes.size for stack in stacks)
    parts, num_factors, num_edges = [], 0, 0
    for scopes, strides, starts in stacks:
        count, size = scopes.shape
        factor, position = np.divmod(np.arange(count * size), size)
        keys = np.where(np.arange(size) == position[:, None], np.inf, counts[scopes[factor]])
        order = np.argsort(-keys, axis=1, kind="stable")
        siblings = num_edges + size * factor[:, None] + order
        ends = scopes[factor[:, None], order], strides[factor[:, None], order], siblings
        filled = (
            np.column_stack([array, np.full((len(array), arity - size), fill)])
            for array, fill in zip(ends, (spare, 0, total), strict=True)
        )
        parts.append((num_factors + factor, starts[factor], *filled))
        num_factors, num_edges = num_factors + count, num_edges + count * size
    return _Edges(*map(np.concatenate, zip(*parts, strict=True)))


def _levels(layout: Layout) -> np.ndarray:
    """Returns [agent]: one more than the highest level among the agent's earlier neighbours."""
    rank = np.argsort(layout.banded_order()[::-1])
    ranked = np.sort(rank[layout.neighbours()], axis=1)
    levels = [0] * layout.num_agents
    for first, second in ranked[np.argsort(ranked[:, 0])].tolist():
        levels[second] = max(levels[second], levels[first] + 1)
    return np.array(levels)[rank]


def _group_shapes(counts: np.ndarray) -> tuple[tuple[tuple[int, ...], ...], np.ndarray]:
    """Returns a few shapes, and for each [edge, position] of action counts one that holds it.

    Each shape costs compile time, so edges join a larger shape where that adds little work.
    """
    order = np.lexsort(counts.T)
    firsts = np.flatnonzero(np.append(True, np.diff(counts[order], axis=0).any(1)))
    distinct, sizes = counts[order[firsts]].astype(float), np.diff(firsts, append=len(counts))
    work = sizes * distinct.prod(1)
    allowance = max(work.sum() / 2, 2048)
    shapes, members, slack = np.empty((0, counts.shape[1])), np.empty(0), np.empty(0)
    assigned = np.empty(len(distinct), np.int64)
    for index in np.argsort(-distinct.prod(1), kind="stable"):
        grown = np.maximum(shapes, distinct[index])
        added = (members + sizes[index]) * grown.prod(1) - members * shapes.prod(1) - work[index]
        fits = np.flatnonzero(slack + added <= allowance)
        if len(fits):
            best = fits[added[fits].argmin()]
            shapes[best], slack[best] = grown[best], slack[best] + added[best]
        else:
            best = len(shapes)
            shapes = np.vstack([shapes, distinct[index]])
            members, slack = np.append(members, 0), np.append(slack, 0)
        members[best] += sizes[index]
        assigned[index] = best
    shape_of = np.empty(len(counts), np.int64)
    shape_of[order] = np.repeat(assigned, sizes)
    trimmed = tuple((int(own), *(int(n) for n in others if n > 1)) for own, *others in shapes)
    return trimmed, shape_of


def _schedule(
    updates: np.ndarray,
    stages: np.ndarray,
    shape_of: np.ndarray,
    shapes: tuple[tuple[int, ...], ...],
    filler: np.ndarray,
    block: int,
) -> Schedule:
    num_stages = int(stages.max(initial=0)) + 1
    lists, bounds = [], []
    for index, shape in enumerate(shapes):
        chosen = np.flatnonzero(shape_of == index)
        chosen = chosen[np.argsort(stages[chosen], kind="stable")]
        sizes = np.bincount(stages[chosen], minlength=num_stages)
        ends = np.append(0, np.cumsum(-(-sizes // block)))
        places = np.arange(len(chosen)) + np.repeat(
            block * ends[:-1] - np.cumsum(sizes) + sizes, sizes
        )
        num_fields = 2 + len(End._fields) * len(shape)
        table = np.tile(filler[:num_fields], (block * ends[-1], 1))
        table[places] = updates[chosen, :num_fields]
        if block > 1:
            lists.append(pad_indices(table.reshape(-1, block, num_fields), least=64))
        else:
            lists.append(pad_indices(table, least=1024))
        bounds.append(ends)
    return Schedule(
        tuple(lists), pad_indices(np.column_stack(bounds)), np.asarray(num_stages, np.int32)
    )
