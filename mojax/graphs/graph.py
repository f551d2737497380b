"""The graph pytree and the payoff of a joint action. Host or traced."""

import dataclasses
import functools
import math
from typing import Any

import numpy as np
from jax.typing import ArrayLike

from mojax.arrays import Array, accurate_sum, is_traced, namespace
from mojax.graphs.lookup import Lookup, Stack, build_lookup, selected_cells
from mojax.graphs.stacking import Stacking, as_table
from mojax.graphs.structure import Labels, Structure, row_major_strides
from mojax.objectives import Objectives
from mojax.padding import round_up
from mojax.pytree import frozen, static


@frozen
class Graph:
    """A multi-objective coordination graph. Build one with `from_factors`.

    Tables hold the user's units, and their padding is forbidden. Concrete tables are NumPy
    float64, so nothing is narrowed before `coverage_set` sees it.
    """

    tables: tuple[Array, ...]  # per shape class: [factor, *padded actions, objective]
    mask: Array | None  # [agent, action]: the available actions, or None for all
    structure: Structure = static()
    objectives: Objectives = static()
    labels: Labels = static()
    stacking: Stacking = static()

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @property
    def num_agents(self) -> int:
        return self.structure.num_agents

    @property
    def num_factors(self) -> int:
        return self.structure.num_factors

    @property
    def num_objectives(self) -> int:
        return len(self.objectives.names)

    @property
    def num_actions(self) -> np.ndarray:
        """[agent]"""
        return self.structure.num_actions

    @property
    def table_shapes(self) -> tuple[tuple[int, ...], ...]:
        """Of the tables and stacks that the graph was built from, in their order."""
        return self.stacking.shapes

    def with_tables(self, tables: Any) -> "Graph":
        """Returns this graph with other payoffs. It needs no new plan or compilation.

        `tables` has one table or stack for each item that `from_factors` was given. If that was a
        single item, it may be given bare. Tables may be traced.
        """
        shapes = self.table_shapes
        if len(shapes) == 1 and getattr(tables, "shape", None) == shapes[0]:
            tables = [tables]
        tables = list(map(as_table, tables))
        if len(tables) != len(shapes):
            raise ValueError(
                f"Expected a table for each of the {len(shapes)} factors or stacks that the graph "
                f"was built from (see `table_shapes`); got {len(tables)}."
            )
        for position, (table, shape) in enumerate(zip(tables, shapes, strict=True)):
            if table.shape != shape:
                raise ValueError(f"Table {position} has shape {table.shape}; expected {shape}.")

        def describe(position: int, row: int) -> str:
            return f"Table {position}{f', row {row},' * self.stacking.stacked[position]}"

        padded = self.stacking.pad(tables, self.structure.shapes, self.objectives, describe)
        return dataclasses.replace(self, tables=padded)

    def with_mask(self, available: ArrayLike) -> "Graph":
        """Returns this graph with only the actions that `available` [agent, action] marks."""
        mask = namespace(available).array(available, bool)
        expected = (self.num_agents, int(self.num_actions.max()))
        if mask.shape != expected:
            raise ValueError(
                f"The mask has shape {mask.shape}; expected [agent, action] {expected}."
            )
        return dataclasses.replace(self, mask=mask)

    def __repr__(self) -> str:
        return f"Graph({self.num_agents} agents, {self.num_factors} factors; {self.objectives})"


def payoff(graph: Graph, action: ArrayLike) -> Array:
    """Returns the payoff [..., objective] of joint actions [..., agent], in the user's units.

    It is infinite in the objective that forbids the action, if one does. With concrete
    arguments the result is NumPy float64; under a trace it is differentiable in the tables.
    """
    xp = namespace((graph.tables, action))
    indices = namespace(action).asarray(action)
    if indices.shape[-1:] != (graph.num_agents,) or indices.dtype.kind not in "iub":
        raise ValueError(
            f"A joint action is {graph.num_agents} integers, one for each agent; "
            f"got {indices.dtype} of shape {indices.shape}."
        )
    flat = indices.reshape(-1, graph.num_agents)
    if not is_traced(flat):
        for lane, agent in np.argwhere((flat < 0) | (flat >= graph.num_actions))[:1]:
            raise ValueError(
                f"Agent {agent} has {graph.num_actions[agent]} actions; got {flat[lane, agent]}."
            )
    cells = xp.asarray(flat_cells(graph))
    lanes = xp.asarray(flat.T, np.int32)
    total = accurate_sum(cells[selected_cells(payoff_lookup(graph.structure), lanes)])
    return total.reshape(*indices.shape[:-1], graph.num_objectives)


def flat_cells(graph: Graph) -> Any:
    """Returns [cell, objective]: a zero cell, then all tables end to end, then padding."""
    xp = namespace(graph.tables)
    count = graph.num_objectives
    parts = [xp.asarray(table, float).reshape(-1, count) for table in graph.tables]
    size = 1 + sum(map(len, parts))
    padding = xp.zeros((round_up(max(size, 64)) - size, count))
    return xp.concatenate([xp.zeros((1, count)), *parts, padding])


def class_stacks(structure: Structure) -> list[Stack]:
    """Returns where each shape class lies in `flat_cells`."""
    stacks, start = [], 1
    for scopes, shape in zip(structure.scopes, structure.shapes, strict=True):
        strides = np.broadcast_to(row_major_strides(np.array(shape, np.int64)), scopes.shape)
        stacks.append(Stack(scopes, strides, start + math.prod(shape) * np.arange(len(scopes))))
        start += math.prod(shape) * len(scopes)
    return stacks


@functools.lru_cache(maxsize=16)
def payoff_lookup(structure: Structure) -> Lookup:
    return build_lookup(class_stacks(structure))
