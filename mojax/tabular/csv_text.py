"""Reads CSV files as spreadsheets save them and people type them. Host."""

import csv
import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np

from mojax.files import read_past

T = TypeVar("T")

NUMBER = re.compile(r"([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?) ?(%?)", re.IGNORECASE)
# What is meant as a number, so that a slip in one gets an error and is not taken for a name.
NUMBER_LIKE = re.compile(r"\W*(\d[\d\W]*(e\W?\d+)?|nan|inf)", re.IGNORECASE)
GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # such as 1,234
Row = tuple[int, list[str]]  # the line's number, and its cells
SUMMARIES = {"total", "totals", "sum", "mean", "average"}  # labels of rows that sum up the others
INFINITY = re.compile(r"'?[+-]?inf(inity)?", re.IGNORECASE)


def read_csv(path: Path, max_bytes: int, parse: Callable[[list[Row]], T]) -> T:
    """Parses the rows that are not empty. Any error names the file."""
    try:
        with path.open("rb") as stream:
            content = read_past(stream, max_bytes)
        if len(content) > max_bytes:
            raise ValueError(f"The file is larger than the limit of {max_bytes // 2**20} MiB.")
        return parse(_split(content.decode("utf-8-sig")))
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from None


def _split(text: str) -> list[Row]:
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
        if '"' in lines[reader.line_num - 1] or reader.line_num == len(lines):
            for cell in (
                cell for cell in cells if "\n" in cell and delimiter in cell and delimiter != " "
            ):
                raise ValueError(
                    f"Line {reader.line_num}: a quote runs over rows, in {cell[:40]!r}."
                )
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
    points = (
        [(line, x) for line, cells in rows for x in cells if "." in x and NUMBER.fullmatch(x)]
        if delimiter == ";"
        else []
    )
    if points and all(GROUPED.fullmatch(cell) for _, cell in points):
        raise ValueError(
            f"Line {points[0][0]}: between semicolons, the point in {points[0][1]!r} may mark "
            "thousands. Leave such marks out, or separate the cells with commas."
        )
    return rows


def numbers(body: list[Row], hint: str, *, infinities: bool = False) -> np.ndarray:
    """Takes a decimal comma, unless it could group thousands or the file has decimal points."""
    commas = [(line, cell) for line, cells in body for cell in cells if "," in cell]
    has_points = any("." in cell for _, cells in body for cell in cells)
    if commas and (has_points or all(GROUPED.fullmatch(cell) for _, cell in commas)):
        raise ValueError(
            f"Line {commas[0][0]}: the comma in {commas[0][1]!r} is ambiguous. "
            "Write numbers with a decimal point, and no mark between thousands."
        )

    def number(line: int, cell: str) -> float:
        plain = cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")
        if not (match := NUMBER.fullmatch(plain)):
            if infinities and INFINITY.fullmatch(plain):
                return float(plain.lstrip("'"))
            raise ValueError(f"Line {line}: expected a plain number; got {cell[:40]!r}.{hint}")
        return float(match[1]) / (100 if match[2] else 1)

    return np.array([[number(line, cell) for cell in cells] for line, cells in body])
