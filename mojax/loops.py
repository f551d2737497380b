"""Loops over rows of an array, in the forms that XLA compiles well. Traced.

On a CPU, XLA normally dispatches each operation of a loop body apart, which costs more than a
small operation does. `native` has it emit a whole nest of loops as one machine-code function. A
kernel can then walk index arrays as a C program would, and its program does not depend on them.
Both hints are attributes that other back ends ignore: they change the speed, never the result.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental.xla_metadata import set_xla_metadata


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def _call(function: Callable[..., Any], inputs: Any, carry: Any, **attributes: str) -> Any:
    def call(inputs: Any, carry: Any) -> Any:
        # XLA aborts the process if such a call has a parameter that nothing uses.
        firsts = [leaf[(0,) * leaf.ndim] != 0 for leaf in jax.tree.leaves(inputs)]
        return function(*inputs, *carry), functools.reduce(jnp.logical_xor, firsts)

    outputs, witness = jax.jit(call)(inputs, carry)
    # The attributes land on the operation that made the value, which is the call.
    witness = set_xla_metadata(witness, inlineable="false", **attributes)
    return lax.optimization_barrier((outputs, witness))[0]


def native(function: Callable[..., Any], *inputs: Any, carry: Any) -> Any:
    """Calls `function(*inputs, carry)` as one CPU kernel, which updates `carry` in place.

    The function must use all of `carry`, and must not scatter, sort or multiply matrices.
    """
    return _call(function, inputs, (carry,), xla_cpu_small_call="true")


def materialise(function: Callable[..., Any], *inputs: Any) -> Any:
    """Calls `function`, and keeps its work from being fused into what uses its results.

    When two writes in a loop body each take in a read of the other's array, XLA copies both
    arrays at every turn. JAX 0.10 drops an `optimization_barrier` too early to prevent that.
    """
    return _call(function, inputs, ())


def row(array: jax.Array, index: jax.Array) -> jax.Array:
    return lax.dynamic_index_in_dim(array, index, keepdims=False, allow_negative_indices=False)


def rows(array: jax.Array, start: jax.Array, count: int) -> jax.Array:
    return lax.dynamic_slice_in_dim(array, start, count, allow_negative_indices=False)


def gather(array: jax.Array, indices: jax.Array) -> jax.Array:
    """Returns `array[indices]`, with indices past the end clamped."""
    numbers = lax.GatherDimensionNumbers(
        offset_dims=tuple(range(indices.ndim, indices.ndim + array.ndim - 1)),
        collapsed_slice_dims=(0,),
        start_index_map=(0,),
    )
    sizes = (1, *array.shape[1:])
    return lax.gather(array, indices[..., None], numbers, sizes, mode="promise_in_bounds")


def set_rows(array: jax.Array, start: jax.Array, values: jax.Array) -> jax.Array:
    """Writes `values` [row, lane] at `start`, or a block of them at a vector of starts."""
    if start.ndim:
        return array.at[start[:, None] + jnp.arange(values.shape[1])].set(values)
    return lax.dynamic_update_slice_in_dim(array, values, start, 0, allow_negative_indices=False)


def add_rows(array: jax.Array, start: jax.Array, values: jax.Array) -> jax.Array:
    """Adds where `set_rows` would write. The starts of a block may repeat."""
    if start.ndim:
        return array.at[start[:, None] + jnp.arange(values.shape[1])].add(values)
    return set_rows(array, start, rows(array, start, len(values)) + values)
