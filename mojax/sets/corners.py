"""Cuts payoffs down to those that some weight needs, and finds their corners. Host, float64.

Everything here is maximised. A vector stays only if some weight prefers it by more than rounding,
whatever the objectives' units. Each function returns the indices of the vectors that stay, and
their corners in the user's units, with members that index those vectors.
"""

import numpy as np

from mojax.sets.cutting import cut, lone_corners
from mojax.sets.frame import Frame, noise_of
from mojax.sets.hull import Corners, intersect, needless
from mojax.sets.lookups import best_rows


def find_corners(payoffs: np.ndarray, resolution: np.ndarray) -> tuple[np.ndarray, Corners]:
    pool = np.arange(len(payoffs))
    while True:
        frame = Frame.around(payoffs[pool], resolution)
        if frame.is_coarse:
            return _cut_with_each(payoffs, lone_corners(len(resolution)), resolution)
        kept, corners = _find_in_frame(payoffs[pool], frame)
        best = payoffs[pool[kept]]
        if _suits(frame, best, resolution):
            return pool[kept], corners
        # A useless outlier set the scale, and may have hidden others. Look again without it.
        near = (payoffs[pool] >= best.min(0) - 16 * frame.noise).all(1)
        pool = pool[kept] if near.all() else pool[near]


def update_corners(
    payoffs: np.ndarray, old: Corners, resolution: np.ndarray
) -> tuple[np.ndarray, Corners]:
    """As `find_corners`, where `old` holds the corners of the first payoffs, a minimal set.

    A few new vectors change only the corners that they reach, and the corners that replace those
    depend only on the vectors that met there. So Qhull is given just these.
    """
    num_old = int(old.members.max()) + 1
    frame = Frame.around(payoffs, resolution)
    if frame.is_coarse and old.exact is not None:
        return _cut_with_each(payoffs, old, resolution)
    is_few = len(payoffs) - num_old <= min(num_old / 6, 1000)
    if not is_few or frame.is_coarse or not frame.ranges.all():
        return find_corners(payoffs, resolution)
    points, noise = (payoffs - frame.ideal) / frame.scale, frame.noise / frame.scale

    def lifted(corners: Corners, weights: np.ndarray) -> np.ndarray:
        """Rows whose product with (u, -1) is the lead of `u` at a corner, in units of noise."""
        values = np.einsum("ij,ij->i", weights, points[corners.members[corners.starts]])
        return np.column_stack([weights, values]) / (weights @ noise)[:, None]

    tests = lifted(old, frame.place(old.weights)[0])
    new = np.column_stack([points[num_old:], -np.ones(len(points) - num_old)])
    useful = best_rows(new, tests)[1] > 1
    if not useful.any():
        return np.arange(num_old), old

    # Ties are common, so corners that are nearly reached are replaced too. With the three
    # thresholds nested, rounding can repeat a corner but cannot lose one.
    leads = best_rows(tests, new[useful])[1]
    local = np.append(np.unique(old.select(leads > -64).members), num_old + np.flatnonzero(useful))
    found = intersect(points[local], noise)
    found = found._replace(members=local[found.members])
    found = found.select(best_rows(lifted(found, found.weights), new[useful])[1] > -32)
    found = found._replace(weights=frame.unplace(found.weights))
    kept, corners = old.select(leads <= -16).join(found).renumber()

    # Only the local vectors have new regions, and all their corners are among these.
    is_local = np.isin(kept, local, kind="table")
    near, placed = corners.select(
        np.logical_or.reduceat(is_local[corners.members], corners.starts)
    ).renumber()
    placed = placed._replace(weights=frame.place(placed.weights)[0])
    marked = needless(points[kept[near]], placed, noise, among=is_local[near])
    if marked.any() or not _suits(frame, payoffs[kept], resolution):
        return find_corners(payoffs, resolution)
    return kept, corners


def _cut_with_each(
    payoffs: np.ndarray, corners: Corners, resolution: np.ndarray
) -> tuple[np.ndarray, Corners]:
    pool = np.arange(len(payoffs))
    while True:
        candidates = payoffs[pool]
        for new in range(int(corners.members.max()) + 1, len(pool)):
            corners = cut(candidates, corners, new, resolution)
        kept, corners = corners.renumber()
        pool, noise = pool[kept], noise_of(np.abs(candidates[kept]), resolution)
        # Each corner is scaled by its own noise, so that coarse ones do not outweigh fine ones.
        units = np.einsum(
            "ij,ij->i", np.repeat(corners.weights, corners.sizes, 0), noise[corners.members]
        )
        units = np.maximum.reduceat(units, corners.starts)
        scaled = corners._replace(
            weights=corners.weights / np.where(units > 1e-150, units, 1)[:, None]
        )
        marked = needless(payoffs[pool], scaled, noise)
        if not marked.any():
            return pool, corners
        pool, corners = pool[~marked], lone_corners(len(resolution))


def _suits(frame: Frame, payoffs: np.ndarray, resolution: np.ndarray) -> bool:
    return bool((16 * Frame.around(payoffs, resolution).ranges >= frame.ranges).all())


def _find_in_frame(payoffs: np.ndarray, frame: Frame) -> tuple[np.ndarray, Corners]:
    varying, size = frame.ranges > 0, len(frame.ranges)
    points = ((payoffs - frame.ideal) / frame.scale)[:, varying]
    noise = (frame.noise / frame.scale)[varying]
    if varying.sum() < 2:
        return points.sum(1).argmax(keepdims=True), lone_corners(size)

    kept = np.arange(len(points))
    while True:
        found, corners = intersect(points[kept], noise).renumber()
        kept = kept[found]
        marked = needless(points[kept], corners, noise)
        if not marked.any():
            break
        kept = kept[~marked]

    weights = np.zeros((len(corners.weights), size))
    weights[:, varying] = corners.weights
    # All vectors tie at the extreme weight of a constant objective.
    count = size - varying.sum()
    ties = Corners(
        np.eye(size)[~varying], np.full(count, len(kept)), np.tile(np.arange(len(kept)), count)
    )
    return kept, corners._replace(weights=frame.unplace(weights)).join(ties)
