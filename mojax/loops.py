"""Loops over the rows of an array, in the forms that XLA compiles well. Traced.

On a CPU, XLA normally dispatches each operation apart and passes them between threads, which
costs more than a small operation does. `native` has it emit a whole solve as one machine-code
function. A kernel can then walk index arrays as a C program would, and its program does not
depend on them. Such a function cannot scatter, sort, multiply matrices or reduce large float
arrays: use `fold` and `fold_at`. Other back ends ignore the hint and get whole-array operations.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental.xla_metadata import set_xla_metadata

MAX_UNROLLED = 6  # rows


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


@functools.cache
def tuned_jit(function: Callable[..., Any], level: int = 1, **options: Any) -> Callable[..., Any]:
    """As `jax.jit`, for a kernel that only the host calls. No back end is started before then.

    LLVM's `level` 3 moves tests out of loops, but unrolls short loops over lanes into scalar code.
    """
    tuning = {"xla_cpu_prefer_vector_width": 512, "xla_backend_optimization_level": level}
    plain = jax.jit(function, **options)
    tuned = jax.jit(function, compiler_options=tuning, **options)
    return lambda *arguments: (tuned if on_cpu() else plain)(*arguments)


def _call(function: Callable[..., Any], inputs: Any, carry: Any, **attributes: str) -> Any:
    # XLA aborts the process if such a call has a parameter that nothing uses. So a witness reads
    # every input, and a barrier keeps constant arguments from being folded into the body.
    def call(inputs: Any, carry: Any) -> Any:
        firsts = [leaf[(0,) * leaf.ndim] != 0 for leaf in jax.tree.leaves(inputs) if leaf.size]
        return function(*inputs, *carry), functools.reduce(jnp.logical_xor, firsts)

    outputs, witness = jax.jit(call)(*lax.optimization_barrier((inputs, carry)))
    # The attributes land on the operation that made the value, which is the call.
    witness = set_xla_metadata(witness, inlineable="false", **attributes)
    return lax.optimization_barrier((outputs, witness))[0]


def native(function: Callable[..., Any], *inputs: Any, carry: Any = None) -> Any:
    """Calls `function` as one CPU kernel.

    `carry`, if given, is its last argument and is updated in place. It must pass whole through
    a loop.
    """
    carried = () if carry is None else (carry,)
    if not on_cpu():
        return function(*inputs, *carried)
    return _call(function, inputs, carried, xla_cpu_small_call="true")


def materialise(function: Callable[..., Any], *inputs: Any) -> Any:
    """Calls `function`, and keeps its work from being fused into what uses its results.

    When two writes in a loop body each take in a read of the other's array, XLA copies both
    arrays at every turn. JAX 0.10 drops an `optimization_barrier` too early to prevent that.
    """
    return _call(function, inputs, ()) if on_cpu() else lax.optimization_barrier(function(*inputs))


def once(array: jax.Array) -> jax.Array:
    """Returns `array`, and keeps XLA from computing it again in each operation that reads it.

    On a CPU, XLA repeats any amount of cheap work, but never a division. This one is by a 1 that
    only LLVM sees through, so it takes no time.
    """
    if not on_cpu():
        return lax.optimization_barrier(array)
    if array.dtype == bool:
        return once(array.astype(jnp.int32)) != 0
    # A 1 that did not depend on the array would be moved out of loops, and out of LLVM's sight.
    bits = lax.bitcast_convert_type(array, jnp.dtype(f"uint{8 * array.dtype.itemsize}"))
    one = lax.full((), 1, bits.dtype)
    bits = lax.div(bits, lax.bitwise_and(lax.bitwise_or(bits, one), one))
    return lax.bitcast_convert_type(bits, array.dtype)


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
