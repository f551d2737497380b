"""The fastest route without mojax: linear support in rounds, toulbar2 at each corner weight."""

import multiprocessing
import os

import numpy as np
import pytoulbar2
from scipy.spatial import HalfspaceIntersection, KDTree

RESOLUTION = 6  # decimal digits of toulbar2's costs


def warm_pool():
    pool = multiprocessing.get_context("spawn").Pool(os.cpu_count())
    pool.map(_solve, [(np.array([[0, 1]]), np.ones((1, 2, 2, 1)), np.ones((50, 1)), 0)] * 64, 1)
    return pool


def _solve(task):
    scopes, tables, weights, vac = task
    payoffs = []
    for weight in weights:
        network = pytoulbar2.CFN(resolution=RESOLUTION, vac=vac)
        network.AddVariables(int(scopes.max()) + 1, "x", 0, tables.shape[1] - 1)
        network.AddFunctions(scopes, -(tables @ weight))
        action = np.array(network.Solve()[0])
        payoffs.append(tables[np.arange(len(scopes)), *action[scopes].T].sum(0))
    return payoffs


def _corners(payoffs):
    count, size = payoffs.shape
    top = payoffs.max() + 100
    halfspaces = np.zeros((count + size + 1, size + 1))
    halfspaces[:count] = np.column_stack(
        [payoffs[:, :-1] - payoffs[:, -1:], -np.ones(count), payoffs[:, -1]]
    )
    halfspaces[count:-2, : size - 1] = -np.eye(size - 1)
    halfspaces[-2, : size - 1], halfspaces[-2, -1] = 1, -1
    halfspaces[-1, -2:] = 1, -top
    interior = np.append(np.full(size - 1, 1 / size), top - 50)
    points = HalfspaceIntersection(halfspaces, interior).intersections
    head = points[points[:, -1] < top - 1, :-1]
    return np.unique(np.column_stack([head, 1 - head.sum(1)]).clip(0).round(8), axis=0)


def coverage_set(pool, scopes, tables, vac):
    """Returns the payoffs of a pairwise graph's coverage set, and the weights that were solved."""
    size = tables.shape[-1]
    payoffs, solved, weights = np.empty((0, size)), np.empty((0, size)), np.eye(size)
    while len(weights):
        chunks = np.array_split(weights, min(4 * os.cpu_count(), len(weights)))
        found = pool.map(_solve, [(scopes, tables, chunk, vac) for chunk in chunks], 1)
        payoffs = np.unique(np.vstack([payoffs, *found]), axis=0)
        solved = np.vstack([solved, weights])
        weights = _corners(payoffs)
        weights = weights[KDTree(solved).query(weights)[0] > 1e-7]
    return payoffs, solved
