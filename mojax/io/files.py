"""Writes files so that nothing is lost and text stays text. Host."""

import contextlib
import csv
import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO


def check_destination(path: Path, suffixes: Collection[str]) -> None:
    """Raises now what writing would raise after a long run."""
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"Cannot write {path}: its name must end in {' or '.join(suffixes)}.")
    if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise ValueError(f"Cannot write {path}: it must be a file in a folder that can be written.")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """Opens `path` for text. An earlier file stays whole until the new one is."""
    partial = path.with_name(f".mojax-{os.getpid()}.partial")
    try:
        with partial.open("w", encoding="utf-8", newline="") as stream:
            yield stream
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_rows(stream: TextIO, rows: Iterable[Iterable[Any]]) -> None:
    """Writes CSV."""

    def as_text(cell: Any) -> Any:
        # A spreadsheet would run a name such as "=1+1".
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return "'" + cell if is_formula else cell

    csv.writer(stream).writerows(map(as_text, row) for row in rows)
