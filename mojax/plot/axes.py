"""What all plots share."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt

HIGHLIGHT = "tab:red"


def axes_or_new(ax: Any, projection: str | None = None) -> Any:
    return plt.figure(layout="constrained").add_subplot(projection=projection) if ax is None else ax


def as_text(name: Any) -> str:
    """Keeps a name such as "$x$" from being set as a formula."""
    return str(name).replace("$", r"\$")


def add_legend(ax: Any, entries: Sequence[tuple[Any, Any]], **options: Any) -> None:
    """Takes pairs of an artist and a name. Unlike a label, the name may start with "_"."""
    legend = ax.legend([artist for artist, _ in entries], ["name"] * len(entries), **options)
    for text, (_, name) in zip(legend.get_texts(), entries, strict=True):
        text.set_text(as_text(name))
