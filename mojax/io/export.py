"""Writes a coverage set as CSV or JSON. Host."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import TextIO

from mojax.coverage.result import CoverageSet
from mojax.io.files import check_destination, replacing, write_rows


def _write_csv(ccs: CoverageSet, stream: TextIO) -> None:
    agents = ccs.labels.agents or [f"agent_{index}" for index in range(ccs.actions.shape[1])]
    pairs = zip(ccs.payoffs.tolist(), ccs.actions, strict=True)
    write_rows(stream, [[*ccs.objectives.names, *agents]])
    write_rows(stream, ([*payoff, *ccs.named(action).values()] for payoff, action in pairs))


def _write_json(ccs: CoverageSet, stream: TextIO) -> None:
    bounds = {
        name: getattr(ccs, name) for name in ("epsilon", "relative_epsilon", "scaled_epsilon")
    }
    document = {
        "objectives": ccs.objectives.names,
        "minimize": [name for name, less in zip(*ccs.objectives, strict=True) if less],
        "solver": repr(ccs.solver),
        "status": ccs.status,
        "message": ccs.message,
        "num_solves": ccs.num_solves,
        **{name: bound if bound < math.inf else None for name, bound in bounds.items()},
        "payoffs": ccs.payoffs.tolist(),
        "actions": ccs.actions.tolist(),
    }
    json.dump(document, stream, allow_nan=False)
    stream.write("\n")


WRITERS: dict[str, Callable[[CoverageSet, TextIO], None]] = {
    ".csv": _write_csv,
    ".json": _write_json,
}


def export(ccs: CoverageSet, path: Path) -> None:
    """Writes in the format of the suffix."""
    check_destination(path, WRITERS)
    with replacing(path) as stream:
        WRITERS[path.suffix.lower()](ccs, stream)
