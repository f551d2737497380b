"""Chooses the clusters for an i-bound, and knows their memory before it builds them. Host."""

import functools
import math
from collections.abc import Iterator

from mojax.graphs.structure import Structure
from mojax.solvers.clusters.partition import Bucket, Scope, partition
from mojax.solvers.clusters.plan import BYTES_PER_ENTRY, BYTES_PER_ROW, Plan, build_plan
from mojax.solvers.clusters.program import block_size
from mojax.solvers.elimination.orders import find_order
from mojax.solvers.layout import Layout, lay_out
from mojax.solvers.options import TooWideError

MAX_BYTES = 2**35  # indices are int32
SMALL, SMALL_TRIPLE = 16, 128  # cells of a cluster that pay for themselves in a search


def plan_clusters(structure: Structure, i_bound: int | None, max_memory: float) -> Plan:
    return _plan(structure, i_bound, max_memory, block_size())


@functools.lru_cache(maxsize=16)
def _plan(structure: Structure, i_bound: int | None, max_memory: float, block: int) -> Plan:
    layout = lay_out(structure)
    return build_plan(layout, fitted_buckets(layout, i_bound, max_memory), block)


def fitted_buckets(layout: Layout, i_bound: int | None, max_memory: float) -> list[Bucket]:
    """A cluster has `i_bound + 1` agents at most, or with None a few cells, or lies in a factor."""
    what = f"Mini-buckets at i_bound={i_bound} need" if i_bound else "The search needs"
    advice = "Raise it, or use WeightedMiniBucket with a low `i_bound`; 1 needs the least."
    return _within(max_memory, layout, _partition(layout, i_bound, max_memory), what, advice)


def exact_buckets(layout: Layout, max_memory: float) -> list[Bucket]:
    """Returns buckets of one cluster each."""
    found = find_order(layout, int(min(max_memory, MAX_BYTES) / BYTES_PER_ENTRY))
    what = f"The graph is too wide: the best order found reaches width {found.width} and needs"
    advice = "Give an `i_bound` for an upper bound."
    return _within(max_memory, layout, partition(layout, lambda _: True, found.order), what, advice)


def _within(
    max_memory: float, layout: Layout, buckets: Iterator[Bucket], what: str, advice: str
) -> list[Bucket]:
    counts, kept, size = layout.num_actions.tolist(), [], 2 * BYTES_PER_ROW * layout.num_cells
    limit = min(max_memory, MAX_BYTES)
    for bucket in buckets:
        kept.append(bucket)
        for scope, inputs in bucket.clusters:
            # Each cell is summed, matched, maximised, and read once for each input on the way back.
            per_cell = (2 * len(inputs) + 3) * BYTES_PER_ENTRY + 3 * BYTES_PER_ROW
            size += per_cell * math.prod([counts[agent] for agent in scope])
        if size > limit:
            raise TooWideError(
                f"{what} at least {min(size, 2**1000) / 2**30:.3g} GiB for one weight, where the "
                f"limit is {limit / 2**30:.3g} GiB (`max_memory`). {advice}"
            )
    return kept


def _partition(layout: Layout, i_bound: int | None, max_memory: float) -> Iterator[Bucket]:
    counts = layout.num_actions.tolist()

    def is_small(scope: Scope) -> bool:
        size = math.prod([counts[agent] for agent in scope]) if len(scope) < 8 else math.inf
        return len(scope) <= 2 or size <= (SMALL_TRIPLE if len(scope) == 3 else SMALL)

    if i_bound is None:
        return partition(layout, is_small)
    # An order that suits mini-buckets is seldom the narrowest, so look for one that needs no split.
    most = layout.num_agents * max(counts) ** min(i_bound, 64)
    exact = find_order(layout, int(min(most, min(max_memory, MAX_BYTES) / BYTES_PER_ENTRY)))
    order = exact.order if exact.complete and exact.width <= i_bound else None
    return partition(layout, lambda scope: len(scope) <= i_bound + 1, order)
