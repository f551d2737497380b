"""The graph pytree and the payoff of a joint action. Host or traced."""

import dataclasses
import functools
import hashlib
import math
from typing import Any

import numpy as np
from jax.typing import ArrayLike

from mojax.archive import Saveable
from mojax.arrays import Array, accurate_sum, is_traced, namespace
from mojax.display import Lines, Summarised, counted, listed
from mojax.graphs.ceilings import Ceilings, reaches
from mojax.graphs.lookup import Lookup, Stack, build_lookup, selected_cells
from mojax.graphs.stacking import Stacking, as_table
from mojax.graphs.structure import Structure, row_major_strides
from mojax.labels import Labels
from mojax.objectives import Objectives
from mojax.padding import round_up
from mojax.pytree import frozen, static

BLOCK = 2**18  # table lookups that the host makes at a time


@frozen
class Graph(Summarised, Saveable):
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
    ceilings: Ceilings = static(default=None)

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

    def factors(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Returns the scopes, as indices, and the tables that the graph was built from."""
        return self.stacking.unpad(self.structure.scopes, self.tables)

    def with_tables(self, tables: Any) -> "Graph":
        """Returns this graph with other payoffs. It needs no new plan or compilation.

        `tables` has one table or stack for each item that `from_factors` was given. If that was a
        single item, it may be given bare. Tables may be traced. A file's ceilings are dropped.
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
        return dataclasses.replace(self, tables=padded, ceilings=None)

    def with_mask(self, available: ArrayLike) -> "Graph":
        """Returns this graph with only the actions that `available` [agent, action] marks."""
        mask = namespace(available).array(available, bool)
        expected = (self.num_agents, int(self.num_actions.max()))
        if mask.shape != expected:
            raise ValueError(
                f"The mask has shape {mask.shape}; expected [agent, action] {expected}."
            )
        return dataclasses.replace(self, mask=mask)

    def without_ceilings(self) -> "Graph":
        """Returns this graph without the limits on total costs that WCSP files gave it."""
        return dataclasses.replace(self, ceilings=None)

    def fingerprint(self) -> np.ndarray:
        """Returns bytes that tell this problem from any other. Names are left out."""
        arrays = [self.num_actions, self.objectives.signs, self.ceilings or (), *self.tables]
        arrays += [*self.structure.scopes, () if self.mask is None else self.mask]
        digest = hashlib.sha256()
        for array in arrays:
            digest.update(np.array(np.shape(array), "<i8").tobytes())
            digest.update(np.asarray(array, "<f8").tobytes())
        return np.frombuffer(digest.digest(), np.uint8)

    def _summary(self) -> tuple[str, Lines]:
        counts, arities = self.num_actions, [scopes.shape[1] for scopes in self.structure.scopes]
        lines = [
            ("objectives", str(self.objectives)),
            *[("agents", listed(self.labels.agents or ()))] * bool(self.labels.agents),
            ("actions", " to ".join(map(str, sorted({counts.min(), counts.max()})))),
            ("largest scope", str(max(arities, default=0))),
        ]
        for name, top in zip(self.objectives.names, self.ceilings or (), strict=False):
            lines += [("ceiling", f"{name} below {top:.17g}")] * (top < math.inf)
        sizes = counted(self.num_agents, "agent"), counted(self.num_factors, "factor")
        return f"Graph: {', '.join(sizes)}", lines


def check_graph(graph: Any) -> None:
    if not isinstance(graph, Graph):
        raise TypeError(
            f"Expected a graph, as `from_factors` or `read` makes; got {type(graph).__name__}."
        )
    if is_traced(graph):
        raise TypeError("This runs on the host. Under jit or vmap, use `solver.solve`.")
    for table, shape in zip(graph.tables, graph.structure.shapes, strict=True):
        if table.ndim != len(shape) + 2:
            raise ValueError(
                "The graph has a batch axis, as from `vmap`. Take one graph at a time."
            )
        # A graph built under a trace has not had its entries checked.
        if not (np.asarray(table) * graph.objectives.signs < np.inf).all():
            raise ValueError(
                "A table holds NaN, or an infinity that would be better than all else."
            )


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
    cells, lookup = xp.asarray(flat_cells(graph)), payoff_lookup(graph.structure)
    step = BLOCK // (graph.num_factors + 1) + 1 if xp is np else len(flat) + 1
    blocks = (flat[start : start + step] for start in range(0, max(len(flat), 1), step))
    total = xp.concatenate(
        [accurate_sum(cells[selected_cells(lookup, xp.asarray(x.T, np.int32))]) for x in blocks]
    )
    if graph.ceilings:
        total = xp.where(reaches(graph.ceilings, total), np.inf, total)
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
