"""Seeded families of graphs. Each gives stacks of scopes and tables, for a number of agents."""

import functools
import itertools

import numpy as np

import mojax


def _fill(scopes, num_actions=2, num_objectives=3, change=lambda tables, rng: tables):
    scopes, rng = np.array(list(scopes)), np.random.default_rng(7)
    shape = (len(scopes), *[num_actions] * scopes.shape[1], num_objectives)
    return [(scopes, change(rng.uniform(0, 10, shape), rng))]


def sparse(size, **options):
    return _fill(mojax.random_graph(7, size).structure.scopes[0], **options)


def grid(size):
    cells = np.arange(round(size**0.5) ** 2).reshape(round(size**0.5), -1)
    pairs = (np.stack([x[:-1], x[1:]], -1).reshape(-1, 2) for x in (cells, cells.T))
    return _fill(np.vstack(list(pairs)))


def tree(size):
    rng = np.random.default_rng(7)
    return _fill((rng.integers(k), k) for k in range(1, size))


def hubs(size):
    """Each new agent joins two earlier ones, in proportion to their degrees."""
    rng, ends = np.random.default_rng(7), [0, 1]
    for agent in range(2, size):
        for other in {ends[k] for k in rng.integers(len(ends), size=2)}:
            ends += [other, agent]
    return _fill(np.reshape(ends, (-1, 2)))


def dense(size):
    return _fill(itertools.combinations(range(size), 2))


def landscape(size, arity, num_objectives=3, seed=7):
    """As an rMNK landscape with K = arity - 1, and independent objectives."""
    rng = np.random.default_rng(seed)
    scopes = (
        [k, *(k + 1 + rng.choice(size - 1, arity - 1, replace=False)) % size] for k in range(size)
    )
    return _fill(scopes, num_objectives=num_objectives)


def _correlate(tables, rng, sign):
    return 0.3 * tables + 0.7 * (
        tables[..., :1] if sign > 0 else tables - tables.mean(-1, keepdims=True)
    )


def _forbid(tables, rng):
    """A quarter of the cells, but none of one hidden joint action: all zeros."""
    is_forbidden = rng.random(tables.shape[:-1]) < 0.25
    is_forbidden[:, 0, 0] = False
    return np.where(is_forbidden[..., None], -np.inf, tables)


def _with(**options):
    return functools.partial(sparse, **options)


# Each family's small, usual and large numbers of agents. Large is ten times usual, where a solver
# that is exponential in the graph's width or in the objectives can finish that.
FAMILIES = {
    "grid": (grid, 9, 64, 625),
    "tree": (tree, 10, 100, 1000),
    "hubs": (hubs, 10, 100, 1000),
    "dense": (dense, 8, 18, 30),
    "ternary": (functools.partial(landscape, arity=3), 10, 40, 150),
    "5-ary": (functools.partial(landscape, arity=5), 10, 24, 40),
    "5 actions": (_with(num_actions=5), 8, 25, 50),
    "20 actions": (_with(num_actions=20), 5, 10, 16),
    "2 objectives": (_with(num_objectives=2), 10, 150, 1500),
    "4 objectives": (_with(num_objectives=4), 10, 40, 400),
    "6 objectives": (_with(num_objectives=6), 6, 14, 20),
    "correlated": (_with(change=functools.partial(_correlate, sign=1)), 10, 100, 1000),
    "opposed": (_with(change=functools.partial(_correlate, sign=-1)), 10, 100, 1000),
    "ties": (_with(change=lambda tables, _: np.floor(tables / 5)), 10, 100, 1000),
    "forbidden": (_with(num_actions=3, change=_forbid), 10, 60, 600),
}
