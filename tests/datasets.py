"""Readers for the public problems, which only tests and benchmarks need."""

import itertools
import json

import numpy as np

import mojax


def max_cut(folder, scale=None):
    """With `scale`, weights are multiplied by it and rounded."""
    graphs = [json.loads(path.read_text()) for path in sorted(folder.glob("problem_graph_*.json"))]
    factors = []
    for objective, graph in enumerate(graphs):
        for link in graph["links"]:
            table = np.zeros((2, 2, len(graphs)))
            table[..., objective] = (1 - np.eye(2)) * (
                round(scale * link["weight"]) if scale else link["weight"]
            )
            factors.append(((link["source"], link["target"]), table))
    return mojax.from_factors([2] * len(graphs[0]["nodes"]), factors)


def set_packing(path):
    numbers = iter(map(int, path.read_text().split()))
    num_constraints, size = next(numbers), next(numbers)
    rewards = np.array(list(itertools.islice(numbers, 2 * size))).reshape(2, size).T
    factors = [((agent,), [[0, 0], reward]) for agent, reward in enumerate(rewards)]
    not_both = np.array([[[0, 0], [0, 0]], [[0, 0], [-np.inf, -np.inf]]])
    for _ in range(num_constraints):
        members = [next(numbers) - 1 for _ in range(next(numbers))]
        factors += [(pair, not_both) for pair in itertools.combinations(members, 2)]
    return mojax.from_factors([2] * size, factors)


def landscape(path):
    rows = [
        line.split() for line in path.read_text().splitlines() if line.strip() and line[0] != "c"
    ]
    num_objectives, size, degree = map(int, rows[0][3:])
    end = 2 + size * (degree + 1)
    links = np.array(rows[2:end], int)[:, 0].reshape(size, degree + 1)
    tables = np.array(rows[end + 1 :], float).reshape(size, *[2] * (degree + 1), num_objectives)
    # The first link is the lowest bit, so it is the last axis.
    return mojax.from_factors([2] * size, [(links[:, ::-1], tables / size)])


def published_set(path, num_objectives):
    return np.loadtxt(path, skiprows=1, usecols=range(num_objectives))


def covboost(folder):
    means = np.loadtxt(folder / "covboost_means.csv", delimiter=",", skiprows=1, usecols=(3, 4, 5))
    variances = np.loadtxt(folder / "covboost_variances.csv", delimiter=",", skiprows=1, usecols=1)
    return mojax.bandits.Gaussian(means, np.sqrt(variances))


def sorting_networks(folder, std=0.25):
    """The file has no noise. It is standardised, and `std` is in those units."""
    means = np.loadtxt(folder / "snw_206.csv", delimiter=",", skiprows=1, usecols=(3, 4))
    return mojax.bandits.Gaussian((means - means.mean(0)) / means.std(0), std, minimize=0)
