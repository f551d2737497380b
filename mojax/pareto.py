"""Dominance among payoffs, all maximised. NumPy on the host, or traced."""

import functools
import operator
from typing import Any

import numpy as np

from mojax.arrays import namespace

BLOCK = 2**20  # pairs that the host compares at a time


def comparable(payoffs: Any) -> Any:
    """Returns floats that `lead` can subtract: finite, with one zero. NaN counts as infinity."""
    xp, most = namespace(payoffs), np.finfo(payoffs.dtype).max / 2
    payoffs = xp.where(payoffs < most, payoffs, most)
    payoffs = xp.where(payoffs > -most, payoffs, -most)
    return xp.where(payoffs == 0, 0, payoffs)


def lead(first: Any, second: Any, *, strict: bool) -> Any:
    """Returns integers that are positive where `first` dominates `second`.

    Both are `comparable`, with the objectives on their first axis. As integers, the differences
    have a positive OR if none is negative and one is not zero. That is half the work of comparing.
    """
    differences = [a - b for a, b in zip(first, second, strict=True)]
    bits = [part.view(f"int{8 * part.dtype.itemsize}") for part in differences]
    return functools.reduce(namespace(bits).minimum if strict else operator.or_, bits)


def against_all(function: Any, payoffs: Any) -> Any:
    """Returns [vector]: the most that `function(rival, vector)` is for any rival, itself included.

    `function` gets the objectives on the first axis.
    """
    xp, columns = namespace(payoffs), payoffs.T
    size = len(payoffs) if xp is not np else max(BLOCK // len(payoffs), 1)
    blocks = (columns[:, start : start + size, None] for start in range(0, len(payoffs), size))
    return xp.concatenate([function(columns, block).max(1) for block in blocks])


def undominated(payoffs: Any, *, strict: bool = False) -> Any:
    """Marks the rows of `payoffs` [vector, objective] that no other dominates.

    A vector is dominated by one that is at least as large everywhere and larger somewhere, or with
    `strict`, larger everywhere. Duplicates never dominate each other: all stay, or all go.
    """
    return against_all(functools.partial(lead, strict=strict), comparable(payoffs)) <= 0
