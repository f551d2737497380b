"""Eliminates agents tile by tile, then reads the best actions back. Traced."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from mojax.loops import gather, row, rows, set_rows
from mojax.solvers.elimination.plan import Bucket, Input, Plan

CELLS_PER_STEP = 2**22  # over all lanes


class State(NamedTuple):
    values: jax.Array  # [cell, lane]
    cursor: jax.Array  # [2, lane]: the next bucket, and its next tile
    # The rest is written before it is read, so a new weight need not clear it.
    arena: jax.Array  # [cell, lane]
    choices: jax.Array  # [cell, lane]: the best action at each cell of each result
    action: jax.Array  # [agent, lane]


def init(plan: Plan, values: jax.Array) -> State:
    num_lanes = values.shape[1]
    return State(
        values=values,
        cursor=jnp.zeros((2, num_lanes), jnp.int32),
        arena=jnp.zeros((plan.arena_size, num_lanes), values.dtype),
        choices=jnp.zeros((plan.choices_size, num_lanes), f"int{8 * plan.choice_bytes}"),
        action=jnp.zeros((plan.num_agents, num_lanes), jnp.int32),
    )


def refill(lanes: jax.Array, fresh: State, old: State) -> State:
    values, cursor = jnp.where(lanes, fresh.values, old.values), jnp.where(lanes, 0, old.cursor)
    return old._replace(values=values, cursor=cursor)


def optimum(plan: Plan, state: State) -> jax.Array:
    """[lane], once the last bucket is done."""
    return row(state.arena, Bucket(*row(plan.buckets, plan.num_buckets - 1)).result)


def step(plan: Plan, state: State) -> State:
    # All lanes move together. If one has just joined, the others start over with it.
    index, tile = state.cursor.min(1)
    load = functools.partial(set_rows, start=jnp.int32(0), values=state.values)
    arena = lax.fori_loop(
        0, ((index == 0) & (tile == 0)).astype(int), lambda _, x: load(x), state.arena
    )
    budget = max(CELLS_PER_STEP // (plan.tile * state.arena.shape[1]), 1)

    def next_tiles(carry: Any) -> Any:
        tables, index, first, budget = carry
        bucket = Bucket(*row(plan.buckets, index))
        end = jnp.minimum(bucket.num_tiles, first + budget)
        tables = lax.fori_loop(first, end, functools.partial(_eliminate, plan, bucket), tables)
        finished = end == bucket.num_tiles
        return tables, index + finished, jnp.where(finished, 0, end), budget - (end - first)

    (arena, choices), index, tile, _ = lax.while_loop(
        lambda carry: (carry[1] < plan.num_buckets) & (carry[3] > 0),
        next_tiles,
        ((arena, state.choices), index, tile, jnp.int32(budget)),
    )
    count = jnp.where(index == plan.num_buckets, index, 0)
    action = lax.fori_loop(
        jnp.int32(0),
        count,
        lambda back, action: _choose(
            plan, Bucket(*row(plan.buckets, count - 1 - back)), choices, action
        ),
        state.action,
    )
    cursor = jnp.broadcast_to(jnp.stack([index, tile])[:, None], state.cursor.shape)
    return State(state.values, cursor, arena, choices, action)


def _eliminate(plan: Plan, bucket: Any, tile: jax.Array, tables: Any) -> Any:
    """Maximises the bucket's agent out, at one tile of cells."""
    arena, choices = tables
    row_index = lax.div(tile, bucket.tiles_per_row)
    column = (tile - row_index * bucket.tiles_per_row) * plan.tile
    shape = (plan.tile, arena.shape[1])

    def try_action(action: jax.Array, carry: Any) -> Any:
        def add_input(index: jax.Array, total: jax.Array) -> jax.Array:
            table = Input(*row(plan.inputs, index))
            start = table.start + action * table.stride
            start += row(plan.offsets, table.row_offsets + row_index)
            cells = start + rows(plan.offsets, table.column_offsets + column, plan.tile)
            return total + gather(arena, cells)

        best, choice = carry
        total = lax.fori_loop(bucket.first_input, bucket.end_input, add_input, jnp.zeros_like(best))
        better = total > best
        return jnp.where(better, total, best), jnp.where(better, action, choice)

    nothing = jnp.full(shape, -jnp.inf, arena.dtype), jnp.zeros(shape, jnp.int32)
    best, choice = lax.fori_loop(jnp.int32(0), bucket.num_actions, try_action, nothing)
    return (
        set_rows(arena, bucket.result + tile * plan.tile, best),
        set_rows(choices, bucket.choices + tile * plan.tile, choice.astype(choices.dtype)),
    )


def _choose(plan: Plan, bucket: Any, choices: jax.Array, action: jax.Array) -> jax.Array:
    """Gives the bucket's agent its best action, given those of the agents eliminated later."""

    def add_axis(index: jax.Array, cell: jax.Array) -> jax.Array:
        agent, stride = row(plan.axes, index)
        return cell + stride * row(action, agent)

    lanes = jnp.arange(action.shape[1], dtype=jnp.int32)
    cell = lax.fori_loop(bucket.first_axis, bucket.end_axis, add_axis, bucket.choices + 0 * lanes)
    return set_rows(action, bucket.agent, choices[cell, lanes][None].astype(jnp.int32))
