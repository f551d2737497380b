"""Replays a run, for the certificate that it would have given after each round. Host."""

from typing import NamedTuple

import numpy as np

from mojax.coverage.result import CUT_DOWN, CoverageSet
from mojax.coverage.search import Search
from mojax.coverage.solves import Solves
from mojax.sets.frame import EPS


class Timeline(NamedTuple):
    seconds: np.ndarray  # [round]
    epsilon: np.ndarray  # [round]


def timeline(ccs: CoverageSet, most: int = 40) -> Timeline:
    """Takes up to `most` rounds, evenly spread. A run does not do this itself, as it takes time."""
    history, (_, region, pieces) = ccs.history, ccs.checkpoint
    rounds, signed = np.unique(history.round), history.payoff * ccs.objectives.signs
    rounds = rounds[np.linspace(0, len(rounds) - 1, min(most, len(rounds))).round().astype(int)]
    losses, is_found = np.zeros(len(rounds)), ~np.isnan(signed).any(1)
    for index, (rays, piece) in enumerate(zip(region.pieces, pieces, strict=True)):
        search = Search(len(rays), 0, 0, 4 * EPS * rays @ np.abs(ccs.payoffs).max(0))
        for at, last in enumerate(rounds):
            is_done = (history.piece == index) & (history.round <= last)
            search.add(signed[is_done & is_found] @ rays.T, range(len(signed)))
            rows = history.row[is_done]
            weights = piece.solves.weights[len(rays) : rows.max(initial=0) + 1]
            blank = Solves.none(len(rays)).extend(weights)
            search.solves = blank.update(
                rows, history.upper[is_done], piece.solves.rounding[rows], 0.0 * rows
            )
            losses[at] = max(losses[at], search.certificate().epsilon)
    if ccs.message != CUT_DOWN:  # it may have ended on the Pareto front
        losses[-1] = min(losses[-1], ccs.epsilon)
    ends = history.round.searchsorted(rounds, "right") - 1
    return Timeline(history.seconds[ends], np.minimum.accumulate(losses))
