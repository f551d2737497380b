"""Finds the k payoffs whose worst loss against the rest is least. Host, float64.

A subset's loss is largest at one of its own corners. Those corners are collected as *witnesses*,
and the next subset to try is one that does well at all the witnesses so far.
"""

import itertools
import math

import numpy as np

from mojax.sets.cells import corners_in
from mojax.sets.lookups import best_rows
from mojax.sets.region import Region

MAX_LISTED = 800_000  # members of all subsets, if each is to be considered
MAX_SWAPS, MAX_WORK = 2500, 1500  # of a local search; the work is about a millisecond each
MAX_WITNESSES = 2000  # to start from


class _Losses:
    def __init__(self, payoffs: np.ndarray, region: Region, scale: np.ndarray) -> None:
        self.payoffs, self._region, self._scale = payoffs, region, scale

    def as_witnesses(self, weights: np.ndarray) -> np.ndarray:
        """Returns rows whose product with `(payoff, 1)` is its scaled loss at that weight."""
        scaled = weights / (weights @ self._scale)[:, None]
        return np.column_stack([-scaled, best_rows(scaled, self.payoffs)[1]])

    def of(self, subset: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the subset's corners as witnesses, and its loss at each."""
        own = self.payoffs[subset]
        witnesses = self.as_witnesses(corners_in(own, self._region).weights)
        return witnesses, witnesses[:, -1] - best_rows(-witnesses[:, :-1], own)[1]


def best_subset(
    payoffs: np.ndarray, weights: np.ndarray, count: int, region: Region, scale: np.ndarray
) -> np.ndarray:
    """Takes centred payoffs that are each best somewhere, and their corner `weights`."""
    if count >= len(payoffs):
        return np.arange(len(payoffs))
    losses = _Losses(payoffs, region, scale)
    points = np.column_stack([payoffs, np.ones(len(payoffs))])
    if math.comb(len(payoffs), count) * count <= MAX_LISTED:
        return _try_all(losses, points, count)
    rng = np.random.default_rng(0)
    witnesses = losses.as_witnesses(rng.permutation(weights)[: max(MAX_WITNESSES, 4 * count)])
    return _search(losses, points, _greedy(points, witnesses, count), rng)


def _try_all(losses: _Losses, points: np.ndarray, count: int) -> np.ndarray:
    subsets = np.array(list(itertools.combinations(range(len(points)), count)))
    at_least, is_measured = np.zeros(len(subsets)), np.zeros(len(subsets), bool)
    while not is_measured[best := at_least.argmin()]:
        witnesses, found = losses.of(subsets[best])
        at_least = np.maximum(at_least, (points @ witnesses[found.argmax()])[subsets].min(1))
        is_measured[best] = True
    return subsets[best]


def _greedy(points: np.ndarray, witnesses: np.ndarray, count: int) -> np.ndarray:
    """Keeps adding the best vector at the worst witness."""
    is_kept, left = np.zeros(len(points), bool), np.full(len(witnesses), np.inf)
    for _ in range(count):
        new = np.where(is_kept, np.inf, points @ witnesses[left.argmax()]).argmin()
        is_kept[new], left = True, np.minimum(left, witnesses @ points[new])
    return np.flatnonzero(is_kept)


def _search(
    losses: _Losses, points: np.ndarray, subset: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Swaps vectors until every witness has one that beats the best loss so far.

    A witness counts for more the longer it goes without, which leads out of local optima.
    """
    best, least, work = subset.copy(), np.inf, 0.0
    witnesses, urgency = np.empty((0, points.shape[1])), np.empty(0)
    covers = np.empty((len(subset), 0), bool)  # [member, witness]
    for _ in range(MAX_SWAPS):
        bare = np.flatnonzero(~covers.any(0))
        if not len(bare):
            new, found = losses.of(subset)
            if found.max() < least:
                best, least = subset.copy(), found.max()
            work += 2 + len(new) / 16
            if work > MAX_WORK:
                break
            new, target = new[found >= 0.99 * least], 0.99 * least
            witnesses, urgency = np.vstack([witnesses, new]), np.append(urgency, np.ones(len(new)))
            covers = points[subset] @ witnesses.T < target
            continue
        able = np.flatnonzero(points @ witnesses[rng.choice(bare)] < target)
        if not len(able):  # the loss is only rounding
            break
        some = bare if len(bare) < 64 else rng.choice(bare, 64)
        gains = (points[able] @ witnesses[some].T < target) @ urgency[some]
        added = able[(gains + rng.random(len(able))).argmax()]
        covered = witnesses @ points[added] < target
        alone = np.flatnonzero((covers.sum(0, np.int16) == 1) & ~covered)
        leaving = (covers[:, alone] @ urgency[alone] + rng.random(len(subset))).argmin()
        subset[leaving], covers[leaving] = added, covered
        urgency += ~covers.any(0)
    return np.sort(best)
