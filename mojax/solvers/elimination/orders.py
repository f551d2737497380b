"""Finds an elimination order with small tables. Host."""

import heapq
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from mojax.solvers.layout import Layout

NEAR_MISS = 8  # times the limit: restarts seldom gain more
FAR_MISS = 1024  # likewise, for minimum fill over minimum degree
MAX_RESTARTS = 24
CELLS_PER_RESTART = 400  # for each agent: a restart is tried once for this much predicted work


class Elimination(NamedTuple):
    """An order, followed until it ends or its tables pass a limit."""

    order: list[int]
    separators: list[set[int]]  # the neighbours of each agent when it goes
    num_cells: int  # of the tables that the eliminations produce
    complete: bool

    @property
    def width(self) -> int:
        return max(map(len, self.separators))


class _Graph:
    """The neighbours of the agents that are left."""

    def __init__(self, layout: Layout) -> None:
        self.counts: list[int] = layout.num_actions.tolist()
        self.neighbours = layout.neighbour_sets()

    def table_size(self, agent: int) -> int:
        return math.prod(map(self.counts.__getitem__, self.neighbours[agent]))

    def fill(self, agent: int) -> int:
        """Counts, twice, the pairs of neighbours that eliminating `agent` would join."""
        around = self.neighbours[agent]
        if len(around) > 40:  # far too wide to go now; this keeps hubs from costing degree²
            return len(around) ** 2
        return sum(len(around) - 1 - len(around & self.neighbours[other]) for other in around)

    def follow(self, agents: Iterable[int], max_cells: int) -> Elimination:
        order, separators, num_cells = [], [], 0
        for agent in agents:
            around = self.neighbours[agent]
            order.append(agent)
            separators.append(around)
            num_cells += self.table_size(agent)
            if num_cells > max_cells:
                return Elimination(order, separators, num_cells, False)
            for other in around:
                self.neighbours[other] |= around
                self.neighbours[other] -= {other, agent}
        return Elimination(order, separators, num_cells, True)

    def min_degree(self) -> Iterator[int]:
        heap = sorted((len(around), agent) for agent, around in enumerate(self.neighbours))
        is_left = [True] * len(heap)
        while heap:
            degree, agent = heapq.heappop(heap)
            if is_left[agent] and degree == len(around := self.neighbours[agent]):
                is_left[agent] = False
                yield agent
                for other in around:
                    heapq.heappush(heap, (len(self.neighbours[other]), other))

    def min_fill(self, noise: list[float]) -> Iterator[int]:
        """Yields the agent that adds the fewest pairs, each time that `follow` has removed one."""

        def key(agent: int) -> tuple[int, float, int]:
            return self.fill(agent), len(self.neighbours[agent]) + noise[agent], agent

        keys = {agent: key(agent) for agent in range(len(self.counts))}
        heap = sorted(keys.values())
        while keys:
            entry = heapq.heappop(heap)
            agent = entry[-1]
            if keys.get(agent) != entry:
                continue
            del keys[agent]
            around = self.neighbours[agent]
            changed = set(around)
            if entry[0] and len(around) <= 40:
                for first in around:
                    for second in around - self.neighbours[first]:
                        if first < second:
                            changed |= self.neighbours[first] & self.neighbours[second]
            yield agent
            for other in changed - {agent}:
                keys[other] = key(other)
                heapq.heappush(heap, keys[other])


def follow_order(layout: Layout, order: Iterable[int], max_cells: int) -> Elimination:
    return _Graph(layout).follow(order, max_cells)


def is_narrow(layout: Layout, max_cells: int) -> bool:
    """A quick test, by minimum fill alone. Minimum degree, which is quicker, rules out most."""
    if layout.num_agents > 64:
        graph = _Graph(layout)
        if not graph.follow(graph.min_degree(), FAR_MISS * max_cells).complete:
            return False
    graph = _Graph(layout)
    return graph.follow(graph.min_fill([0] * layout.num_agents), max_cells).complete


def find_order(layout: Layout, max_cells: int) -> Elimination:
    """Returns the cheapest of several orders. It is incomplete if all pass `max_cells`."""
    rng = np.random.default_rng(0)
    size = layout.num_agents

    def min_fill(spread: float, limit: int) -> Elimination:
        graph = _Graph(layout)
        return graph.follow(graph.min_fill((spread * rng.random(size)).tolist()), limit)

    def better(first: Elimination, second: Elimination) -> Elimination:
        return min(first, second, key=lambda found: (not found.complete, found.num_cells))

    # A near miss is followed further, to see whether restarts have a chance.
    best = min_fill(0, NEAR_MISS * max_cells)
    if best.num_cells > 16 * size:
        # Grids and other banded graphs do better with a sweep than with any greedy rule.
        for sweep in (range(size), layout.banded_order().tolist()):
            found = follow_order(layout, sweep, min(best.num_cells, NEAR_MISS * max_cells))
            best = better(best, found) if found.complete else best
    for restart in range(MAX_RESTARTS):
        if not best.complete or best.num_cells < (restart + 1) * CELLS_PER_RESTART * size:
            break
        best = better(best, min_fill(1 + restart % 3, best.num_cells))
    return best._replace(complete=best.complete and best.num_cells <= max_cells)
