"""Runs a soft plan forwards for its value, and backwards for its gradient. Traced.

Reverse mode cannot pass through loops of dynamic length, and would copy the arena at each entry if
it could. So the first two derivatives are given by hand.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from mojax.compiling import native
from mojax.loops import row, rows, set_rows
from mojax.parallel import lanewise
from mojax.solvers.contract import select
from mojax.solvers.layout import ZERO_CELL
from mojax.solvers.soft.plan import Plan

Pair = tuple[jax.Array, jax.Array]


def _at(arena: jax.Array, place: jax.Array) -> jax.Array:
    return arena[place] if place.ndim else row(arena, place)


def _entry(plan: Plan, arena: jax.Array, k: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Returns an entry's four rows, the factor of its first term, and the sum of its terms."""
    places = row(plan.program.rows, k).T
    parts, times, _ = row(plan.program.factors, k).T[..., None].astype(arena.dtype)
    first, second, third = (_at(arena, place) for place in places[1:])
    return places, times / parts, times / parts * first + second + third


def _exp_below(term: jax.Array, top: jax.Array, rest: Any) -> jax.Array:
    """Returns `exp(term - top + rest)`, or 0 for a forbidden term. No derivative of it is NaN."""
    is_allowed = term > -jnp.inf
    return jnp.where(is_allowed, jnp.exp(jnp.where(is_allowed, (term - top) + rest, 0)), 0)


def _soft_max(first: Pair, second: Pair) -> Pair:
    """Keeps what the sum loses to rounding, or the shares of large values would not add to 1."""
    is_first = (first[0] > -jnp.inf) & ~((second[0] - first[0]) + (second[1] - first[1]) > 0)
    high, low = select(is_first, (first, second), (second, first))
    rest = high[1] + jnp.log(1 + _exp_below(low[0], high[0], low[1] - high[1]))
    total = high[0] + rest
    return total, jnp.where(total > -jnp.inf, (high[0] - total) + rest, 0)


def _merge_block(to: jax.Array, terms: jax.Array) -> Pair:
    """Gives each entry of a block the soft maximum of all that have its row. They are adjacent."""
    runs = jnp.cumsum(to != jnp.roll(to, 1)) % len(to)
    top = jax.ops.segment_max(lax.stop_gradient(terms), runs, len(to))[runs]
    total = jax.ops.segment_sum(_exp_below(terms, top, 0), runs, len(to))[runs]
    return top, jnp.log(jnp.where(total > 0, total, 1))


def _forwards(plan: Plan, values: jax.Array) -> Pair:
    """Returns the arena, and what rounding has left out of it."""

    def compute(arenas: Pair, k: jax.Array) -> Pair:
        (to, *_), _, term = _entry(plan, arenas[0], k)
        new = _merge_block(to, term) if to.ndim else (term, jnp.zeros_like(term))
        return _soft_max((_at(arenas[0], to), _at(arenas[1], to)), new)

    def write(to: jax.Array, arena: jax.Array, new: jax.Array) -> jax.Array:
        return arena.at[to].set(new, mode="drop") if to.ndim else set_rows(arena, to, new[None])

    # Each turn writes one entry and computes the next, so that XLA keeps the arenas in place.
    def turn(k: jax.Array, carry: Any) -> Any:
        arenas = jax.tree.map(functools.partial(write, row(plan.program.rows, k).T[0]), *carry)
        return arenas, compute(arenas, k + 1)

    arena = jnp.pad(values, [(0, plan.num_rows - len(values)), (0, 0)], constant_values=-jnp.inf)
    zero, arenas = jnp.int32(0), (arena, jnp.zeros_like(arena))
    return lax.fori_loop(zero, plan.program.length, turn, (arenas, compute(arenas, zero)))[0]


def _value(plan: Plan, values: jax.Array) -> jax.Array:
    return row(_forwards(plan, values)[0], plan.total)


def _value_and_marginals(plan: Plan, values: jax.Array) -> tuple[jax.Array, jax.Array]:
    (arena, rests), last = _forwards(plan, values), plan.program.length - 1

    def share(slopes: jax.Array, k: Any) -> jax.Array:
        (to, *_), _, term = _entry(plan, arena, k)
        return _exp_below(term, _at(arena, to), -_at(rests, to)) * _at(slopes, to)

    def turn(count: jax.Array, carry: Any) -> Any:
        (slopes, amount), k = carry, last - count
        places, factor, _ = _entry(plan, arena, k)
        for place, added in zip(places[1:], (factor * amount, amount, amount), strict=True):
            if place.ndim:
                slopes = slopes.at[place].add(added, mode="drop")
            else:
                slopes = set_rows(slopes, place, rows(slopes, place, 1) + added)
        return slopes, share(slopes, jnp.maximum(k - 1, 0))

    slopes = set_rows(jnp.zeros_like(arena), plan.total, jnp.ones_like(arena[:1]))
    slopes, _ = lax.fori_loop(jnp.int32(0), last + 1, turn, (slopes, share(slopes, last)))
    # Every joint action has the constant factors, which lie in the zero cell.
    is_constant = jnp.arange(len(values))[:, None] == ZERO_CELL
    return row(arena, plan.total), jnp.where(is_constant, 1, slopes[: len(values)])


def _curvature(plan: Plan, values: jax.Array, direction: jax.Array) -> jax.Array:
    return jax.jvp(lambda x: _value_and_marginals(plan, x)[1], (values,), (direction,))[1]


def _in_lanes(kernel: Callable[..., Any], plan: Plan, *arrays: jax.Array) -> Any:
    """Runs `kernel` on one problem, and any `vmap` over that in its lanes."""

    def run(plan: Plan, arrays: Any) -> Any:
        return native(kernel, plan, *jnp.broadcast_arrays(*arrays))

    outputs = lanewise(run, plan.num_lanes)(plan, [array[:, None] for array in arrays])
    return jax.tree.map(lambda leaf: leaf[..., 0], outputs)


@jax.custom_vjp
def _with_marginals(plan: Plan, values: jax.Array) -> tuple[jax.Array, jax.Array]:
    return _in_lanes(_value_and_marginals, plan, values)


def _keep(plan: Plan, values: jax.Array) -> Any:
    value, marginals = _with_marginals(plan, values)
    return (value, marginals), (plan, values, marginals)


def _pull_back(kept: Any, cotangents: Any) -> Any:
    (plan, values, marginals), (of_value, of_marginals) = kept, cotangents
    # The Hessian is symmetric, so forward mode serves.
    return None, of_value * marginals + _in_lanes(_curvature, plan, values, of_marginals)


_with_marginals.defvjp(_keep, _pull_back)


@jax.custom_jvp
def log_partition(plan: Plan, values: jax.Array) -> jax.Array:
    """Returns the log of the sum of `exp(value)` over joint actions, from the values [cell]."""
    return _in_lanes(_value, plan, values)


@log_partition.defjvp
def _push_forward(primals: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
    value, marginals = _with_marginals(*primals)
    return value, (marginals * tangents[1]).sum()
