"""Checks of arguments that several layers take."""

from typing import Any

import numpy as np


def check_counts(
    *, least: int = 1, most: float = np.inf, optional: bool = False, **counts: Any
) -> None:
    for name, count in counts.items():
        is_count = isinstance(count, int | np.integer) and least <= count <= most
        if not is_count and not (optional and count is None):
            kind = "a positive integer" if least else "a non-negative integer"
            limit = f" up to {most:,}" * (most < np.inf)
            raise ValueError(f"`{name}` must be {kind}{limit}; got {count!r}.")
