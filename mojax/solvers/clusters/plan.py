"""Turns mini-buckets into a program for a forward and a backward pass. Host.

Forwards, each cluster sums its inputs and sends the maximum over its agent to a later cluster, as
in elimination. An agent with several clusters is *split*, and first shifts payoff among them so
that they agree on its max-marginal. Backwards, each cluster tells those that fed it what the rest
of the graph makes of their cells. That *guidance* only steers the shifts, so any will do.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mojax.arrays import Array
from mojax.graphs.lookup import Lookup, build_lookup
from mojax.padding import pad_indices, pad_rows, round_up_coarsely
from mojax.pytree import frozen, static
from mojax.solvers.clusters.partition import Bucket
from mojax.solvers.clusters.program import (
    ZERO,
    Operation,
    Program,
    Table,
    dense,
    factor_tables,
    write,
)
from mojax.solvers.layout import Layout

BYTES_PER_ENTRY = 64  # of a program, with its padding and the copy on the device
BYTES_PER_ROW = 24  # of one lane: float64, with copies


@frozen
class Plan:
    """The arena has the graph's cells, then `masks`, `beliefs` and `guidance`, then the rest."""

    program: Program  # what no shift reaches runs only once
    total: Array  # the row that ends up with the bound
    depth: Array  # the most roundings that any cell goes through
    choices: Array  # [agent, 4], last eliminated first: it, its action count, its span of terms
    terms: Array  # [term, 4]: a table's start, the agent's stride, its span of axes
    axes: Array  # [axis, 2]: another agent, and its stride
    num_choices: Array
    splits: Array  # [row, 3], for each action of a split agent: the agent, the action, its clusters
    num_splits: Array
    lookup: Lookup
    num_cells: int = static()
    num_guidance: int = static()
    num_rows: int = static()
    num_agents: int = static()
    max_terms: int = static()

    @property
    def masks(self) -> slice:
        return slice(self.num_cells, self.num_cells + len(self.splits))

    @property
    def beliefs(self) -> slice:
        return slice(self.masks.stop, self.masks.stop + len(self.splits))

    @property
    def guidance(self) -> slice:
        return slice(self.beliefs.stop, self.beliefs.stop + self.num_guidance)

    @property
    def num_entries(self) -> int:
        """With the padding."""
        return math.prod(self.program.rows.shape[:-1])

    def lanes_within(self, max_memory: float) -> int:
        left = min(max_memory, 2**40) - BYTES_PER_ENTRY * self.num_entries
        return max(int(left / (BYTES_PER_ROW * self.num_rows)), 1)


class _Input(NamedTuple):
    table: Table
    depth: int = 0
    guidance: Table | None = None  # if it depends on any shift


class _Part(NamedTuple):
    """A cluster."""

    scope: list[int]  # its own agent first
    table: Table  # the sum of its inputs
    guidance: Table | None
    children: list[_Input]  # the inputs that take guidance
    depth: int


def build_plan(layout: Layout, buckets: Sequence[Bucket], block: int) -> Plan:
    builder = _Builder(layout, buckets)
    for bucket in buckets:
        builder.eliminate(bucket)
    builder.guide()
    return builder.finish(block)


