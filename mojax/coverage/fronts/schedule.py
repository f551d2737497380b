"""Decides in which order a front's tables are merged. Host.

A merge adds each vector of one table to each of another. Narrow orders merge large sets with large
sets. A sweep is wider, but only ever adds a plain table to its one table of sets. The cheapest of
several orders of each kind is taken, by a rough model of the sets' sizes.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from mojax.solvers.elimination.orders import find_order
from mojax.solvers.layout import Layout

MAX_SWEEPS = 400
VECTORS_PER_SWEEP = 3000  # for each agent: a sweep is tried once for this much predicted work


class Merge(NamedTuple):
    """Tables are numbered as the layout has them, and then in the order of the merges."""

    first: int
    second: int
    scope: tuple[int, ...]  # of the result
    agent: int | None  # the one that is eliminated
    size: float  # a guess at the vectors in each cell of the result


class Schedule(NamedTuple):
    merges: list[Merge]
    cost: float  # in vectors compared; infinite if a table would have too many cells
    num_cells: float  # of the largest table


class _Table(NamedTuple):
    number: int
    scope: frozenset[int]
    depth: float  # log2 of the joint actions that have been eliminated into it


def scopes_of(layout: Layout) -> list[list[int]]:
    return [scope for stack in (layout.agents, *layout.factors) for scope in stack.scopes.tolist()]


def find_schedule(layout: Layout, num_objectives: int, max_cells: int) -> Schedule:
    scopes, counts = scopes_of(layout), layout.num_actions.tolist()
    narrow = find_order(layout, max_cells)
    if not narrow.complete:
        return Schedule([], math.inf, narrow.num_cells)
    best = _follow(narrow.order, scopes, counts, num_objectives, max_cells, math.inf)
    around, rng = layout.neighbour_sets(), np.random.default_rng(0)
    for turn in range(MAX_SWEEPS):
        if best.cost < (turn + 1) * VECTORS_PER_SWEEP * len(counts) or turn * len(counts) > 2**15:
            break
        order = _sweep(around, np.log2(counts).tolist(), rng, lean=turn % 3 - 1)
        found = _follow(order, scopes, counts, num_objectives, max_cells, best.cost)
        best = min(best, found, key=lambda schedule: schedule.cost)
    return best


def _sweep(
    around: list[set[int]], bits: list[float], rng: np.random.Generator, lean: int
) -> Iterable[int]:
    """Yields the agent that widens the border least. `lean` breaks ties for the old or the new."""
    unseen, border = set(range(len(around))), dict[int, float]()
    starts, noise = iter(rng.permutation(len(around)).tolist()), rng.random(len(around)).tolist()
    for step in range(len(around)):
        if not border:
            start = next(agent for agent in starts if agent in unseen)
            unseen.remove(start)
            border[start] = 0
        agent = min(
            border, key=lambda k: (sum(bits[x] for x in around[k] & unseen) - bits[k], border[k])
        )
        del border[agent]
        border.update((other, lean * step + noise[other]) for other in around[agent] & unseen)
        unseen -= around[agent]
        yield agent


def _follow(
    order: Iterable[int],
    scopes: Sequence[list[int]],
    counts: list[int],
    num_objectives: int,
    max_cells: int,
    max_cost: float,
) -> Schedule:
    def size(depth: float) -> float:
        """Fitted to random graphs."""
        return min(
            2 ** min(depth, 100),
            math.prod(1 + depth / k for k in range(2, min(num_objectives, 12) + 1)) ** 1.4,
        )

    def cells(scope: Iterable[int]) -> int:
        return math.prod(counts[agent] for agent in scope)

    waiting: list[dict[int, _Table]] = [{} for _ in counts]
    for number, scope in enumerate(scopes):
        for agent in scope:
            waiting[agent][number] = _Table(number, frozenset(scope), 0)
    merges, cost, largest = list[Merge](), 0.0, 0
    done: list[_Table] = []  # of the components that are finished: they join the next bucket
    for agent in order:
        tables = sorted([*waiting[agent].values(), *done], key=lambda x: (x.depth, len(x.scope)))
        for table in tables:
            for other in table.scope:
                del waiting[other][table.number]
        # A lone table is merged with one of zeros.
        total, *rest = tables if len(tables) > 1 else [*tables, _Table(-1, frozenset(), 0)]
        for table in rest:
            whole, is_last = total.scope | table.scope, table is rest[-1]
            cost += cells(whole) * size(total.depth) * size(table.depth)
            largest = max(largest, cells(whole))
            if largest > max_cells or cost > max_cost:
                return Schedule([], math.inf, largest)
            depth = total.depth + table.depth + is_last * math.log2(counts[agent])
            left = whole - {agent} if is_last else whole
            gone = agent if is_last else None
            merges.append(Merge(total.number, table.number, tuple(sorted(left)), gone, size(depth)))
            total = _Table(len(scopes) + len(merges) - 1, left, depth)
        done = [] if total.scope else [total]
        for other in total.scope:
            waiting[other][total.number] = total
    return Schedule(merges, cost, largest)
