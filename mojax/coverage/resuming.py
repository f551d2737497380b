"""Finds the run to go on from, and saves a run as it goes. Host."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import mojax.archive as archive
from mojax.coverage.result import CoverageSet
from mojax.files import FilePath, check_destination
from mojax.graphs.graph import Graph
from mojax.sets.constraints import constraint_rows
from mojax.sets.region import Region


def earlier_run(graph: Graph, resume: Any, checkpoint: FilePath | None) -> CoverageSet | None:
    """Returns `resume` or the checkpoint, whichever has more solves. Both must be this graph's."""
    saved = None
    if checkpoint is not None:
        check_destination(Path(checkpoint))
        archive.check(graph.labels)
        saved = _run_of(graph, checkpoint) if Path(checkpoint).exists() else None
    given = None if resume is None else _run_of(graph, resume)
    return max(filter(None, [saved, given]), key=lambda run: run.num_solves, default=None)


def _run_of(graph: Graph, source: Any) -> CoverageSet:
    is_file = isinstance(source, str) or hasattr(source, "__fspath__")
    run, name = (archive.load(source), source) if is_file else (source, "`resume`")
    if not isinstance(run, CoverageSet):
        raise ValueError(f"{name} holds a {type(run).__name__}, not a result of `coverage_set`.")
    if not np.array_equal(run.checkpoint.fingerprint, graph.fingerprint()):
        raise ValueError(
            f"{name} is a run of another graph: its scopes, payoffs, directions or available "
            "actions differ. Give the same graph, or start a new run."
        )
    return run


def region_of(graph: Graph, where: Any, earlier: CoverageSet | None) -> Region:
    if where is None:
        return earlier.checkpoint.region if earlier else Region.whole(graph.num_objectives)
    region = Region.where(constraint_rows(where, graph.objectives))
    if earlier and not np.array_equal(region.pieces, earlier.checkpoint.region.pieces):
        raise ValueError(
            "The earlier run covers other weights than `where` allows. Leave `where` out to go on "
            "with it, and `restrict` its result, or start a new run."
        )
    return region


class Checkpoints:
    """Saves what `snapshot` returns, every so often."""

    def __init__(self, path: FilePath | None, every: float, snapshot: Callable[[], Any]) -> None:
        self._path, self._snapshot = path, snapshot
        self._every = np.inf if path is None else every
        self.due = time.monotonic() + self._every

    def poll(self) -> None:
        if time.monotonic() >= self.due:
            self.save(self._snapshot())
            self.due = time.monotonic() + self._every

    def save(self, outcome: Any) -> None:
        if self._path is not None and isinstance(outcome, CoverageSet):
            outcome.save(self._path)
