"""How elementwise, reshaping and reducing primitives run with the lanes last. Traced.

A rule takes an equation and its operands. Each operand has the shape that the equation knows, then
a random key's words if it is a key, then one lane for each trial, or a single lane that all share.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

Rule = Callable[..., Any]
MAX_UNROLLED = 24  # rows of a reduction

ELEMENTWISE = """abs acos acosh add add_any and asin asinh atan atan2 atanh cbrt ceil clamp clz
    convert_element_type copy cos cosh digamma div eq eq_to erf erf_inv erfc exp exp2 expm1 floor ge
    gt integer_pow is_finite le le_to lgamma log log1p logistic lt lt_to max min mul mulhi ne neg
    nextafter not or population_count pow rem round rsqrt shift_left shift_right_arithmetic
    shift_right_logical sign sin sinh sqrt square stop_gradient sub tan tanh xor"""
COMBINERS: dict[str, Callable[..., jax.Array]] = {
    "sum": lax.add,
    "prod": lax.mul,
    "max": lax.max,
    "min": lax.min,
    "and": lax.bitwise_and,
    "or": lax.bitwise_or,
}


def widen(array: Any, shape: Sequence[int]) -> Any:
    """Broadcasts as NumPy does."""
    if array.shape == tuple(shape):
        return array
    return lax.broadcast_in_dim(array, shape, range(len(shape) - array.ndim, len(shape)))


def align(*arrays: Any) -> list[Any]:
    shape = np.broadcast_shapes(*(array.shape for array in arrays))
    return [widen(array, shape) for array in arrays]


def with_lanes(array: Any, num_lanes: int) -> Any:
    return widen(array, (*array.shape[:-1], num_lanes))


def count_lanes(arrays: Sequence[Any]) -> int:
    return max((array.shape[-1] for array in arrays), default=1)


def where(mask: jax.Array, first: Any, second: Any) -> jax.Array:
    """Chooses by a mask of the lanes."""
    return lax.select(*align(mask, first, second))


def reduce_axis(combine: Callable[..., jax.Array], array: jax.Array, axis: int) -> jax.Array:
    """Reduces by elementwise operations on slices, which XLA fuses and keeps in vector lanes."""
    size = array.shape[axis]
    height = 1 if size <= MAX_UNROLLED else size // min(size // 4, MAX_UNROLLED // 2)
    end = size - size % height
    blocks = (lax.slice_in_dim(array, at, at + height, axis=axis) for at in range(0, end, height))
    total = functools.reduce(combine, blocks)
    total = lax.squeeze(total, (axis,)) if height == 1 else reduce_axis(combine, total, axis)
    if end == size:
        return total
    return combine(total, reduce_axis(combine, lax.slice_in_dim(array, end, size, axis=axis), axis))


def reduce_axes(combine: Callable[..., jax.Array], array: Any, axes: Sequence[int]) -> jax.Array:
    for axis in sorted(axes, reverse=True):
        array = reduce_axis(combine, array, axis)
    return array


def _tail(equation: Any, array: Any) -> tuple[int, ...]:
    return array.shape[equation.invars[0].aval.ndim :]


def _elementwise(equation: Any, *operands: Any) -> Any:
    return equation.primitive.bind(*align(*operands), **equation.params)


def _select(equation: Any, which: Any, *cases: Any) -> Any:
    if cases[0].ndim > equation.outvars[0].aval.ndim + 1:
        which = which[..., None, :]  # the cases are keys
    return _elementwise(equation, which, *cases)


def _broadcast(equation: Any, array: Any) -> Any:
    shape, tail = equation.params["shape"], _tail(equation, array)
    kept = (*equation.params["broadcast_dimensions"], *range(len(shape), len(shape) + len(tail)))
    return lax.broadcast_in_dim(array, (*shape, *tail), kept)


def _transposed(array: Any, order: Sequence[int]) -> Any:
    return lax.transpose(array, (*order, *range(len(order), array.ndim)))


def _reshape(equation: Any, array: Any) -> Any:
    if equation.primitive.name == "reshape" and equation.params["dimensions"]:
        array = _transposed(array, equation.params["dimensions"])
    return lax.reshape(array, (*equation.outvars[0].aval.shape, *_tail(equation, array)))


def _slice(equation: Any, array: Any) -> Any:
    starts, limits = equation.params["start_indices"], equation.params["limit_indices"]
    strides, tail = equation.params["strides"] or (1,) * len(starts), _tail(equation, array)
    return lax.slice(
        array, (*starts, *[0] * len(tail)), (*limits, *tail), (*strides, *[1] * len(tail))
    )


def _on_leading_axes(equation: Any, *operands: Any) -> Any:
    """For a primitive that names its axes from the front, and leaves the others as they are."""
    num_lanes = count_lanes(operands)
    operands = tuple(with_lanes(operand, num_lanes) for operand in operands)
    return equation.primitive.bind(*operands, **equation.params)


def _reduce(equation: Any, array: Any) -> Any:
    combine = COMBINERS[equation.primitive.name.removeprefix("reduce_")]
    return reduce_axes(combine, array, equation.params["axes"])


def _first_extreme(equation: Any, array: Any) -> Any:
    (axis,) = equation.params["axes"]
    if array.dtype == bool:
        array = array.astype(jnp.int32)
    best = reduce_axis(COMBINERS[equation.primitive.name.removeprefix("arg")], array, axis)
    rows = lax.broadcasted_iota(equation.params["index_dtype"], array.shape, axis)
    wins = (array == jnp.expand_dims(best, axis)) | (array != array)
    return reduce_axis(lax.min, jnp.where(wins, rows, array.shape[axis]), axis)


def _cumulative(equation: Any, array: Any) -> Any:
    combine = COMBINERS[equation.primitive.name.removeprefix("cum")]
    return lax.associative_scan(combine, array, equation.params["reverse"], equation.params["axis"])


def _dot(equation: Any, *operands: Any) -> Any:
    """Multiplies and sums, in the axes (batch, left's own, right's own, contracted, lane)."""
    contracted, batch = equation.params["dimension_numbers"]
    result, count = equation.outvars[0].aval, len(contracted[0])
    own = [
        [axis for axis in range(array.ndim - 1) if axis not in (*batch[side], *contracted[side])]
        for side, array in enumerate(operands)
    ]
    split = len(batch[0]) + len(own[0])
    missing = range(split, result.ndim), range(len(batch[0]), split)
    left, right = (
        lax.expand_dims(
            _transposed(array, (*batch[side], *own[side], *contracted[side])), missing[side]
        ).astype(result.dtype)
        for side, array in enumerate(operands)
    )
    add = lax.bitwise_or if result.dtype == bool else lax.add
    return reduce_axes(add, left * right, range(result.ndim, result.ndim + count))


RULES: dict[str, Rule] = {
    **dict.fromkeys(ELEMENTWISE.split(), _elementwise),
    **dict.fromkeys(["concatenate", "stack", "unstack", "split", "rev"], _on_leading_axes),
    **{f"reduce_{name}": _reduce for name in COMBINERS},
    **{f"cum{name}": _cumulative for name in COMBINERS},
    "optimization_barrier": lambda _, *operands: lax.optimization_barrier(operands),
    "select_n": _select,
    "broadcast_in_dim": _broadcast,
    "reshape": _reshape,
    "squeeze": _reshape,
    "slice": _slice,
    "transpose": lambda equation, array: _transposed(array, equation.params["permutation"]),
    "argmax": _first_extreme,
    "argmin": _first_extreme,
    "dot_general": _dot,
}


def find(equation: Any) -> Rule | None:
    name, operands = equation.primitive.name, [operand.aval for operand in equation.invars]
    if name == "bitcast_convert_type":
        return _elementwise if operands[0].shape == equation.outvars[0].aval.shape else None
    return RULES.get(name)
