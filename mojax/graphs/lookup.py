"""Finds the cell that a joint action selects in each of many tables laid end to end."""

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mojax.arrays import Array, namespace
from mojax.compiling import on_cpu
from mojax.loops import row
from mojax.padding import pad_rows


class Stack(NamedTuple):
    """Tables of one arity. A table's cell is `start + sum(action[scope] * strides)`."""

    scopes: np.ndarray  # [factor, arity]
    strides: np.ndarray  # [factor, arity]
    starts: np.ndarray  # [factor]


Lookup = tuple[Stack, ...]


def build_lookup(stacks: Iterable[Stack]) -> Lookup:
    """Joins stacks of equal arity and pads them. The padding selects cell 0, which must be zero."""
    by_arity: dict[int, list[Stack]] = {}
    for stack in stacks:
        by_arity.setdefault(stack.scopes.shape[1], []).append(stack)
    return tuple(
        Stack(
            *(
                pad_rows(np.concatenate(parts).astype(np.int32))
                for parts in zip(*group, strict=True)
            )
        )
        for _, group in sorted(by_arity.items())
    )


def selected_cells(lookup: Lookup, action: Any) -> Array:
    """[agent, lane] actions -> [factor, lane] cells."""
    xp = namespace((lookup, action))
    parts = [xp.zeros((0, action.shape[1]), np.int32)]
    for scopes, strides, starts in lookup:
        cells = xp.broadcast_to(starts[:, None], (len(starts), action.shape[1]))
        for axis in range(scopes.shape[1]):
            cells = cells + action[scopes[:, axis]] * strides[:, axis, None]
        parts.append(cells)
    return xp.concatenate(parts)


def value_of(lookup: Lookup, values: jax.Array, action: jax.Array) -> jax.Array:
    """[cell, lane] values and [agent, lane] actions -> [lane] sums. Traced."""

    def at(cells: Any) -> jax.Array:
        return jnp.take_along_axis(values, cells, 0, mode="promise_in_bounds")

    if not on_cpu():
        return at(selected_cells(lookup, action)).sum(0)

    def add(stack: Stack, k: jax.Array, carry: Any) -> Any:
        scope, strides, start = (row(part, k) for part in stack)
        cell = sum(
            (row(action, agent) * stride for agent, stride in zip(scope, strides, strict=True)),
            start,
        )
        # With Kahan's correction, which is NaN once a cell is forbidden.
        term = at(cell[None])[0] + carry[1]
        total = carry[0] + term
        return total, jnp.where(total > -jnp.inf, term - (total - carry[0]), 0)

    carry = (jnp.zeros(values.shape[1], values.dtype),) * 2
    for stack in lookup:
        carry = jax.lax.fori_loop(0, len(stack.starts), functools.partial(add, stack), carry)
    return carry[0]
