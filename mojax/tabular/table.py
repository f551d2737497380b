"""One view of a pandas frame or a CSV file with a header. Host."""

import functools
import os
import re
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from mojax.objectives import fold
from mojax.tabular.csv_text import GROUPED, SUMMARIES, Row, numbers, read_csv

T = TypeVar("T")

MAX_BYTES = 2**27
DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,14})([.,][0-9]+)?")


class Table(NamedTuple):
    header: list[Any]
    places: Sequence[Any]  # [row]: its line, or its index in a frame
    noun: str  # for a place
    cells: Callable[[int], list[Any]]  # of a column, with None where it is empty
    numbers: Callable[[list[int], str], np.ndarray]  # of some columns, given a hint for errors

    def labels(self, column: int) -> list[Any]:
        return list(map(functools.cache(as_label), self.cells(column)))

    def column(self, name: Any) -> int:
        """Finds a column by its name, in any case and spacing."""
        if self.header.count(name) == 1:
            return self.header.index(name)
        keys = [fold(str(each)) for each in self.header]
        if keys.count(fold(str(name))) != 1:
            raise ValueError(f"Expected one column named {name!r}; the header is {self.header}.")
        return keys.index(fold(str(name)))


def read_table(source: Any, use: Callable[[Table], T]) -> T:
    """Returns `use(table)`. With a file, any error names it."""
    if isinstance(source, str | os.PathLike):
        return read_csv(
            Path(source), MAX_BYTES, lambda rows: use(_from_rows(rows)), has_header=True
        )
    if not hasattr(source, "iloc") or source.ndim != 2:
        raise TypeError(
            f"Expected a pandas frame or a CSV file's path; got {type(source).__name__}."
        )
    levels = [name for name in source.index.names if name and name not in source.columns]
    return use(_from_frame(source.reset_index(levels) if levels else source))


def as_label(cell: Any) -> Hashable:
    """Numbers become numbers, whole where they can be, since a column's type tells little."""
    if isinstance(cell, str):
        cell = " ".join(cell.split())
        if not DECIMAL.fullmatch(cell) or ("," in cell and GROUPED.fullmatch(cell)):
            return cell or None
        cell = float(cell.replace(",", "."))
    return int(cell) if isinstance(cell, float) and cell % 1 == 0 else cell


def _from_rows(rows: list[Row]) -> Table:
    (first, header), *body = rows
    for line, cells in body:
        if len(cells) > len(header):
            raise ValueError(
                f"Line {line} has {len(cells)} cells, but the header on line {first} has "
                f"{len(header)}. Keep only a header and a row for each cell."
            )
        cells += [""] * (len(header) - len(cells))
    if len(body) > 1 and fold(body[-1][1][0]) in SUMMARIES - {fold(x[0]) for _, x in body[:-1]}:
        raise ValueError(
            f"Line {body[-1][0]}, {body[-1][1][0]!r}, looks like a sum. Remove or rename it."
        )

    def texts(column: int) -> list[Any]:
        return [cells[column] or None for _, cells in body]

    def values(columns: list[int], hint: str) -> np.ndarray:
        chosen = [(line, [cells[column] for column in columns]) for line, cells in body]
        return numbers(chosen, hint, infinities=True)

    names = [" ".join(name.split()) for name in header]
    return Table(names, [line for line, _ in body], "Line", texts, values)


def _from_frame(frame: Any) -> Table:
    def cells(column: int) -> list[Any]:
        values = frame.iloc[:, column]
        pairs = zip(values.tolist(), values.isna().tolist(), strict=True)
        return [None if is_empty else value for value, is_empty in pairs]

    def values(columns: list[int], hint: str) -> np.ndarray:
        try:
            if any(kind.kind in "mM" for kind in frame.dtypes.iloc[columns]):
                raise TypeError("a time has no unit. Convert it, as `dt.total_seconds()` does")
            return frame.iloc[:, columns].to_numpy(float, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise ValueError(f"An objective must hold numbers: {error}.{hint}") from None

    return Table(list(frame.columns), frame.index, "Row", cells, values)
