"""Reads CSV files as spreadsheets save them and people type them. Host."""

import csv
import io
import re
from collections.abc import Callable, Iterable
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


def read_csv(
    path: Path, max_bytes: int, parse: Callable[[list[Row]], T], *, has_header: bool = False
) -> T:
    """Parses the rows that are not empty. Any error names the file."""
    try:
        with path.open("rb") as stream:
            content = read_past(stream, max_bytes)
        if len(content) > max_bytes:
            raise ValueError(f"The file is larger than the limit of {max_bytes // 2**20} MiB.")
        return parse(_split(content.decode("utf-8-sig"), has_header))
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from None


def _split(text: str, has_header: bool) -> list[Row]:
    lines = io.StringIO(text, newline=None).readlines()
    delimiter = _delimiter(lines if has_header else reversed(lines))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows, line = [], 0
    for record in reader:
        cells, is_long = [cell.strip() for cell in record], reader.line_num > line + 1
        if is_long and delimiter != " " and any("\n" in x and delimiter in x for x in cells):
            raise ValueError(f"Line {line + 1}: a quote runs over rows. Close it, or remove it.")
        line = reader.line_num
        while cells and not cells[-1]:
            cells.pop()
        if any(cells) and not cells[0].lower().startswith("sep="):
            rows.append((line, cells))
    if not (rows := _without_comments(rows, lines, delimiter, has_header)):
        raise ValueError("The file has no rows.")
    dotted = ((line, x) for line, cells in rows for x in cells if "." in x and NUMBER.fullmatch(x))
    if (
        delimiter == ";"
        and (points := list(dotted))
        and all(GROUPED.fullmatch(x) for _, x in points)
    ):
        raise ValueError(
            f"Line {points[0][0]}: between semicolons, the point in {points[0][1]!r} may mark "
            "thousands. Leave such marks out, or separate the cells with commas."
        )
    return rows


def _delimiter(lines: Iterable[str]) -> str:
    """Returns the first of tab, semicolon, comma and space that the first row has."""
    row = next((line for line in lines if line.strip() and not line.startswith("# ")), "")
    row = re.sub(r'"[^"]*"', "x", row).strip()
    has_decimal_commas = re.fullmatch(r"[^\s,]+(,\d+)?( +-?\d+(,\d+)?)+", row)
    return next((x for x in "\t;, " if x in row and not (x == "," and has_decimal_commas)), ",")


def _without_comments(
    rows: list[Row], lines: list[str], delimiter: str, has_header: bool
) -> list[Row]:
    """A line that starts with "# " is a comment or, as NumPy writes it, a header."""
    comments = {line for line, _ in rows if lines[line - 1].startswith("# ")}
    plain = [row for row in rows if row[0] not in comments]
    if len(rows) > 1 and comments & {rows[0][0], rows[1][0]} == {rows[0][0]}:
        text = lines[rows[0][0] - 1][2:].strip()
        (names,) = csv.reader([text], delimiter=delimiter, skipinitialspace=True)
        if len(names) == len(rows[1][1]) and all(map(NUMBER_LIKE.fullmatch, rows[1][1])):
            return [(rows[0][0], [name.strip() for name in names]), *plain]
    for line, cells in rows if has_header and plain else ():
        if line in comments and line > plain[0][0] and len(cells) >= len(plain[0][1]):
            raise ValueError(
                f"Line {line} could be a comment or a row. Remove it, or quote its first cell."
            )
    return plain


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
