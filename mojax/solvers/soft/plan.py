"""Turns mini-buckets into a program for soft elimination. Host.

Its entries are those of `clusters/program.py`, with a soft maximum, and with `sign` as a second
factor of the first term. No table is written twice, so that the program can be run backwards.
"""

import functools

import numpy as np

from mojax.arrays import Array
from mojax.graphs.structure import Structure
from mojax.padding import round_up_coarsely
from mojax.pytree import frozen, static
from mojax.solvers.clusters.plan import BYTES_PER_ROW
from mojax.solvers.clusters.program import (
    ZERO,
    Operation,
    Program,
    Table,
    block_size,
    dense,
    factor_tables,
    write,
)
from mojax.solvers.clusters.sizing import exact_buckets, fitted_buckets
from mojax.solvers.layout import lay_out
from mojax.solvers.options import lanes_for


@frozen
class Plan:
    program: Program
    total: Array  # the row that ends up with the result
    num_rows: int = static()
    num_lanes: int = static()


def plan_soft(structure: Structure, i_bound: int | None, max_memory: float) -> Plan:
    return _plan(structure, i_bound, max_memory, block_size())


@functools.lru_cache(maxsize=16)
def _plan(structure: Structure, i_bound: int | None, max_memory: float, block: int) -> Plan:
    layout = lay_out(structure)
    counts, num_rows = layout.num_actions.tolist(), layout.num_cells
    operations: list[Operation] = []

    def emit(over: list[int], scope: list[int], terms: list[Table], *factor: int) -> Table:
        nonlocal num_rows
        to, num_rows = dense(counts, scope, num_rows)
        first, second, third = [*terms, ZERO, ZERO][:3]
        operations.append(Operation(over, to, first, second, third, *factor))
        return to

    def shorten(terms: list[Table], most: int) -> list[Table]:
        """Sums the narrowest tables in threes."""
        terms = sorted(terms, key=lambda table: len(table.strides))
        while len(terms) > most:
            scope = sorted({agent for table in terms[:3] for agent in table.strides})
            terms = [*terms[3:], emit(scope, scope, terms[:3])]
        return terms

    tables = factor_tables(layout)
    roots: list[Table] = []
    if i_bound is None:
        buckets = exact_buckets(layout, max_memory)
    else:
        buckets = fitted_buckets(layout, i_bound, max_memory)
    for agent, clusters in buckets:
        own, count = Table(int(layout.agents.starts[agent]), {agent: 1}), len(clusters)
        own = emit([agent], [agent], [own], count) if count > 1 else own
        for scope, inputs in clusters:
            rest = sorted(scope - {agent})
            terms = shorten([own, *(tables[number] for number in inputs)], 3 if count == 1 else 1)
            # Hölder's inequality, with equal weights: each cluster is `count` times colder.
            message = emit([*rest, agent], rest, terms, 1, count)
            tables.append(emit(rest, rest, [message], count) if count > 1 else message)
            roots += [tables[-1]] * (not rest)
    total = np.asarray(shorten(roots, 1)[0].start, np.int32)
    num_rows = round_up_coarsely(num_rows, 256)
    num_lanes = lanes_for(int(min(max_memory, 2**40) / (4 * BYTES_PER_ROW * num_rows)), 64, 2**16)
    return Plan(write(counts, [], operations, block), total, num_rows, num_lanes)
