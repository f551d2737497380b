"""Runs the passes of a plan on an arena [row, lane], and decodes a joint action. Traced."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from mojax.compiling import materialise
from mojax.graphs.lookup import value_of
from mojax.loops import fold, row, rows, set_rows
from mojax.solvers.clusters.plan import Plan
from mojax.solvers.contract import Estimate


class Work(NamedTuple):
    arena: jax.Array  # [row, lane]
    previous: jax.Array  # [guidance row, lane]: one step ago, or when it was last finite


def put(arena: jax.Array, region: slice, values: jax.Array) -> jax.Array:
    return set_rows(arena, jnp.int32(region.start), values)


def begin(plan: Plan, values: jax.Array, guidance: jax.Array) -> Work:
    arena = jnp.pad(values, [(0, plan.num_rows - len(values)), (0, 0)])
    return Work(put(arena, plan.guidance, guidance), jnp.zeros_like(guidance))


def finite_guidance(plan: Plan, work: Work) -> jax.Array:
    guidance = work.arena[plan.guidance]
    return jnp.where(guidance > -jnp.inf, guidance, work.previous)


def rounding(plan: Plan, bound: jax.Array) -> jax.Array:
    """Returns the gap below `bound` that may be only rounding."""
    return 4 * _error(plan, bound.dtype) * jnp.where(jnp.isfinite(bound), jnp.abs(bound), 0)


def _error(plan: Plan, dtype: Any) -> jax.Array:
    return plan.depth.astype(dtype) * jnp.finfo(dtype).eps


def _run(plan: Plan, first: jax.Array, arena: jax.Array) -> jax.Array:
    program, share = plan.program, 1 - 4 * _error(plan, arena.dtype)

    def fetch(k: jax.Array) -> tuple[jax.Array, jax.Array]:
        return row(program.rows, k).T, row(program.factors, k).T.astype(arena.dtype)[..., None]

    def compute(arena: jax.Array, k: jax.Array) -> jax.Array:
        places, (parts, sign, _) = fetch(k)
        first, second, third = (arena[at] if at.ndim else row(arena, at) for at in places[1:])
        return jnp.where(parts > 1, share / parts, 1) * first + second + sign * third

    # Each turn writes one entry and computes the next, so that XLA keeps the arena in place.
    def turn(k: jax.Array, carry: Any) -> Any:
        (arena, total), ((to, *_), (*_, cap)) = carry, fetch(k)
        if to.ndim:
            total = jnp.where(total > -jnp.inf, total, -jnp.inf)
            arena = arena.at[to].min(cap, mode="drop").at[to].max(total, mode="drop")
        else:
            # A cap, since with a flag LLVM would make two loops and unroll each into scalars.
            old = rows(arena, to, 1)
            arena = set_rows(arena, to, fold("max", [total, jnp.where(old < cap, old, cap)]))
        return arena, compute(arena, k + 1)

    return lax.fori_loop(first, program.length, turn, (arena, compute(arena, first)))[0]


def tighten(
    plan: Plan, work: Work, momentum: jax.Array, is_new: jax.Array, num_passes: int
) -> tuple[Work, Estimate]:
    """Passes forwards and backwards, then decodes. `is_new` marks the lanes with new cells.

    Guidance may be -inf only at cells that no feasible joint action uses under the masks.

    The bound is that of elimination after the shifts, which sum to 0 at each action but for a
    sliver: an agent shares out a little less than its whole belief. No belief is positive, so that
    raises each joint action's value in proportion to its own shifts, and covers their rounding.
    """

    def hurry(work: Work, momentum: jax.Array) -> tuple[jax.Array, jax.Array]:
        guidance, most = work.arena[plan.guidance], jnp.finfo(momentum.dtype).max / 2**20
        # An overflow would pass for a forbidden cell.
        finite = jnp.clip(finite_guidance(plan, work), -most, most)
        ahead = finite + momentum * (finite - work.previous)
        return jnp.where(guidance > -jnp.inf, ahead, guidance), finite

    def one_pass(count: Any, arena: jax.Array) -> jax.Array:
        return _run(plan, jnp.where(has_new & (count == 0), 0, plan.program.repeat), arena)

    has_new = fold("max", is_new.astype(jnp.int32)) > 0
    guidance, finite = materialise(hurry, work, momentum)
    arena = lax.fori_loop(0, num_passes, one_pass, put(work.arena, plan.guidance, guidance))
    return Work(arena, finite), materialise(_read, plan, arena)


def _read(plan: Plan, arena: jax.Array) -> Estimate:
    total, action = row(arena, plan.total), _decode(plan, arena)
    error = rounding(plan, total)
    return Estimate(total + error / 4, error, action, value_of(plan.lookup, arena, action))


def _decode(plan: Plan, arena: jax.Array) -> jax.Array:
    """Each agent, last eliminated first, responds best to those that have chosen."""
    lanes = jnp.arange(arena.shape[1], dtype=jnp.int32)

    def choose(k: jax.Array, carry: Any) -> Any:
        action, places = carry
        agent, count, first, end = row(plan.choices, k)

        def add_axis(k: jax.Array, place: jax.Array) -> jax.Array:
            other, stride = row(plan.axes, k)
            return place + stride * row(action, other)

        def locate(k: jax.Array, places: jax.Array) -> jax.Array:
            start, _, first_axis, end_axis = row(plan.terms, k)
            place = lax.fori_loop(first_axis, end_axis, add_axis, start + 0 * lanes)
            return set_rows(places, k - first, place[None])

        places = lax.fori_loop(first, end, locate, places)

        def try_action(own: jax.Array, carry: Any) -> Any:
            def add_term(k: jax.Array, total: jax.Array) -> jax.Array:
                place = row(places, k - first) + own * row(plan.terms, k)[1]
                return (
                    total + jnp.take_along_axis(arena, place[None], 0, mode="promise_in_bounds")[0]
                )

            total = lax.fori_loop(first, end, add_term, jnp.zeros_like(carry[0]))
            return jnp.where(total > carry[0], total, carry[0]), jnp.where(
                total > carry[0], own, carry[1]
            )

        nothing = jnp.full(lanes.shape, -jnp.inf, arena.dtype), 0 * lanes
        chosen = lax.fori_loop(jnp.int32(0), count, try_action, nothing)[1]
        return set_rows(action, agent, chosen[None]), places

    blank = (jnp.zeros((size, len(lanes)), jnp.int32) for size in (plan.num_agents, plan.max_terms))
    return lax.fori_loop(jnp.int32(0), plan.num_choices, choose, tuple(blank))[0]