class _Builder:
    def __init__(self, layout: Layout, buckets: Sequence[Bucket]) -> None:
        self.layout, self.counts = layout, layout.num_actions.tolist()
        self.rank = {bucket.agent: rank for rank, bucket in enumerate(buckets)}
        self.once: list[Operation] = []
        self.repeated: list[Operation] = []
        self.inputs = [_Input(table) for table in factor_tables(layout)]
        self.splits = [
            (agent, action, len(clusters))
            for agent, clusters in buckets
            if len(clusters) > 1
            for action in range(self.counts[agent])
        ]
        is_guided, num_guidance = [False] * len(self.inputs), 0
        for agent, clusters in buckets:
            for scope, inputs in clusters:
                is_guided.append(len(clusters) > 1 or any(is_guided[k] for k in inputs))
                num_guidance += is_guided[-1] * math.prod(self.counts[k] for k in scope - {agent})
        self.num_splits = round_up_coarsely(len(self.splits), 128)
        self.num_guidance = round_up_coarsely(num_guidance, 64)
        guidance = layout.num_cells + 2 * self.num_splits
        self.free = {
            "mask": layout.num_cells,
            "guidance": guidance,
            "rest": guidance + self.num_guidance,
        }
        self.roots: list[_Input] = []
        self.shifted: list[tuple[_Part, Table]] = []
        self.choices: list[tuple[int, list[Table]]] = []

    def new(self, scope: Sequence[int], region: str = "rest") -> Table:
        table, self.free[region] = dense(self.counts, scope, self.free[region])
        return table

    def add(
        self, into: list[Operation], scope: list[int], terms: list[Table], to: Table | None = None
    ) -> Table:
        if len(terms) == 1 and not to:
            return terms[0]
        to = to or self.new(scope)
        for start in range(1, max(len(terms), 2), 2):
            second, third = [*terms[start : start + 2], ZERO, ZERO][:2]
            into.append(Operation(scope, to, terms[0] if start == 1 else to, second, third))
        return to

    def eliminate(self, bucket: Bucket) -> None:
        agent, clusters = bucket
        own, is_split = Table(int(self.layout.agents.starts[agent]), {agent: 1}), len(clusters) > 1
        parts = []
        for cluster in clusters:
            scope = sorted(cluster.scope, key=self.rank.__getitem__)
            inputs = [self.inputs[number] for number in cluster.inputs]
            children = [item for item in inputs if item.guidance]
            steady = [item.table for item in inputs if not item.guidance] + [own] * (not is_split)
            if children and len(steady) > 1:
                within = [k for k in scope if any(k in table.strides for table in steady)]
                steady = [self.add(self.once, within, steady)]
            terms = steady + [child.table for child in children]
            table = self.add(self.repeated if children else self.once, scope, terms)
            guidance = self.new(scope[1:], "guidance") if is_split or children else None
            depth = max([0, *(item.depth for item in inputs)]) + len(inputs) + 1
            parts.append(_Part(scope, table, guidance, children, depth))

        shifts, terms = [ZERO], [part.table for part in parts]
        if is_split:
            mask = self.new([agent], "mask")
            shifts, terms = self.match(own, mask, parts), [*terms, own, mask]
        self.choices.append((agent, terms))
        for part, shift in zip(parts, shifts, strict=True):
            message = self.new(part.scope[1:])
            into = self.repeated if part.guidance else self.once
            into.append(Operation(part.scope, message, part.table, shift))
            self.shifted.append((part, shift))
            self.inputs.append(_Input(message, max(part.depth, len(parts) + 3), part.guidance))
            if len(part.scope) == 1:
                self.roots.append(self.inputs[-1])

    def match(self, own: Table, mask: Table, parts: list[_Part]) -> list[Table]:
        """Returns shifts that leave each cluster an equal share of the agent's belief."""
        agent, top = list(own.strides), self.new([])
        shifts = [self.new(agent) for _ in parts]
        for shift, part in zip(shifts, parts, strict=True):
            self.repeated += [
                Operation(part.scope, shift, part.table, part.guidance or ZERO, mask),
                Operation(agent, top, shift),
                Operation(agent, shift, shift, third=top, sign=-1),
            ]
        belief = mask._replace(start=mask.start + self.num_splits)
        self.add(self.repeated, agent, [own, *shifts], belief)
        for shift in shifts:
            self.repeated.append(Operation(agent, shift, belief, ZERO, shift, len(parts), -1))
        return shifts

    def guide(self) -> None:
        for part, shift in reversed(self.shifted):
            # Each child gets somewhat more than its share of the belief, which converges about
            # twice as fast. Much more, and the bound settles too high.
            share = max(len(part.children) ** 0.5, 0.75 * (len(part.children) - 1))
            for table, _, guidance in part.children:
                assert guidance
                self.repeated += [
                    Operation(part.scope, guidance, part.table, shift, part.guidance or ZERO),
                    Operation(list(table.strides), guidance, guidance, ZERO, table, share, -1),
                ]

    def finish(self, block: int) -> Plan:
        # In threes, so that many components round no more than a few do.
        roots, depth = [root.table for root in self.roots], max(root.depth for root in self.roots)
        while len(roots) > 1:
            roots = [self.add(self.repeated, [], roots[k : k + 3]) for k in range(0, len(roots), 3)]
            depth += 2

        choices: list[tuple[int, ...]] = []
        terms: list[tuple[int, ...]] = []
        axes: list[tuple[int, int]] = []
        for agent, tables in reversed(self.choices):
            choices.append((agent, self.counts[agent], len(terms), len(terms) + len(tables)))
            for start, strides in tables:
                others = [item for item in strides.items() if item[0] != agent]
                terms.append((start, strides[agent], len(axes), len(axes) + len(others)))
                axes += others
        layout, splits = self.layout, np.array(self.splits, np.int32).reshape(-1, 3)
        return Plan(
            program=write(self.counts, self.once, self.repeated, block),
            total=np.asarray(roots[0].start, np.int32),
            depth=np.asarray(depth, np.int32),
            choices=pad_indices(np.array(choices)),
            terms=pad_indices(np.array(terms), 1024),
            axes=pad_indices(np.array(axes).reshape(-1, 2), 4096),
            num_choices=np.asarray(len(choices), np.int32),
            splits=pad_rows(splits, -1, size=self.num_splits),
            num_splits=np.asarray(len(splits), np.int32),
            lookup=build_lookup((layout.agents, *layout.factors)),
            num_cells=layout.num_cells,
            num_guidance=self.num_guidance,
            num_rows=round_up_coarsely(self.free["rest"], 1024),
            num_agents=layout.padded_agents,
            max_terms=round_up_coarsely(max(len(tables) for _, tables in self.choices), 32),
        )
