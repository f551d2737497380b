"""How `x[i]` and `x.at[i]` run when each lane has its own index. Traced.

Among a few rows, comparing every row's number with the index is the fastest way. Among many, each
lane reads or writes its own row. Only scalar indices have rules here.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from mojax.compiling import on_cpu
from mojax.loops import row
from mojax.vectorise.rules import Rule, align, count_lanes, where, with_lanes

MAX_READ, MAX_WRITTEN = 32, 128  # rows to compare with the index
UPDATES: dict[str, Callable[..., jax.Array]] = {
    "scatter": lambda old, new: new,
    "scatter-add": jnp.add,
    "scatter-sub": jnp.subtract,
    "scatter-mul": jnp.multiply,
    "scatter-max": jnp.maximum,
    "scatter-min": jnp.minimum,
}
Indices = dict[int, jax.Array]  # axis: [lane]


def _hits(shape: Sequence[int], indices: Indices) -> jax.Array:
    hits = jnp.ones((), bool)
    for axis, index in indices.items():
        rows = [size if at == axis else 1 for at, size in enumerate(shape)]
        hits = hits & (lax.broadcasted_iota(index.dtype, rows, axis) == index)
    return hits


def _clamped(shape: Sequence[int], indices: Indices) -> tuple[Indices, jax.Array]:
    """Returns the nearest indices in range, and whether those are the given ones."""
    near = {axis: jnp.clip(index, 0, shape[axis] - 1) for axis, index in indices.items()}
    inside = jnp.ones(1, bool)
    for axis, index in indices.items():
        inside = inside & (near[axis] == index)
    return {axis: index.astype(jnp.int32) for axis, index in near.items()}, inside


def _window(shape: Sequence[int], indices: Indices) -> list[int]:
    return [1 if axis in indices else size for axis, size in enumerate(shape)]


def _starts(rank: int, indices: Indices, lane: Any) -> list[Any]:
    return [row(indices[axis], lane) if axis in indices else jnp.int32(0) for axis in range(rank)]


def _read(array: Any, indices: Indices) -> jax.Array:
    """Returns `array` cut to length 1 on the indexed axes. The indices are in range."""
    window, num_lanes = _window(array.shape, indices), count_lanes([array, *indices.values()])
    if count_lanes(list(indices.values())) == 1:
        starts = _starts(array.ndim, indices, 0)
        return lax.dynamic_slice(array, starts, window, allow_negative_indices=False)
    window[-1] = num_lanes
    if math.prod(array.shape[axis] for axis in indices) <= MAX_READ:
        for axis, index in indices.items():
            # A tournament, in which each bit of the index decides one round.
            rows, bit = [lax.index_in_dim(array, at, axis) for at in range(array.shape[axis])], 1
            while len(rows) > 1:
                is_odd, bit = index & bit != 0, 2 * bit
                winners = map(functools.partial(where, is_odd), rows[1::2], rows[::2])
                rows = [*winners, *rows[len(rows) & -2 :]]
            (array,) = rows
        return array
    places: Any = 0
    for axis, size in enumerate(array.shape):
        if size > 1:
            own = lax.broadcasted_iota(jnp.int32, window, axis)
            places = places * size + (indices[axis] + own if axis in indices else own)
    return jnp.ravel(array).at[places].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _disguise(array: jax.Array, indices: Indices) -> jax.Array:
    """Returns `array` less a zero that LLVM cannot see through.

    It would otherwise write only the changed lanes, and AMD's masked stores are slow before Zen 4.
    No cube is 2, even after overflow.
    """
    if not on_cpu() or not indices or array.dtype == bool:
        return array
    index = next(iter(indices.values()))
    return array - (index * index * index == 2).astype(array.dtype)


def _write(
    array: Any, indices: Indices, values: Any, update: Callable[..., Any], *, clamp: bool
) -> jax.Array:
    num_lanes = count_lanes([array, values, *indices.values()])
    array, near, inside = with_lanes(array, num_lanes), *_clamped(array.shape, indices)
    values = values.reshape(*_window(array.shape, indices)[:-1], values.shape[-1])
    if not on_cpu() or math.prod(array.shape[axis] for axis in indices) <= MAX_WRITTEN:
        hits = _hits(array.shape, near if clamp else indices)
        return where(hits, update(array, values), _disguise(array, indices))

    near = dict(zip(near, align(*near.values(), jnp.zeros(num_lanes)), strict=False))
    values, inside = with_lanes(values, num_lanes), with_lanes(inside | clamp, num_lanes)

    def write_lane(lane: jax.Array, array: jax.Array) -> jax.Array:
        starts = [*_starts(array.ndim - 1, near, lane), lane]
        new = lax.dynamic_slice_in_dim(values, lane, 1, -1, allow_negative_indices=False)
        old = lax.dynamic_slice(array, starts, new.shape, allow_negative_indices=False)
        new = where(row(inside, lane), update(old, new), old)
        return lax.dynamic_update_slice(array, new, starts, allow_negative_indices=False)

    return lax.fori_loop(jnp.int32(0), jnp.int32(num_lanes), write_lane, array)


def _moving(shape: Sequence[int], sizes: Sequence[int], starts: Sequence[Any]) -> Indices:
    return {axis: start for axis, start in enumerate(starts) if sizes[axis] < shape[axis]}


def _dynamic_slice(equation: Any, array: Any, *starts: Any) -> jax.Array:
    indices = _moving(array.shape, equation.params["slice_sizes"], starts)
    return _read(array, _clamped(array.shape, indices)[0])


def _dynamic_update(equation: Any, array: Any, values: Any, *starts: Any) -> jax.Array:
    indices = _moving(array.shape, values.shape, starts)
    return _write(array, indices, values, UPDATES["scatter"], clamp=True)


def _gather(equation: Any, array: Any, starts: Any) -> jax.Array:
    axes = equation.params["dimension_numbers"].start_index_map
    indices, inside = _clamped(array.shape, dict(zip(axes, starts, strict=True)))
    values, result = _read(array, indices), equation.outvars[0].aval
    values = values.reshape(*result.shape, *values.shape[equation.invars[0].aval.ndim :])
    if equation.params["mode"] != lax.GatherScatterMode.FILL_OR_DROP:
        return values
    return where(inside, values, jnp.asarray(equation.params["fill_value"], values.dtype))


def _scatter(equation: Any, array: Any, starts: Any, values: Any) -> jax.Array:
    axes = equation.params["dimension_numbers"].scatter_dims_to_operand_dims
    indices, update = dict(zip(axes, starts, strict=True)), UPDATES[equation.primitive.name]
    clamp = equation.params["mode"] == lax.GatherScatterMode.CLIP
    return _write(array, indices, values, update, clamp=clamp)


def find(equation: Any) -> Rule | None:
    """Has a rule where each axis is either taken whole or indexed by a scalar."""
    name, params = equation.primitive.name, equation.params
    shapes = [operand.aval.shape for operand in equation.invars]
    if name in ("dynamic_slice", "dynamic_update_slice"):
        sizes = params["slice_sizes"] if name == "dynamic_slice" else shapes[1]
        if all(size in (1, whole) for size, whole in zip(sizes, shapes[0], strict=True)):
            return _dynamic_slice if name == "dynamic_slice" else _dynamic_update
    elif name == "gather" and len(shapes[1]) == 1:
        axes = dict.fromkeys(params["dimension_numbers"].start_index_map)
        if list(params["slice_sizes"]) == _window(shapes[0], axes):  # type: ignore[arg-type]
            return _gather
    elif name in UPDATES and len(shapes[1]) == 1:
        numbers = params["dimension_numbers"]
        axes = dict.fromkeys(numbers.scatter_dims_to_operand_dims)
        whole = tuple(size for axis, size in enumerate(shapes[0]) if axis not in axes)
        is_plain = name != "scatter" or params["update_jaxpr"] is None
        if is_plain and set(numbers.inserted_window_dims) == set(axes) and shapes[2] == whole:
            return _scatter
    return None
