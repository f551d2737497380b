"""Writes a coverage set as CSV or JSON. Host."""

import csv
import json
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO

from mojax.coverage.result import CoverageSet


def _write_csv(ccs: CoverageSet, stream: TextIO) -> None:
    def as_text(cell: Any) -> Any:
        # A spreadsheet would run a name such as "=1+1".
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return "'" + cell if is_formula else cell

    agents = ccs.labels.agents or [f"agent_{index}" for index in range(ccs.actions.shape[1])]
    writer = csv.writer(stream)
    writer.writerow(map(as_text, [*ccs.objectives.names, *agents]))
    for payoff, action in zip(ccs.payoffs.tolist(), ccs.actions, strict=True):
        writer.writerow([*payoff, *map(as_text, ccs.named(action).values())])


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


def check_destination(path: Path) -> None:
    """Raises now what `export` would raise after a long run."""
    if path.suffix.lower() not in WRITERS:
        raise ValueError(f"Cannot write {path}: its name must end in .csv or .json.")
    if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise ValueError(f"Cannot write {path}: it must be a file in a folder that can be written.")


def export(ccs: CoverageSet, path: Path) -> None:
    """Writes in the format of the suffix. An earlier file stays whole until the new one is."""
    check_destination(path)
    partial = path.with_name(f".mojax-{os.getpid()}.partial")
    try:
        with partial.open("w", encoding="utf-8", newline="") as stream:
            WRITERS[path.suffix.lower()](ccs, stream)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
