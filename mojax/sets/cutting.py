"""Finds corners one vector at a time, where magnitudes lie too far apart for Qhull. Host.

Beside a payoff of -1e15, no one scale shows Qhull the differences among payoffs near 1. This is
the double description method, which needs no scale but is slower. Ties that only rounding breaks
would make it lose corners, so it keeps each corner in whole numbers and decides them exactly.
"""

import math

import numpy as np

from mojax.sets.frame import EPS, noise_of
from mojax.sets.hull import Corners


def lone_corners(size: int) -> Corners:
    """Returns the corners of the first vector alone."""
    ones = np.ones(size, np.int64)
    return Corners(np.eye(size), ones, ones - 1, np.diag(ones).astype(object))


def cut(payoffs: np.ndarray, corners: Corners, new: int, resolution: np.ndarray) -> Corners:
    """Returns the corners once the vector `new` has joined. Members index `payoffs`."""
    vector, best = payoffs[new], payoffs[corners.members[corners.starts]]
    leads = np.einsum("ij,ij->i", corners.weights, vector - best)
    sizes = np.abs(vector) + np.abs(best)
    if (leads <= np.einsum("ij,ij->i", corners.weights, noise_of(sizes, resolution))).all():
        return corners
    reached = leads >= -2 * len(vector) * EPS * np.einsum("ij,ij->i", corners.weights, sizes)

    # Only the corners of the vectors that may lose a corner take part.
    losers = np.isin(corners.members, corners.select(reached).members)
    near = np.logical_or.reduceat(losers, corners.starts)
    vectors, local = corners.select(near).renumber()
    assert local.exact is not None
    whole = _whole_numbers(payoffs[np.append(vectors, new)])
    exact_leads = (local.exact * (whole[-1] - whole[local.members[local.starts]])).sum(1)
    beaten, safe = exact_leads > 0, exact_leads < 0
    is_member = np.zeros((len(local.sizes), len(vectors)), bool)
    is_member[np.repeat(np.arange(len(local.sizes)), local.sizes), local.members] = True

    first, second = _edges(is_member, local.exact == 0, beaten, safe)
    crossings = exact_leads[first, None] * local.exact[second]
    crossings -= exact_leads[second, None] * local.exact[first]
    crossings //= np.array([math.gcd(*row) for row in crossings], object)[:, None]
    shared = is_member[first] & is_member[second]

    # A loser with no safe corner is needless. An extreme weight stays a corner, whoever wins there.
    is_member &= is_member[safe].any(0) | ~is_member[beaten].any(0)
    is_member[beaten] = False
    stays = ~beaten | ((local.exact != 0).sum(1) == 1)
    has_new = np.append(~safe[stays], np.ones(len(shared), bool))
    members = np.column_stack([np.vstack([is_member[stays], shared]), has_new])
    changed = Corners(
        weights=np.vstack(
            [local.weights[stays], (crossings / crossings.sum(1)[:, None]).astype(float)]
        ),
        sizes=members.sum(1),
        members=np.append(vectors, new)[members.nonzero()[1]],
        exact=np.vstack([local.exact[stays], crossings]),
    )
    return corners.select(~near).join(changed)


def _whole_numbers(array: np.ndarray) -> np.ndarray:
    """Returns Python integers: the floats, all multiplied by one power of two."""
    fractions, exponents = np.frexp(array)
    mantissas = np.ldexp(fractions, 53).astype(np.int64).astype(object)
    return mantissas << (exponents - exponents.min()).astype(object)


def _edges(
    is_member: np.ndarray, on_face: np.ndarray, beaten: np.ndarray, safe: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the pairs of a beaten and a safe corner that an edge joins.

    Two corners are joined if no third has all the vectors and faces that they share.
    """
    tight = np.hstack([is_member, on_face]).astype(np.float32)
    first, second = np.nonzero(tight[beaten] @ tight[safe].T >= on_face.shape[1] - 1)
    first, second = np.flatnonzero(beaten)[first], np.flatnonzero(safe)[second]
    shared = tight[first] * tight[second]
    alone = (shared @ tight.T == shared.sum(1, keepdims=True)).sum(1) == 2
    joined = alone & shared[:, : is_member.shape[1]].any(1)
    return first[joined], second[joined]
