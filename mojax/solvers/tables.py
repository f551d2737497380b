"""Centres a graph's tables and scalarises them: the one place where either happens.

Each table's largest feasible entry is subtracted, objective by objective, so every centred entry
is at most 0. Sums of them never cancel, and their rounding error is relative to the sum itself:
a penalty of -1e9 on one cell costs the other cells no precision.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mojax.arrays import Array, accurate_sum, namespace, sum_error
from mojax.graphs.graph import Graph
from mojax.solvers.layout import FORBIDDEN_CELL, lay_out


class Tables(NamedTuple):
    """A graph's numbers, with minimised objectives negated. One lane may serve all lanes."""

    payoffs: Array  # [cell, objective, lane]: centred, and 0 where forbidden
    feasible: Array  # [cell, lane]: False if the cell is forbidden or its action is masked
    offset: Array  # [objective, lane]: what centring took from every joint action's payoff
    magnitude: Array  # [objective, lane]: the same sum in absolute values
    multiplicity: Array  # [lane]: the most tables that were summed into one


class Scale(NamedTuple):
    """Takes a centred value `v` to the user's `offset + v`, within `absolute + relative * |v|`."""

    offset: jax.Array  # [lane]
    absolute: jax.Array  # [lane]
    relative: jax.Array  # [lane]


def centre(graph: Graph) -> Tables:
    """Returns one lane of tables: in NumPy float64 unless the graph is traced."""
    return centre_lanes(in_one_lane(graph))


def in_one_lane(graph: Graph) -> Graph:
    xp = namespace(graph)
    return jax.tree.map(lambda leaf: xp.asarray(leaf)[..., None], graph)


def centre_lanes(graph: Graph) -> Tables:
    """Takes a graph whose leaves end in a lane axis."""
    xp, signs = namespace(graph), graph.objectives.signs[:, None]
    layout, count = lay_out(graph.structure), graph.num_objectives
    lanes = max([1, *(leaf.shape[-1] for leaf in jax.tree.leaves(graph))])
    tops, parts = [xp.zeros((1, count, lanes))], [xp.zeros((0, count, lanes))]
    possible = xp.asarray(True)
    for table, scopes in zip(graph.tables, graph.structure.scopes, strict=True):
        signed = xp.broadcast_to(xp.asarray(table, float), (*table.shape[:-1], lanes)) * signs
        if graph.mask is not None:  # so that a masked cell, however large, does not set the centre
            for axis, size in enumerate(table.shape[1:-2]):
                actions = np.minimum(np.arange(size), graph.mask.shape[1] - 1)
                allowed = xp.asarray(graph.mask)[scopes[:, axis, None], actions]
                others = [k for k in range(1, table.ndim - 1) if k != axis + 1]
                signed = xp.where(xp.expand_dims(allowed, others), signed, -np.inf)
        signed = signed.reshape(len(table), -1, count, lanes)
        forbidden = (signed == -np.inf).any(2, keepdims=True)
        signed = xp.where(forbidden, -np.inf, signed)
        top = signed.max(1, keepdims=True)
        possible = possible & (top != -np.inf).all((0, 1, 2))
        top = xp.where(top == -np.inf, 0, top)
        top = jax.lax.stop_gradient(top) if xp is jnp else top  # it cancels from every value
        parts.append((signed - top).reshape(-1, count, lanes))
        tops.append(top[:, 0])

    merged = _add_at(layout.destinations, xp.concatenate(parts), layout.num_cells)
    is_real = np.arange(layout.num_cells)[:, None] != FORBIDDEN_CELL
    feasible = (merged[:, 0] != -np.inf) & is_real & possible
    if graph.mask is not None:
        agents, actions = np.nonzero(np.arange(graph.mask.shape[1]) < layout.num_actions[:, None])
        masked = xp.asarray(~xp.asarray(graph.mask)[agents, actions], float)
        cells = layout.agents.starts[agents] + actions
        feasible = feasible & (_add_at(cells, masked, layout.num_cells) == 0)

    all_tops = xp.concatenate(tops)
    offset, magnitude = accurate_sum(all_tops), xp.abs(all_tops).sum(0)
    return Tables(
        xp.where(merged == -np.inf, 0, merged),
        feasible,
        offset,
        magnitude,
        xp.full(1, 1.0 * layout.multiplicity),
    )


def _add_at(indices: np.ndarray, rows: Any, size: int) -> Any:
    if namespace(rows) is jnp:
        return jax.ops.segment_sum(rows, indices, size)
    columns = rows.reshape(len(rows), math.prod(rows.shape[1:])).T
    sums = np.column_stack([np.bincount(indices, column, size) for column in columns])
    return sums.reshape(size, *rows.shape[1:]).astype(float)


def weigh(payoffs: Any, weight: Any) -> Any:
    """[..., objective, lane] payoffs at [objective, lane] weights -> [..., lane] values."""
    # Not a matmul: TF32 on a GPU could push the bound below the optimum.
    return sum(payoffs[..., k, :] * weight[k] for k in range(len(weight)))


def scalarise(tables: Tables, weight: jax.Array, dtype: Any) -> tuple[jax.Array, Scale]:
    """Returns centred values [cell, lane] in `dtype`, -inf where forbidden, and the way back."""
    values = jnp.where(tables.feasible, weigh(tables.payoffs, weight), -jnp.inf).astype(dtype)
    eps, narrow, size = jnp.finfo(weight.dtype).eps, jnp.finfo(dtype), len(values)
    # Narrowing the inputs, centring, the products and the sum over objectives each round once,
    # by eps / 2. That leaves as much again for the arithmetic that applies this allowance.
    rounds = len(weight) + 4
    absolute = (rounds * eps + sum_error(size, weight.dtype)) * weigh(tables.magnitude, weight)
    absolute += rounds * size * float(narrow.tiny) * (1 + sum(weight))  # denormals flush to zero
    relative = (rounds + tables.multiplicity) * eps + narrow.eps
    scale = Scale(weigh(tables.offset, weight), absolute, relative)
    return values, Scale(*(jnp.broadcast_to(leaf, values.shape[1:]) for leaf in scale))
