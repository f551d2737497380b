"""Finds corners one vector at a time, where magnitudes lie too far apart for Qhull. Host.

Beside a payoff of -1e15, no one scale shows Qhull the differences among payoffs near 1. This is
the double description method, which needs no scale: a new corner is a positive combination of two
old ones, so each coordinate keeps its own precision. It is much slower.
"""

import numpy as np

from mojax.sets.frame import EPS
from mojax.sets.hull import Corners


def cut(payoffs: np.ndarray, corners: Corners, new: int, resolution: np.ndarray) -> Corners:
    """Returns the corners once the vector `new` has joined. Members index `payoffs`."""
    vector, best = payoffs[new], payoffs[corners.members[corners.starts]]
    leads = np.einsum("ij,ij->i", corners.weights, vector - best)
    noise = np.einsum(
        "ij,ij->i", corners.weights, 16 * EPS * (np.abs(vector) + np.abs(best)) + 2 * resolution
    )
    beaten, safe = leads > noise, leads < -noise
    if not beaten.any():
        return corners

    # Only the corners of the vectors that lose a corner take part, with those that tie.
    losers = np.isin(corners.members, corners.select(beaten).members)
    near = np.logical_or.reduceat(losers, corners.starts) | ~safe
    vectors, local = corners.select(near).renumber()
    beaten, safe = beaten[near], safe[near]
    is_member = np.zeros((len(local.sizes), len(vectors)), bool)
    is_member[np.repeat(np.arange(len(local.sizes)), local.sizes), local.members] = True

    first, second = _edges(np.hstack([is_member, local.weights == 0]), len(vectors), beaten, safe)
    shared = is_member[first] & is_member[second]
    gains = vector - payoffs[vectors[shared.argmax(1)]]
    above, below = (
        np.abs((local.weights[end] * gains).sum(1, keepdims=True)) for end in (first, second)
    )
    crossings = (above * local.weights[second] + below * local.weights[first]) / (above + below)

    # A loser with no safe corner is needless. An extreme weight stays a corner, whoever wins there.
    is_member &= is_member[safe].any(0) | ~is_member[beaten].any(0)
    is_member[beaten] = False
    stays = ~beaten | (np.count_nonzero(local.weights, axis=1) == 1)
    has_new = np.append(~safe[stays], np.ones(len(shared), bool))
    members = np.column_stack([np.vstack([is_member[stays], shared]), has_new])
    weights = np.vstack([local.weights[stays], crossings])
    changed = Corners(weights, members.sum(1), np.append(vectors, new)[members.nonzero()[1]])
    return corners.select(~near).join(changed)


def _edges(
    tight: np.ndarray, num_vectors: int, beaten: np.ndarray, safe: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the pairs of a beaten and a safe corner that an edge joins.

    `tight` is [corner, vector, then face of the simplex]. Two corners are joined if no third is
    tight wherever both are.
    """
    counts = tight.astype(np.float32)
    first, second = np.nonzero(counts[beaten] @ counts[safe].T >= tight.shape[1] - num_vectors - 1)
    first, second = np.flatnonzero(beaten)[first], np.flatnonzero(safe)[second]
    shared = counts[first] * counts[second]
    alone = (shared @ counts.T == shared.sum(1, keepdims=True)).sum(1) == 2
    joined = alone & shared[:, :num_vectors].any(1)
    return first[joined], second[joined]
