"""Reads a table of arms' means from a CSV file. Host."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

MAX_BYTES = 2**25
HINT = " If that column is no objective, name those that are with --objectives."
LABELS = {"", "#", "arm", "arms", "id", "index", "label", "name"}  # names of columns with no means
NUMBER = re.compile(r"([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?) ?(%?)", re.IGNORECASE)
# What is meant as a number, so that a slip in one gets an error and is not taken for a name.
NUMBER_LIKE = re.compile(r"\W*(\d[\d\W]*(e\W?\d+)?|nan|inf)", re.IGNORECASE)
STARTS_LIKE_NUMBER = re.compile(r"\W*(\d|nan$|inf$)", re.IGNORECASE)
SUMMARIES = {"total", "totals", "sum", "mean", "average"}  # labels of rows that are no arms
GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # such as 1,234
Row = tuple[int, list[str]]  # the line's number, and its cells


class Means(NamedTuple):
    values: np.ndarray  # [arm, objective]
    objectives: list[str] | None  # if there is a header


def fold(name: str) -> str:
    return " ".join(name.split()).casefold()


def read_means(path: Path, objectives: Sequence[str] | None = None) -> Means:
    """Reads a row for each arm and a column for each objective, under an optional header.

    Columns of labels are left out, as is any that `objectives`, if given, does not name.
    """
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ValueError(f"The file is larger than the limit of {MAX_BYTES // 2**20} MiB.")
        return _table(_rows(content.decode("utf-8-sig")), objectives)
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from None


def _rows(text: str) -> list[Row]:
    """Splits at the first of these that the last row has: tab, semicolon, comma, space."""
    lines = io.StringIO(text, newline=None).readlines()
    last = next(
        (line for line in reversed(lines) if line.strip() and not line.startswith("# ")), ""
    )
    last = re.sub(r'"[^"]*"', "x", last).strip()
    has_decimal_commas = re.fullmatch(r"[^\s,]+(,\d+)?( +-?\d+(,\d+)?)+", last)
    delimiter = next(
        (mark for mark in "\t;, " if mark in last and not (mark == "," and has_decimal_commas)), ","
    )
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = []
    for record in reader:
        cells = [cell.strip() for cell in record]
        while cells and not cells[-1]:
            cells.pop()
        if any(cells) and not cells[0].lower().startswith("sep="):
            rows.append((reader.line_num, cells))
    # "# " starts a comment or, as NumPy writes it, a header: a first row as wide as the next.
    comments = {line for line, _ in rows if lines[line - 1].startswith("# ")}
    if len(rows) > 1 and comments & {rows[0][0], rows[1][0]} == {rows[0][0]}:
        names = next(
            csv.reader(
                [lines[rows[0][0] - 1][2:].strip()], delimiter=delimiter, skipinitialspace=True
            )
        )
        if len(names) == len(rows[1][1]) and all(map(NUMBER_LIKE.fullmatch, rows[1][1])):
            rows[0], comments = (
                (rows[0][0], [name.strip() for name in names]),
                comments - {rows[0][0]},
            )
    rows = [row for row in rows if row[0] not in comments]
    if not rows:
        raise ValueError("The file has no rows.")
    return rows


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
    values = _numbers([(line, [cells[column] for column in columns]) for line, cells in body])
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
    columns, names = (
        list(zip(*(cells for _, cells in body), strict=True)),
        list(map(fold, header or ())),
    )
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


def _numbers(body: list[Row]) -> np.ndarray:
    """Takes a decimal comma, unless it could group thousands or the file has decimal points."""
    commas = [(line, cell) for line, cells in body for cell in cells if "," in cell]
    has_points = any("." in cell for _, cells in body for cell in cells)
    if commas and (has_points or all(GROUPED.fullmatch(cell) for _, cell in commas)):
        raise ValueError(
            f"Line {commas[0][0]}: the comma in {commas[0][1]!r} is ambiguous. "
            "Write numbers with a decimal point, and no mark between thousands."
        )

    def number(line: int, cell: str) -> float:
        if not (match := NUMBER.fullmatch(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))):
            raise ValueError(f"Line {line}: expected a plain number; got {cell[:40]!r}.{HINT}")
        return float(match[1]) / (100 if match[2] else 1)

    return np.array([[number(line, cell) for cell in cells] for line, cells in body])
