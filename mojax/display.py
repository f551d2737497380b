"""Summaries for a terminal and for Jupyter, and exports as tables. Host."""

import html
import json
import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from mojax.arrays import is_traced
from mojax.files import FilePath, replacing, write_rows

Lines = list[tuple[str, str]]
Columns = list[tuple[Hashable, Sequence[Any]]]


class Summarised:
    """Shows a title, and below it names with their values."""

    def _summary(self) -> tuple[str, Lines]:
        raise NotImplementedError

    def __repr__(self) -> str:
        if is_traced(self):
            return f"Traced {type(self).__name__}"
        title, lines = self._summary()
        width = max((len(name) for name, _ in lines), default=0)
        return "\n".join([title, *(f"  {name:{width}}  {text}" for name, text in lines)])

    def _repr_html_(self) -> str:
        title, lines = self._summary()
        cell = '<{0} style="text-align:left">{1}</{0}>'.format
        rows = "".join(
            f"<tr>{cell('th', html.escape(name))}{cell('td', html.escape(text))}</tr>"
            for name, text in lines
        )
        # These classes keep MathJax from setting a name such as "$x$" as a formula.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<b>{html.escape(title)}</b><table>{rows}</table></div>"
        )


class Exported:
    """A result as a table, or as a JSON document. Exports are not read back: `save` is for that."""

    def _columns(self) -> Columns:
        raise NotImplementedError

    def _document(self) -> dict[str, Any]:
        return {str(name): values for name, values in self._columns()}

    def to_pandas(self) -> Any:
        """Returns a data frame. It needs pandas."""
        import pandas as pd

        names, values = zip(*self._columns(), strict=True)
        frame = pd.DataFrame(dict(enumerate(values)))
        return frame.set_axis(pd.Index(names, tupleize_cols=False), axis=1)

    def to_csv(self, path: FilePath) -> None:
        """A name that a spreadsheet would run as a formula gets a leading apostrophe."""
        names, values = zip(*self._columns(), strict=True)
        with replacing(path) as stream:
            write_rows(stream, [names])
            write_rows(stream, zip(*values, strict=True))

    def to_json(self, path: FilePath) -> None:
        """Infinities and NaN are written as null."""
        with replacing(path) as stream:
            stream.write(json.dumps(_plain(self._document()), allow_nan=False) + "\n")


def _plain(value: Any) -> Any:
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        is_plain = array.dtype.kind in "biuf" and np.isfinite(array).all()
        return array.tolist() if is_plain else _plain(array.tolist())
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return list(map(_plain, value))
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listed(items: Sequence[Any], most: int = 8) -> str:
    return ", ".join(map(str, items[:most])) + ", ..." * (len(items) > most)
