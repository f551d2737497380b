"""What a policy is told about a coordination graph. Traced."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from mojax.archive import declare, fields_of
from mojax.arrays import namespace
from mojax.graphs.graph import Graph, class_stacks
from mojax.graphs.stacking import Stacking
from mojax.graphs.structure import Structure
from mojax.pytree import frozen


@frozen
class GraphSpec:
    """Cells are those of the padded tables, end to end. Arrays are in the user's units."""

    graph: Graph  # with every allowed entry 0
    std: Any  # [objective]: of the noise
    middle: Any  # [objective]: of the range of the tables' entries
    reach: Any  # [objective]: half that range, or the noise if that is more

    @property
    def num_objectives(self) -> int:
        return self.graph.num_objectives

    @property
    def num_cells(self) -> int:
        return sum(table.size for table in self.graph.tables) // self.num_objectives

    def cells_of(self, action: jax.Array) -> jax.Array:
        """Returns the cell that a joint action selects in each factor, in the user's order."""
        stacks, order = _layout(self.graph.structure, self.graph.stacking)
        parts = [starts + (action[scopes] * strides).sum(1) for scopes, strides, starts in stacks]
        return jnp.concatenate(parts)[order]

    def spread(self, action: jax.Array, reward: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Marks the cells [cell] of a joint action, and gives each cell its factor's `reward`."""
        stacks, order = _layout(self.graph.structure, self.graph.stacking)
        shapes = self.graph.structure.shapes
        sizes = np.repeat(list(map(math.prod, shapes)), [len(starts) for *_, starts in stacks])
        factors = np.repeat(np.argsort(order), sizes)
        return self.cells_of(action)[factors] == np.arange(len(factors)), reward[factors]

    def graph_with(self, entries: Any) -> Graph:
        """Returns the graph with `entries` [cell, objective]. Forbidden cells stay so."""
        xp, tables = namespace((entries, self)), self.graph.tables
        ends = np.cumsum([0, *(table.size for table in tables)]) // self.num_objectives
        parts = (entries[start:end] for start, end in itertools.pairwise(ends))
        filled = (
            xp.asarray(x) + part.reshape(x.shape) for x, part in zip(tables, parts, strict=True)
        )
        return dataclasses.replace(self.graph, tables=tuple(filled))


def _fields(spec: GraphSpec) -> dict[str, Any]:
    """In a result, each trial has a copy of the same graph."""
    first = (0,) * (np.ndim(spec.std) - 1)
    return fields_of(spec) | {
        "graph": jax.tree.map(lambda leaf: np.asarray(leaf)[first], spec.graph)
    }


def _build(graph: Graph, **rest: Any) -> GraphSpec:
    def copies(leaf: np.ndarray) -> np.ndarray:
        own = leaf if leaf.dtype == bool else leaf.astype(rest["std"].dtype)
        return np.broadcast_to(own, (*rest["std"].shape[:-1], *leaf.shape))

    return GraphSpec(jax.tree.map(copies, graph), **rest)


declare(GraphSpec, _fields, _build)


def entries_of(tables: Sequence[Any]) -> Any:
    return namespace(tables).concatenate([table.reshape(-1, table.shape[-1]) for table in tables])


@functools.lru_cache(maxsize=16)
def _layout(structure: Structure, stacking: Stacking) -> tuple[list[Any], np.ndarray]:
    positions = [position for groups in stacking.groups for group in groups for position in group]
    order = np.argsort(np.repeat(positions, list(map(stacking.size, positions))), kind="stable")
    stacks = [(x.scopes, x.strides, x.starts - 1) for x in class_stacks(structure)]
    return [[part.astype(np.int32) for part in stack] for stack in stacks], order.astype(np.int32)
