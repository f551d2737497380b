"""Reads files up to a limit, and writes them so that nothing is lost and text stays text. Host."""

import contextlib
import csv
import functools
import itertools
import os
import uuid
from collections.abc import Collection, Iterable, Iterator
from numbers import Real
from pathlib import Path
from typing import IO, Any, AnyStr, TypeAlias

FilePath: TypeAlias = str | os.PathLike[str]


def check_destination(path: Path, suffixes: Collection[str] = ()) -> None:
    """Raises now what writing would raise after a long run."""
    if suffixes and path.suffix.lower() not in suffixes:
        raise ValueError(f"Cannot write {path}: its name must end in {' or '.join(suffixes)}.")
    is_other = path.exists() and not path.is_file()
    if is_other or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise ValueError(f"Cannot write {path}: it must be a file in a folder that can be written.")


@contextlib.contextmanager
def replacing(path: FilePath, *, binary: bool = False) -> Iterator[IO[Any]]:
    """Opens `path` to write. An earlier file stays whole until the new one is on the disk."""
    check_destination(Path(path))
    target = Path(path).resolve()
    partial = target.with_name(f".mojax-{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") if binary else partial.open("x", -1, "utf-8", newline="") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            partial.chmod(target.stat().st_mode)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def read_past(stream: IO[AnyStr], limit: int) -> AnyStr:
    """Reads to the end, or a little past `limit`. One `read(limit)` would reserve all of that."""
    end = stream.read(0)
    blocks = iter(functools.partial(stream.read, 2**20), end)
    return end.join(itertools.islice(blocks, limit // 2**20 + 1))


def write_rows(stream: IO[str], rows: Iterable[Iterable[Any]]) -> None:
    """Writes CSV. NaN is left empty."""

    def as_cell(cell: Any) -> Any:
        if isinstance(cell, int | float | Real):
            return cell if cell == cell else ""
        text = str(cell)
        # A spreadsheet would run a name such as "=1+1", and "# " starts a comment.
        return "'" + text if text.lstrip().startswith(("=", "+", "-", "@", "# ")) else text

    csv.writer(stream).writerows(map(as_cell, row) for row in rows)
