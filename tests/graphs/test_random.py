import collections
import itertools

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.stats import chi2_contingency

import mojax
from mojax.graphs.random import _connected_scopes


def is_connected(edges, size):
    matrix = coo_array((np.ones(len(edges)), tuple(np.transpose(edges))), shape=(size, size))
    return connected_components(matrix, directed=False)[0] == 1


@pytest.mark.parametrize(
    ("size", "count"), [(2, 1), (5, 10), (40, 39), (150, 270), (50_000, 90_000)]
)
def test_the_graph_is_connected_and_simple(size, count):
    graph = mojax.random_graph(1, size, count)

    (scopes,), (tables,) = graph.structure.scopes, graph.tables
    assert len(np.unique(scopes, axis=0)) == count
    assert (scopes[:, 0] < scopes[:, 1]).all()
    assert is_connected(scopes, size)
    assert tables.shape == (count, 2, 2, 3)
    assert 0 <= tables.min() <= tables.max() <= 10


def test_the_seed_decides_the_graph():
    first, again, other = (mojax.random_graph(seed, 30) for seed in (1, 1, 2))

    assert first.structure == again.structure != other.structure
    np.testing.assert_array_equal(first.tables[0], again.tables[0])


def by_removal(rng, size, count):
    """The paper's procedure, word for word."""
    edges = set(itertools.combinations(range(size), 2))

    def connected():
        reached = {0}
        for _ in range(size):
            reached |= {agent for edge in edges if reached & set(edge) for agent in edge}
        return len(reached) == size

    for edge in map(tuple, rng.permutation(sorted(edges)).tolist()):
        if len(edges) > count:
            edges.remove(edge)
            if not connected():
                edges.add(edge)
    return sorted(edges)


@pytest.mark.slow
@pytest.mark.parametrize("count", [5, 6])
def test_scopes_are_distributed_as_by_removing_edges(count):
    rng = np.random.default_rng(0)

    def degrees(draw):
        samples = (sorted(np.bincount(np.ravel(draw(rng, 6, count))).tolist()) for _ in range(2500))
        return collections.Counter(map(tuple, samples))

    ours, papers = degrees(_connected_scopes), degrees(by_removal)

    table = [[counter[key] for key in ours | papers] for counter in (ours, papers)]
    assert chi2_contingency(table).pvalue > 0.01


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_agents": 0}, "num_agents"),
        ({"num_agents": 10, "num_factors": 8}, "9 to 45"),
        ({"num_agents": 10, "num_factors": 46}, "9 to 45"),
        ({"num_agents": 10**10}, "the limit is"),
        ({"num_objectives": 10**9}, "objectives; the limit"),
        ({"num_actions": 2.5}, "num_actions"),
    ],
)
def test_impossible_sizes_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        mojax.random_graph(**options)
