"""What sweeping and decoding share: messages, max-marginals and the walk over edges. Traced."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from mojax.loops import fold, gather, row, rows
from mojax.solvers.messages.plan import End, Plan, Schedule

MAX_UNROLLED_CELLS = 9

Shape = tuple[int, ...]


class Messages(NamedTuple):
    """The message from an agent to a factor ahead of it is `share * belief - marginal`.

    A marginal is a factor's max-marginal on one of its agents, shifted to a maximum of 0. A belief
    is an agent's own table plus its marginals, and -inf at an action that nothing feasible uses.
    """

    marginals: jax.Array  # [marginal row, lane]: always finite
    beliefs: jax.Array  # [belief row, lane]


def belief_error(plan: Plan, dtype: Any) -> jax.Array:
    """[belief row, 1]: bounds the rounding of all sums that a belief enters, relative to it."""
    return jnp.asarray(plan.num_roundings[:, None], dtype) * jnp.finfo(dtype).eps


def belief_shares(plan: Plan, dtype: Any) -> jax.Array:
    """[belief row, 1]: how much of its belief an agent gives to each factor ahead."""
    # Each agent keeps a sliver. That outweighs the rounding allowance on its hopeless actions,
    # so a penalty of -1e9 does not loosen the bound.
    return jnp.maximum(1 - 4 * belief_error(plan, dtype), 0) / plan.num_shares[:, None]


def ends_of(update: jax.Array) -> list[End]:
    size = len(End._fields)
    starts = range(2, update.shape[-1], size)
    return [End(*(update[..., start + field] for field in range(size))) for start in starts]


def message(shares: jax.Array, messages: Messages, end: End, num_actions: int) -> jax.Array:
    belief = rows(messages.beliefs, end.belief, num_actions)
    return row(shares, end.belief) * belief - rows(messages.marginals, end.marginal, num_actions)


def max_marginal(
    values: jax.Array, shape: Shape, update: jax.Array, incoming: list[jax.Array]
) -> jax.Array:
    """Returns [own action, lane]: the best of the table plus the others' [action, lane] terms.

    A padded action reads some other cell. Its belief is -inf, so that cell never counts.
    """
    strides = [end.stride for end in ends_of(update)]
    if math.prod(shape) <= MAX_UNROLLED_CELLS:

        def cell(actions: Shape) -> jax.Array:
            offsets = (action * stride for action, stride in zip(actions, strides, strict=True))
            terms = (term[action] for term, action in zip(incoming, actions[1:], strict=True))
            return sum(terms, row(values, update[0] + sum(offsets)))

        others = list(np.ndindex(shape[1:]))
        return jnp.stack(
            [fold("max", [cell((own, *rest)) for rest in others]) for own in range(shape[0])]
        )

    axes = [*range(1, len(shape)), 0]
    grid = [shape[axis] for axis in axes]
    offsets = (
        strides[axis] * lax.broadcasted_iota(jnp.int32, grid, k) for k, axis in enumerate(axes)
    )
    table = gather(values, update[0] + sum(offsets))
    for term in incoming:
        table = fold("max", table + jnp.expand_dims(term, range(1, table.ndim - 1)))
    return table


def per_edge(function: Callable[..., Any], shape: Shape, update: jax.Array) -> Callable[..., Any]:
    """Binds the shape of `function(shape, update, *arrays)`, and maps it if `update` is a block."""
    bound = functools.partial(function, shape)
    if update.ndim == 1:
        return bound
    return lambda update, *arrays: jax.vmap(lambda one: bound(one, *arrays))(update)


def walk(plan: Plan, schedule: Schedule, apply: Callable[..., Any], carry: Any) -> Any:
    """Folds `apply(shape, update, carry)` over the schedule."""

    def run(index: int, first: jax.Array, end: jax.Array, carry: Any) -> Any:
        shape, updates = plan.shapes[index], schedule.updates[index]
        return lax.fori_loop(
            first, end, lambda k, carry: apply(shape, row(updates, k), carry), carry
        )

    def stage(number: jax.Array, carry: Any) -> Any:
        first, end = rows(schedule.bounds, number, 2)
        for index in range(len(plan.shapes)):
            carry = run(index, first[index], end[index], carry)
        return carry

    if len(plan.shapes) == 1:
        return run(0, jnp.int32(0), row(schedule.bounds, schedule.num_stages)[0], carry)
    return lax.fori_loop(jnp.int32(0), schedule.num_stages, stage, carry)
