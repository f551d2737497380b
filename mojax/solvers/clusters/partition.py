"""Eliminates agents on paper, splitting each bucket that would be too wide. Host."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from mojax.solvers.layout import Layout

Scope = frozenset[int]


class Cluster(NamedTuple):
    """A mini-bucket. Factors are numbered as in the layout, and then each cluster's message."""

    scope: Scope
    inputs: list[int]


class Bucket(NamedTuple):
    agent: int
    clusters: list[Cluster]


def partition(
    layout: Layout, fits: Callable[[Scope], bool], order: Iterable[int] | None = None
) -> Iterator[Bucket]:
    """Yields the buckets. A cluster is a scope that `fits`, or else lies within a factor's.

    With no `order`, the agent with the fewest neighbours goes next. If its bucket does not fit,
    its busiest neighbour is split instead, into clusters that join no new agents. The split agents
    are then few, and they are the ones on which a search does best to branch.
    """
    scopes = [frozenset(scope) for stack in layout.factors for scope in stack.scopes.tolist()]
    waiting: list[set[int]] = [set() for _ in range(layout.num_agents)]
    around = [{agent} for agent in range(layout.num_agents)]
    for number, scope in enumerate(scopes):
        for agent in scope:
            waiting[agent].add(number)
            around[agent] |= scope

    def is_whole(agent: int) -> bool:
        size = len(around[agent])
        return any(len(scopes[k]) == size for k in waiting[agent]) or fits(frozenset(around[agent]))

    def is_clique(scope: Scope) -> bool:
        return all(scope <= around[agent] for agent in scope) and fits(scope)

    for agent in _greedy(around, is_whole) if order is None else order:
        numbers = sorted(waiting[agent])
        if is_whole(agent):
            clusters = [Cluster(frozenset(around[agent]), numbers)]
        else:
            clusters = _pack(numbers, scopes, is_clique)
        for scope, inputs in clusters:
            scopes.append(scope - {agent})
            for other in scopes[-1]:
                waiting[other].difference_update(inputs)
                waiting[other].add(len(scopes) - 1)
                around[other] |= scope
                around[other].remove(agent)
        yield Bucket(agent, clusters)


def _greedy(around: list[set[int]], is_whole: Callable[[int], bool]) -> Iterator[int]:
    """Yields the next agent, each time that the last has been taken out of `around`."""

    def key(agent: int) -> tuple[int, int, int]:
        near = around[agent]
        fill = sum(len(near) - len(near & around[k]) for k in near) if len(near) < 8 else 0
        return len(near), fill, agent

    keys = {agent: key(agent) for agent in range(len(around))}
    heap = sorted(keys.values())
    while keys:
        agent = heap[0][-1]
        if keys.get(agent) != heap[0]:
            heapq.heappop(heap)
            continue
        if not is_whole(agent):
            agent = max(around[agent], key=lambda other: (len(around[other]), other))
        del keys[agent]
        yield agent
        for other in around[agent] - {agent}:
            keys[other] = key(other)
            heapq.heappush(heap, keys[other])


def _pack(numbers: list[int], scopes: list[Scope], fits: Callable[[Scope], bool]) -> list[Cluster]:
    """Puts each table, widest first, into the recent cluster that it widens least."""
    clusters: list[Cluster] = []
    for number in sorted(numbers, key=lambda number: -len(scopes[number])):
        scope = scopes[number]
        options = [
            (len(scope - cluster.scope), -len(scope & cluster.scope), at)
            for at, cluster in enumerate(clusters[-32:], max(len(clusters) - 32, 0))
            if scope <= cluster.scope or fits(scope | cluster.scope)
        ]
        if options:
            at = min(options)[-1]
            clusters[at] = Cluster(clusters[at].scope | scope, [*clusters[at].inputs, number])
        else:
            clusters.append(Cluster(scope, [number]))
    return clusters
