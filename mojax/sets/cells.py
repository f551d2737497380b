"""Where in a region of weights each payoff is best, and how large that part is. Host, float64.

Payoffs here are maximised. An importance is a weight times the objectives' scale, summing to 1.
Sizes and samples are uniform in the importances.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from mojax.sets.corners import find_corners
from mojax.sets.frame import EPS
from mojax.sets.hull import Corners
from mojax.sets.region import Region


class Regions(NamedTuple):
    """For each vector, the weights at which it is best. It may have none."""

    weights: list[np.ndarray]  # [corner, objective]: the region is their hull; each sums to 1
    importances: list[np.ndarray]  # the same corners; with 3 objectives, in order around it
    shares: np.ndarray  # [vector]: of all importances
    centres: np.ndarray  # [vector, objective]: its mean importance, or NaN


def corners_in(payoffs: np.ndarray, region: Region) -> Corners:
    """Returns the corners of every piece, with members that index `payoffs`."""
    kept, whole = find_corners(payoffs, np.zeros(payoffs.shape[1]))
    if region.is_whole:
        return whole._replace(members=kept[whole.members])
    centred, parts = payoffs[kept] - payoffs[kept].max(0), []
    for rays in region.pieces:
        # No centred term is positive, so only the payoffs' own last digits can outweigh a sum's.
        own, found = find_corners(centred @ rays.T, 4 * EPS * rays @ np.abs(payoffs[kept].max(0)))
        parts.append((found.weights @ rays, found.sizes, kept[own[found.members]]))
    return Corners(*map(np.concatenate, zip(*parts, strict=True)))


def to_importance(weights: np.ndarray, scale: np.ndarray) -> np.ndarray:
    return weights * scale / (weights @ scale)[..., None]


def measure(corners: Corners, count: int, region: Region, scale: np.ndarray) -> Regions:
    importances = to_importance(corners.weights, scale)
    pieces = to_importance(region.pieces, scale)
    rays = pieces[_volumes(pieces).argmax()]
    # Coordinates in which the largest piece is the unit simplex, however thin or flat it is.
    points = (importances - rays[0]) @ np.linalg.pinv(rays[1:] - rays[0])
    owners = np.repeat(np.arange(len(corners.sizes)), corners.sizes)[np.argsort(corners.members)]
    ends = np.cumsum(np.bincount(corners.members, minlength=count))
    sizes, centres, outlines = np.zeros(count), np.full((count, len(scale)), np.nan), []
    for vector, own in enumerate(np.split(owners, ends[:-1])):
        if len(own):
            vertices, facets = _outline(points[own])
            middle = own[vertices]
            volumes = np.abs(np.linalg.det(points[own[facets]] - points[middle].mean(0)))
            apex = importances[middle].mean(0)
            means = (importances[own[facets]].sum(1) + apex) / len(rays)
            sizes[vector], own = volumes.sum(), middle
            centres[vector] = volumes @ means / sizes[vector] if sizes[vector] else apex
        outlines.append(own)
    if not sizes.any():  # the whole region is flat to rounding, so its corners stand for it
        sizes = np.array([len(own) for own in outlines], float)
    return Regions(
        [corners.weights[own] for own in outlines],
        [importances[own] for own in outlines],
        sizes / sizes.sum(),
        centres,
    )


def _outline(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the vertices of the points' hull, and its boundary as simplices."""
    size = points.shape[1]
    if size < 2:
        ends = np.array([points.argmin(), points.argmax()] if size else [0])
        return ends, ends[:, None][:, :size]
    centred = points - points.mean(0)
    try:
        hull = ConvexHull(centred)
        # Past three dimensions, Qhull's split of a flat facet may overlap itself.
        facets = hull.simplices if size < 4 else ConvexHull(centred, qhull_options="QJ").simplices
    except QhullError:  # it is flat to rounding
        return np.arange(len(points)), np.empty((0, size), int)
    return hull.vertices, facets


def _volumes(pieces: np.ndarray) -> np.ndarray:
    return np.linalg.svd(pieces[:, 1:] - pieces[:, :1], compute_uv=False).prod(1) + 1e-300


def sample(region: Region, scale: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Returns importances [sample, objective]."""
    pieces = to_importance(region.pieces, scale)
    volumes = _volumes(pieces)
    chosen = rng.choice(len(pieces), count, p=volumes / volumes.sum())
    return np.einsum("si,sij->sj", rng.dirichlet(np.ones(pieces.shape[1]), count), pieces[chosen])


def telling_pair(points: np.ndarray, importances: np.ndarray) -> tuple[int, int]:
    """Returns two scaled `points` that divide the importances about evenly, and lie far apart."""
    rng, values = np.random.default_rng(0), points @ importances.T
    winners = values.argmax(0)
    rivals = np.append(rng.permutation(winners), rng.integers(len(points), size=len(winners)))
    first = np.append(winners, winners)
    second = np.where(rivals == first, (first + 1) % len(points), rivals)
    imbalance = np.abs((values[first] > values[second]).mean(1) - 0.5)
    distances = np.linalg.norm(points[first] - points[second], axis=1)
    best = np.where(imbalance <= imbalance.min() + 0.03, distances, -1).argmax()
    return int(first[best]), int(second[best])
