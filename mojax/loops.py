"""Loops over the rows of an array. Traced.

On a CPU they keep to what `compiling.native` allows. Other back ends get whole-array operations.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from mojax.compiling import on_cpu

MAX_UNROLLED = 6  # rows


def row(array: Any, index: Any) -> jax.Array:
    return lax.dynamic_index_in_dim(array, index, keepdims=False, allow_negative_indices=False)


def rows(array: Any, start: Any, count: int) -> jax.Array:
    return lax.dynamic_slice_in_dim(array, start, count, allow_negative_indices=False)


def gather(array: Any, indices: Any) -> jax.Array:
    """Returns `array[indices]`, with indices past the end clamped."""
    numbers = lax.GatherDimensionNumbers(
        offset_dims=tuple(range(indices.ndim, indices.ndim + array.ndim - 1)),
        collapsed_slice_dims=(0,),
        start_index_map=(0,),
    )
    sizes = (1, *array.shape[1:])
    return lax.gather(array, indices[..., None], numbers, sizes, mode="promise_in_bounds")


def set_rows(array: jax.Array, start: Any, values: jax.Array) -> jax.Array:
    """Writes `values` [row, lane] at `start`, or a block of them at a vector of starts."""
    if start.ndim:
        return array.at[start[:, None] + jnp.arange(values.shape[1])].set(values)
    return lax.dynamic_update_slice_in_dim(array, values, start, 0, allow_negative_indices=False)


def add_rows(array: jax.Array, start: Any, values: jax.Array) -> jax.Array:
    """Adds where `set_rows` would write. The starts of a block may repeat."""
    if start.ndim:
        return array.at[start[:, None] + jnp.arange(values.shape[1])].add(values)
    return set_rows(array, start, rows(array, start, len(values)) + values)


def read_lanes(array: jax.Array, store: jax.Array, entries: jax.Array, start: int = 0) -> jax.Array:
    """Copies each lane's entry of `store` [entry, row] into `array` [row, lane], from `start`.

    A lane whose entry is -1 stays as it is, and on a CPU takes no time.
    """
    if not on_cpu():
        span = slice(start, start + store.shape[1])
        return array.at[span].set(jnp.where(entries >= 0, store[entries].T, array[span]))

    def read(lane: jax.Array, entry: jax.Array, array: jax.Array) -> jax.Array:
        column, corner = row(store, entry)[:, None], (jnp.int32(start), lane)
        return lax.dynamic_update_slice(array, column, corner, allow_negative_indices=False)

    return _for_each_entry(entries, read, array)


def write_lanes(
    store: jax.Array, array: jax.Array, entries: jax.Array, start: int = 0
) -> jax.Array:
    """The reverse of `read_lanes`. Where `array` is -inf, `store` keeps what it has."""
    span = slice(start, start + store.shape[1])
    if not on_cpu():
        lanes = jnp.where(entries >= 0, jnp.arange(len(entries)), -1)
        lanes = jnp.full(len(store), -1).at[entries].max(lanes)
        new = array[span, lanes].T
        return jnp.where((lanes[:, None] >= 0) & (new > -jnp.inf), new, store)

    def write(lane: jax.Array, entry: jax.Array, store: jax.Array) -> jax.Array:
        new = lax.dynamic_index_in_dim(array, lane, 1, allow_negative_indices=False)[span].T
        return set_rows(store, entry, jnp.where(new > -jnp.inf, new, rows(store, entry, 1)))

    return _for_each_entry(entries, write, store)


def _for_each_entry(entries: jax.Array, update: Callable[..., Any], carry: Any) -> Any:
    def visit(lane: jax.Array, carry: Any) -> Any:
        entry = row(entries, lane)
        # A loop of one turn or none: unlike `cond`, it leaves a large array in place.
        turns = (entry >= 0).astype(jnp.int32)
        return lax.fori_loop(
            jnp.int32(0), turns, lambda k, x: update(lane + k, entry + k, x), carry
        )

    return lax.fori_loop(jnp.int32(0), jnp.int32(len(entries)), visit, carry)


def _larger(first: jax.Array, second: jax.Array) -> jax.Array:
    return jnp.where(first > second, first, second)  # `maximum` spends instructions on NaN


_COMBINE: dict[str, Callable[..., jax.Array]] = {"add": jnp.add, "max": _larger}


def fold(operation: str, array: Any) -> jax.Array:
    """Reduces a list, or an array's first axis, with "add" or "max"."""
    combine = _COMBINE[operation]
    if not len(array):
        return array.sum(0)
    if isinstance(array, list) or len(array) <= MAX_UNROLLED:
        return functools.reduce(combine, array)
    if not on_cpu():
        return array.sum(0) if operation == "add" else array.max(0)
    return lax.fori_loop(1, len(array), lambda k, total: combine(total, row(array, k)), array[0])


def blocked_sum(array: jax.Array) -> tuple[jax.Array, float]:
    """Sums the first axis. Returns also the error, relative to the sum of absolute values."""
    side = math.isqrt(len(array) - 1) + 1
    square = jnp.pad(array, [(0, side**2 - len(array)), (0, 0)]).reshape(side, side, -1)
    parts = lax.optimization_barrier(fold("add", square))
    return fold("add", parts), side * float(jnp.finfo(array.dtype).eps)


def fold_at(operation: str, totals: jax.Array, indices: Any, array: jax.Array) -> jax.Array:
    """Combines each row of `array` into the row of `totals` that `indices` gives."""
    if not on_cpu():
        return getattr(totals.at[indices], operation)(array)

    def combine(k: jax.Array, totals: jax.Array) -> jax.Array:
        index = row(indices, k)
        return set_rows(
            totals, index, _COMBINE[operation](rows(totals, index, 1), rows(array, k, 1))
        )

    return lax.fori_loop(0, len(array), combine, totals)


def argmax(array: jax.Array) -> jax.Array:
    """Returns the first index of the largest row, in each lane."""
    if len(array) > MAX_UNROLLED and not on_cpu():
        return array.argmax(0).astype(jnp.int32)

    def compare(k: Any, carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        best, index = carry
        value = array[k] if isinstance(k, int) else row(array, k)
        return _larger(value, best), jnp.where(value > best, k, index)

    carry = array[0], jnp.zeros(array.shape[1:], jnp.int32)
    if len(array) <= MAX_UNROLLED:
        return functools.reduce(lambda carry, k: compare(k, carry), range(1, len(array)), carry)[1]
    return lax.fori_loop(jnp.int32(1), jnp.int32(len(array)), compare, carry)[1]
