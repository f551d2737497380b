"""Rounds sizes up to a few steps, so that problems of about one size share a program. Host."""

import numpy as np


def round_up(size: int) -> int:
    """Returns the first of 1, 2, ..., 8, 10, 12, 14, 16, 20, 24, ... that is at least `size`."""
    step = 1 << max((int(size) - 1).bit_length() - 3, 0)
    return -(-int(size) // step) * step


def round_up_coarsely(size: int, least: int, cheap: int = 2**15) -> int:
    """Takes powers of two while they are cheap, so that more problems share a program."""
    return max(least, 1 << (size - 1).bit_length()) if size < cheap else round_up(size)


def pad_rows(array: np.ndarray, fill: object = 0, *, size: int | None = None) -> np.ndarray:
    """Lengthens the first axis with `fill`, to `size` or else to the next step."""
    size = round_up(max(len(array), 16)) if size is None else size
    padded = np.full((size, *array.shape[1:]), fill, array.dtype)
    padded[: len(array)] = array
    return padded


def pad_indices(array: np.ndarray, least: int = 256) -> np.ndarray:
    """Pads indices that a loop walks only as far as it needs. Coarse steps cost it no time."""
    size = least
    while size < len(array):
        size *= 4 if size < 2**16 else 2
    return pad_rows(array.astype(np.int32), size=size)
