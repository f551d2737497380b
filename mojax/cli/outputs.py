"""The files that commands write."""

from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any

from mojax.files import check_destination, replacing
from mojax_command.options import PICTURES

WRITERS = {".csv": "to_csv", ".json": "to_json", ".npz": "save"}


def check(outputs: list[Path], inputs: Iterable[Path], suffixes: Collection[str] = WRITERS) -> None:
    existing = [file for file in inputs if file.exists()]
    for path in outputs:
        check_destination(path, suffixes)
        if path.exists() and any(map(path.samefile, existing)):
            raise ValueError(f"Cannot write {path}: it holds the input.")
        if path.suffix.lower() in PICTURES:
            plots()


def write(result: Any, outputs: list[Path]) -> None:
    for path in outputs:
        getattr(result, WRITERS[path.suffix.lower()])(path)


def plots() -> Any:
    import mojax.plot as plot

    return plot


def write_picture(draw: Callable[..., Any], path: Path) -> None:
    """`draw` takes `ax`. No window is opened."""
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained")
    draw(ax=figure.add_subplot())
    with replacing(path, binary=True) as stream:
        figure.savefig(stream, format=path.suffix[1:].lower(), dpi=150)


def aligned(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
