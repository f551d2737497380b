"""Tables with a set of vectors in each cell, and how two of them merge. Host, float64.

Vectors are centred and maximised, so none has a positive entry.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from mojax.coverage.fronts.schedule import Merge

BATCH = 2**14  # sums that small cells share a filter among
CHUNK = 2**19  # sums of one large cell that are held at a time


class Sets(NamedTuple):
    scope: tuple[int, ...]
    ends: np.ndarray  # [cell + 1]: each cell's vectors start at its entry; none if it is forbidden
    vectors: np.ndarray  # [objective, vector]


class Origins(NamedTuple):
    """Where each vector of a merge came from."""

    first: np.ndarray
    second: np.ndarray
    action: np.ndarray


class Precision(NamedTuple):
    """Which differences count. Each array is [objective]."""

    relative: float  # of a sum's rounding
    absolute: np.ndarray  # likewise
    grid: np.ndarray  # of the boxes that keep one vector each; 0 for none


class Part(NamedTuple):
    cells: np.ndarray  # [vector], increasing
    vectors: np.ndarray
    origins: Origins
    merged: np.ndarray  # [objective]: the widest run of entries that were taken as equal


def prune(
    vectors: np.ndarray, cells: np.ndarray, precision: Precision
) -> tuple[np.ndarray, np.ndarray]:
    """Marks the vectors that no other in their cell dominates, and one of each set of equal ones.

    Returns also how much better [objective] a dropped vector may be than one that stays.
    """
    import moocore

    size, count = vectors.shape
    ranks, merged = np.zeros((count, max(size, 2))), precision.grid.copy()
    for k, (column, step) in enumerate(zip(vectors, precision.grid, strict=True)):
        if step > 2**-40 * -column.min():
            ranks[:, k] = np.floor(-column / step)
            continue
        # Sums that only rounding tells apart get one rank, or each could hold up the other.
        order = np.argsort(-column)
        losses = -column[order]
        is_new = np.diff(losses) > precision.relative * losses[1:] + precision.absolute[k]
        ranks[order[1:], k] = np.cumsum(is_new)
        firsts, lasts = np.append(True, is_new), np.append(is_new, True)
        merged[k] = (losses[lasts] - losses[firsts]).max()
    if cells[0] != cells[-1]:
        # Shifted apart in two objectives, no cell's vectors dominate another's.
        local = np.append(0, np.cumsum(np.diff(cells) > 0))
        ranks[:, :2] += local[:, None] * ((ranks[:, :2].max(0) + 1) * [1, -1])
    return moocore.is_nondominated(ranks), merged


def parts_of(
    first: Sets, second: Sets, merge: Merge, counts: np.ndarray, precision: Precision
) -> Iterator[Callable[[Callable[[int], None]], Part]]:
    """Yields independent jobs that make up the merge. Each reports the vectors that it holds."""
    scope = merge.scope + (() if merge.agent is None else (merge.agent,))
    width = 1 if merge.agent is None else int(counts[merge.agent])
    (starts_a, sizes_a), (starts_b, sizes_b) = (_spread(x, scope, counts) for x in (first, second))
    ends = np.append(0, np.cumsum(sizes_a * sizes_b))
    needs_filter = width > 1 or min(sizes_a.max(), sizes_b.max()) > 1

    def sums(begin: int, end: int) -> Part:
        low, high = ends.searchsorted(begin, "right") - 1, ends.searchsorted(end)
        lengths = np.diff(ends[low : high + 1].clip(begin, end))
        at = np.repeat(np.arange(low, high), lengths)
        a, b = np.divmod(np.arange(begin, end) - ends[at], sizes_b[at])
        a, b = a + starts_a[at], b + starts_b[at]
        cells, action = np.divmod(at, width)
        vectors = first.vectors.take(a, 1) + second.vectors.take(b, 1)
        origins = Origins(*(x.astype(np.int32) for x in (a, b, action)))
        return Part(cells, vectors, origins, np.zeros(len(vectors)))

    def job(begin: int, end: int) -> Callable[[Callable[[int], None]], Part]:
        def run(holding: Callable[[int], None]) -> Part:
            kept, at = sums(begin, begin), begin
            while at < end:
                stop = min(at + max(CHUNK, len(kept.cells)), end)
                holding(len(kept.cells) + stop - at)
                kept, at = join([kept, sums(at, stop)]), stop
                if needs_filter:
                    marks, merged = prune(kept.vectors, kept.cells, precision)
                    origins = Origins(*(x[marks] for x in kept.origins))
                    # The boxes stay the same, so their widths do not add up.
                    merged = np.where(merged == precision.grid, merged, merged + kept.merged)
                    kept = Part(kept.cells[marks], kept.vectors[:, marks], origins, merged)
            return kept

        return run

    cuts = ends[::width]
    chosen = cuts[np.append(True, np.diff(cuts // BATCH) > 0)].tolist()
    yield from itertools.starmap(job, itertools.pairwise([*chosen, int(ends[-1])]))


def _spread(
    table: Sets, scope: tuple[int, ...], counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the first of the table's vectors at each cell of a wider scope, and their number."""
    strides, stride = {}, 1
    for agent in table.scope[::-1]:
        strides[agent], stride = stride, stride * counts[agent]
    cells = np.zeros(1, np.int64)
    for agent in scope:
        cells = (cells[:, None] + strides.get(agent, 0) * np.arange(counts[agent])).ravel()
    return table.ends[cells], np.diff(table.ends)[cells]


def join(parts: list[Part]) -> Part:
    cells, vectors, origins, merged = zip(*parts, strict=True)
    columns = map(np.concatenate, zip(*origins, strict=True))
    return Part(np.concatenate(cells), np.hstack(vectors), Origins(*columns), np.max(merged, 0))
