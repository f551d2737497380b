"""Chooses the clusters for an i-bound, and knows their memory before it builds them. Host."""

import functools
import math
from collections.abc import Iterator

from mojax.graphs.structure import Structure
from mojax.loops import on_cpu
from mojax.solvers.clusters.partition import Bucket, Scope, partition
from mojax.solvers.clusters.plan import BYTES_PER_ENTRY, BYTES_PER_ROW, Plan, build_plan
from mojax.solvers.elimination.orders import find_order
from mojax.solvers.layout import Layout, lay_out
from mojax.solvers.options import TooWideError

MAX_BYTES = 2**35  # indices are int32
SMALL, SMALL_TRIPLE = 16, 128  # cells of a cluster that pay for themselves in a search


def plan_clusters(structure: Structure, i_bound: int | None, max_memory: float) -> Plan:
    """A cluster has `i_bound + 1` agents at most, or with None a few cells, or lies in a factor."""
    return _plan(structure, i_bound, min(max_memory, MAX_BYTES), 1 if on_cpu() else 256)


@functools.lru_cache(maxsize=16)
def _plan(structure: Structure, i_bound: int | None, max_memory: float, block: int) -> Plan:
    layout = lay_out(structure)
    counts, buckets, size = layout.num_actions.tolist(), [], 2 * BYTES_PER_ROW * layout.num_cells
    for bucket in partition_at(layout, i_bound, max_memory):
        buckets.append(bucket)
        for scope, inputs in bucket.clusters:
            # Each cell is summed, matched, maximised, and read once for each input on the way back.
            entries = 2 * len(inputs) + 3
            size += math.prod([counts[k] for k in scope]) * (
                entries * BYTES_PER_ENTRY + 3 * BYTES_PER_ROW
            )
        if size > max_memory:
            raise TooWideError(
                f"Mini-buckets{f' at i_bound={i_bound}' * bool(i_bound)} need at least "
                f"{min(size, 2**1000) / 2**30:.3g} GiB for one weight, where the limit is "
                f"{max_memory / 2**30:.3g} GiB (`max_memory`). Use a lower `i_bound`; "
                "WeightedMiniBucket(i_bound=1) needs the least."
            )
    return build_plan(layout, buckets, block)


def partition_at(layout: Layout, i_bound: int | None, max_memory: float) -> Iterator[Bucket]:
    counts = layout.num_actions.tolist()

    def is_small(scope: Scope) -> bool:
        size = math.prod([counts[agent] for agent in scope]) if len(scope) < 8 else math.inf
        return len(scope) <= 2 or size <= (SMALL_TRIPLE if len(scope) == 3 else SMALL)

    if i_bound is None:
        return partition(layout, is_small)
    # An order that suits mini-buckets is seldom the narrowest, so look for one that needs no split.
    most = layout.num_agents * max(counts) ** min(i_bound, 64)
    exact = find_order(layout, int(min(most, max_memory / BYTES_PER_ENTRY)))
    order = exact.order if exact.complete and exact.width <= i_bound else None
    return partition(layout, lambda scope: len(scope) <= i_bound + 1, order)
