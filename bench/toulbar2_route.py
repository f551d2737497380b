"""The fastest route without mojax: linear support in rounds, toulbar2 at each corner weight."""

import multiprocessing
import os

import numpy as np
import pytoulbar2
from scipy.spatial import HalfspaceIntersection, KDTree

RESOLUTION = 6  # decimal digits of toulbar2's costs


def warm_pool():
    pool = multiprocessing.get_context("spawn").Pool(os.cpu_count())
    stacks = [(np.array([[0, 1]]), np.ones((1, 2, 2, 1)))]
    pool.map(solve, [(stacks, np.ones((50, 1)), 0)] * 64, 1)
    return pool


def solve(task):
    """Returns the best payoff at each weight. All agents have the same number of actions."""
    stacks, weights, vac = task
    num_agents = 1 + max(int(scopes.max()) for scopes, _ in stacks)
    finite = [np.where(tables > -np.inf, tables, 0) for _, tables in stacks]
    top = 1 + 2 * sum(np.abs(tables).sum() for tables in finite)
    payoffs = []
    for weight in weights:
        network = pytoulbar2.CFN(resolution=RESOLUTION, vac=vac)
        network.AddVariables(num_agents, "x", 0, stacks[0][1].shape[1] - 1)
        for (scopes, tables), allowed in zip(stacks, finite, strict=True):
            costs = np.where(tables[..., 0] > -np.inf, -(allowed @ weight), top)
            if scopes.shape[1] <= 3:
                network.AddFunctions(scopes[:, 0] if scopes.shape[1] == 1 else scopes, costs)
                continue
            for scope, table in zip(scopes.tolist(), costs, strict=True):
                network.AddFunction(scope, table.ravel().tolist())
        action = np.array(network.Solve()[0])
        payoffs.append(sum(t[np.arange(len(s)), *action[s].T].sum(0) for s, t in stacks))
    return payoffs


def corners(payoffs):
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


def coverage_set(pool, stacks, vac, rtol=0.0):
    """Returns the payoffs of a coverage set, and the weights that were solved.

    `stacks` has pairs of scopes and tables. A vector is kept if it gains more than `rtol`.
    """
    size = stacks[0][1].shape[-1]
    payoffs, solved, weights = np.empty((0, size)), np.empty((0, size)), np.eye(size)
    while len(weights):
        chunks = np.array_split(weights, min(4 * os.cpu_count(), len(weights)))
        found = np.vstack(pool.map(solve, [(stacks, chunk, vac) for chunk in chunks], 1))
        if rtol and len(payoffs):
            known = (weights @ payoffs.T).max(1)
            found = found[(weights * found).sum(1) > known + rtol * np.abs(known)]
        payoffs = np.unique(np.vstack([payoffs, found]), axis=0)
        solved = np.vstack([solved, weights])
        weights = corners(payoffs)
        weights = weights[KDTree(solved).query(weights)[0] > 1e-7]
    return payoffs, solved
