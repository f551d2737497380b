"""Random graphs, as in Roijers et al., Variational Multi-Objective Coordination. Host."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from mojax.checks import check_counts
from mojax.graphs.factors import from_factors
from mojax.graphs.graph import Graph
from mojax.graphs.structure import check_size


def random_graph(
    seed: int = 0,
    num_agents: int = 150,
    num_factors: int | None = None,
    num_objectives: int = 3,
    num_actions: int = 2,
) -> Graph:
    """Returns a connected graph of pairwise factors with payoffs uniform in [0, 10].

    The scopes are distributed as if random edges of the complete graph were removed, never one
    that would cut it, until `num_factors` remain: by default 1.8 for each agent.

    >>> random_graph(seed=0, num_agents=150).num_factors
    270
    """
    check_counts(least=0, seed=seed, num_factors=num_factors or 0)
    check_counts(num_agents=num_agents, num_objectives=num_objectives, num_actions=num_actions)
    num_pairs = num_agents * (num_agents - 1) // 2
    if num_factors is None:
        num_factors = min(round(1.8 * num_agents), num_pairs)
    if not num_agents - 1 <= num_factors <= num_pairs:
        raise ValueError(
            f"A connected graph of {num_agents} agents has {num_agents - 1} to {num_pairs} "
            f"pairwise factors; got num_factors={num_factors}."
        )
    check_size(num_agents * num_actions, num_factors * num_actions**2, num_objectives)

    rng = np.random.default_rng(seed)
    scopes = _connected_scopes(rng, num_agents, num_factors)
    tables = rng.uniform(0, 10, (num_factors, num_actions, num_actions, num_objectives))
    return from_factors(np.full(num_agents, num_actions), [(scopes, tables)])


def _connected_scopes(rng: np.random.Generator, num_agents: int, num_factors: int) -> np.ndarray:
    """Draws the edges that the removals would leave, without building the complete graph.

    Read the order of removal backwards. What survives is the spanning tree that Kruskal's
    algorithm takes from that order, and the first of the other edges.
    """
    codes = rng.choice(num_agents * (num_agents - 1) // 2, num_factors, replace=False)
    high = ((1 + np.sqrt(1 + 8.0 * codes)) / 2).astype(np.int64)
    edges = np.column_stack([codes - high * (high - 1) // 2, high])
    in_tree = _first_forest(edges, num_agents)
    kept = [edges[in_tree], edges[~in_tree][: num_factors - num_agents + 1]]

    count, component = _components(edges, num_agents)
    while count > 1:
        # Later edges matter only between components, so skip those inside the largest.
        largest = np.bincount(component).argmax()
        outside = np.flatnonzero(component != largest)
        size = 2 * len(outside)
        edges = np.column_stack([rng.choice(outside, size), rng.integers(num_agents, size=size)])
        # An edge with both ends outside is drawn twice as often.
        edges = edges[(component[edges[:, 1]] == largest) | (rng.random(size) < 0.5)]
        kept.append(edges[_first_forest(component[edges], count)])
        count, joined = _components(component[edges], count)
        component = joined[component]
    scopes = np.sort(np.concatenate(kept), axis=1)
    return scopes[np.lexsort(scopes.T[::-1])]


def _first_forest(edges: np.ndarray, num_nodes: int) -> np.ndarray:
    """Marks the edges that, taken in order, join two components."""
    low, high = np.sort(edges, axis=1).T.astype(np.int64)
    _, first = np.unique(low * num_nodes + high, return_index=True)
    first = first[low[first] != high[first]]
    ends = (low[first].astype(np.int32), high[first].astype(np.int32))
    forest = minimum_spanning_tree(coo_array((first + 1.0, ends), shape=(num_nodes, num_nodes)))
    chosen = np.zeros(len(edges), bool)
    chosen[forest.data.astype(np.int64) - 1] = True
    return chosen


def _components(edges: np.ndarray, num_nodes: int) -> tuple[int, np.ndarray]:
    matrix = coo_array((np.ones(len(edges)), tuple(edges.T)), shape=(num_nodes, num_nodes))
    return connected_components(matrix, directed=False)
