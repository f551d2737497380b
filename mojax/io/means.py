"""Reads a table of arms' means from a CSV file. Host."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mojax.objectives import fold
from mojax.tabular.csv_text import NUMBER_LIKE, SUMMARIES, Row, numbers, read_csv

MAX_BYTES = 2**25
HINT = " If that column is no objective, name those that are with --objectives."
LABELS = {"", "#", "arm", "arms", "id", "index", "label", "name"}  # names of columns with no means
STARTS_LIKE_NUMBER = re.compile(r"\W*(\d|nan$|inf$)", re.IGNORECASE)


class Means(NamedTuple):
    values: np.ndarray  # [arm, objective]
    objectives: list[str] | None  # if there is a header


def read_means(path: Path, objectives: Sequence[str] | None = None) -> Means:
    """Reads a row for each arm and a column for each objective, under an optional header.

    Columns of labels are left out, as is any that `objectives`, if given, does not name.
    """
    return read_csv(path, MAX_BYTES, lambda rows: _table(rows, objectives))


def _table(rows: list[Row], objectives: Sequence[str] | None) -> Means:
    header = _header(*rows[0])
    body = rows[1:] if header else rows
    if not body:
        raise ValueError("The file has a header, but no arms below it.")
    width = len(rows[0][1])
    for line, cells in body:
        if len(cells) > width:
            raise ValueError(
                f"Line {line} has {len(cells)} cells, but line {rows[0][0]} has {width}. "
                "Keep only a header and a full row for each arm."
            )
        cells += [""] * (width - len(cells))
    if len(body) > 1 and fold(body[-1][1][0]) in SUMMARIES:
        raise ValueError(
            f"Line {body[-1][0]}, {body[-1][1][0]!r}, looks like no arm. Remove or rename it."
        )
    columns = _named(header, objectives) if objectives else _unlabelled(header, body)
    values = numbers([(line, [cells[column] for column in columns]) for line, cells in body], HINT)
    return Means(values, [header[column] for column in columns] if header else None)


def _header(line: int, cells: list[str]) -> list[str] | None:
    """Returns the first row, if it holds names."""
    is_number = [bool(NUMBER_LIKE.fullmatch(cell)) for cell in cells]
    if not any(is_number) or fold(cells[0]) in LABELS - {""}:
        return cells
    # Such as 0,1,2 from pandas, or years.
    names = cells[not is_number[0] :]
    first = int(names[0]) if re.fullmatch("[01]|(19|20)[0-9]{2}", names[0]) else 0
    if len(names) > 1 and names == list(map(str, range(first, first + len(names)))):
        if cells[0]:
            raise ValueError(
                f"Line {line}, {','.join(cells[:9])}, could number the columns or be an arm. "
                "Start the file with a header of names."
            )
        return cells
    return None


def _named(header: list[str] | None, objectives: Sequence[str]) -> list[int]:
    names = list(map(fold, header or []))
    for name in objectives:
        if names.count(fold(name)) != 1:
            found = f"its columns are {', '.join(header)}" if header else "it has no header"
            raise ValueError(f"Expected one column named {name!r}, but {found}.")
    return [names.index(fold(name)) for name in objectives]


def _unlabelled(header: list[str] | None, body: list[Row]) -> list[int]:
    """Returns the columns that hold no labels."""
    columns = list(zip(*(cells for _, cells in body), strict=True))
    names = list(map(fold, header or ()))
    labels = {at for at, name in enumerate(names) if name in LABELS and (name or not at)}
    kept = [
        at
        for at, cells in enumerate(columns)
        if at not in labels and any(map(STARTS_LIKE_NUMBER.match, cells))
    ]
    if not kept:
        raise ValueError(f"No column holds numbers; line {body[0][0]} has {body[0][1][:9]}.")
    counts = (tuple(map(str, range(first, first + len(body)))) for first in (0, 1))
    if not kept[0] and len(body) > 2 and len(kept) > 1 and columns[0] in counts:
        raise ValueError(f"The first column could number the arms or be an objective.{HINT}")
    return kept
