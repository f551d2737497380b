"""The fixed-point sweep, the bound that it leaves, and decoding. Traced.

`marginals` holds each factor's max-marginal `q` on each of its agents, shifted to a maximum of 0.
An agent's belief `b` is its own table plus its marginals, and -inf at an action that no feasible
joint action can use. The message from an agent to a factor ahead of it is `share * b - q`.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from mojax.arrays import accurate_sum, sum_error
from mojax.graphs.lookup import selected_cells
from mojax.loops import add_rows, gather, materialise, native, row, rows, set_rows
from mojax.solvers.messages.plan import End, Plan, Schedule

MAX_UNROLLED = 4  # actions; a longer axis gets a real reduction


class Messages(NamedTuple):
    marginals: jax.Array  # [marginal row, lane]: always finite
    beliefs: jax.Array  # [belief row, lane]


def believe(plan: Plan, values: jax.Array, marginals: jax.Array) -> jax.Array:
    """Returns each agent's own table plus its marginals."""
    own = gather(values, plan.own_cells)  # type: ignore[arg-type]
    return own.at[plan.owners].add(marginals, mode="promise_in_bounds")


def tighten(
    plan: Plan, values: jax.Array, messages: Messages, num_sweeps: int
) -> tuple[Messages, jax.Array, jax.Array]:
    """Sweeps forwards and backwards. Returns the messages, a bound, and its rounding allowance.

    For any messages `m`, `sum_e max(table_e + sum_i m) + sum_i max(own_i - sum_e m)` is a bound.
    Take `m = share * b - q` on the factors behind an agent and `m = -q` on the rest. After a
    backward sweep, a factor's term is then the shift of its last marginal, and an agent's is
    `max(own + sum(q) - behind * share * b)`.
    """
    shifts = jnp.zeros((plan.num_factors, values.shape[1]), values.dtype)
    shares = _shares(plan, values.dtype)
    marginals, old, shifts = native(_sweep, plan, values, shares, num_sweeps, carry=(*messages, shifts))

    # The sweep updates beliefs by differences. Summing afresh keeps their drift out of the bound.
    alive = old > -jnp.inf
    beliefs = jnp.where(alive, believe(plan, values, marginals), -jnp.inf)
    error = _error(plan, values.dtype)
    kept = beliefs - plan.num_behind[:, None] * shares * old + error * (jnp.abs(old) - beliefs)
    pair = jnp.concatenate([jnp.where(alive, kept, -jnp.inf), error * beliefs], axis=1)
    by_agent = jax.ops.segment_max(pair, plan.agents, plan.num_agents, indices_are_sorted=True)
    real = jnp.arange(plan.num_agents)[:, None] < plan.agents[-1]
    agent_terms, agent_errors = jnp.split(jnp.where(real, by_agent, 0), 2, axis=1)

    terms = jnp.concatenate([agent_terms, shifts])
    total = accurate_sum(terms)
    relative = error.max() + sum_error(len(terms), values.dtype)
    allowance = jnp.where(total > -jnp.inf, relative * jnp.abs(terms).sum(0), 0)
    rounding = jnp.where(total > -jnp.inf, allowance - 8 * agent_errors.sum(0), 0)
    return Messages(marginals, beliefs), total + allowance, rounding


def _error(plan: Plan, dtype: Any) -> jax.Array:
    """[belief row, 1]: bounds the rounding of all sums that an agent enters, relative to `b`."""
    return plan.num_roundings[:, None].astype(dtype) * jnp.finfo(dtype).eps


def _shares(plan: Plan, dtype: Any) -> jax.Array:
    # Each agent keeps a sliver of its belief. That outweighs the allowance on its hopeless
    # actions, so a penalty of -1e9 does not loosen the bound.
    return jnp.maximum(1 - 4 * _error(plan, dtype), 0) / plan.num_shares[:, None]


def _sweep(plan: Plan, values: jax.Array, shares: jax.Array, num_sweeps: Any, carry: Any) -> Any:
    def compute(shape: tuple[int, ...], update: jax.Array, marginals: Any, beliefs: Any) -> Any:
        own, *others = _ends(update)
        incoming = [
            _message(shares, Messages(marginals, beliefs), end, count)
            for end, count in zip(others, shape[1:], strict=True)
        ]
        marginal = _max_marginal(values, shape, update, incoming)
        shift = _max(marginal)
        marginal -= jnp.where(shift > -jnp.inf, shift, 0)
        change = marginal - rows(marginals, own.marginal, shape[0])
        return jnp.where(marginal > -jnp.inf, marginal, 0), change, shift[None]

    def apply(shape: tuple[int, ...], update: jax.Array, carry: Any) -> Any:
        marginals, beliefs, shifts = carry
        marginal, change, shift = materialise(_per_edge(compute, shape, update), update, marginals, beliefs)
        own = _ends(update)[0]
        return (
            set_rows(marginals, own.marginal, marginal),
            add_rows(beliefs, own.belief, change),
            set_rows(shifts, update[..., 1], shift),
        )

    return lax.fori_loop(0, num_sweeps, lambda _, carry: _walk(plan, plan.sweep, apply, carry), carry)


def decode(plan: Plan, values: jax.Array, messages: Messages, passes) -> tuple[jax.Array, jax.Array]:
    """Returns a joint action [agent, lane] and its value.

    Each agent in turn chooses given the earlier agents' choices and the later agents' messages.
    In a second pass each responds best to all the others.
    """
    own = jnp.where(messages.beliefs > -jnp.inf, gather(values, plan.own_cells), -jnp.inf)  # type: ignore[arg-type]
    action = native(_decode, plan, values, _shares(plan, values.dtype), messages, own, passes, carry=jnp.zeros((plan.num_agents, values.shape[1]), jnp.int32))
    cells = selected_cells(plan.lookup, action)
    return action, accurate_sum(jnp.take_along_axis(values, cells, 0, mode="promise_in_bounds"))


def _decode(plan: Plan, values: jax.Array, shares: jax.Array, messages: Messages, own: jax.Array, passes, action) -> jax.Array:
    def compute(shape: tuple[int, ...], update: jax.Array, action: jax.Array, all_chosen: Any) -> Any:
        incoming = []
        for end, count in zip(_ends(update)[1:], shape[1:], strict=True):
            chosen = jnp.where(jnp.arange(count, dtype=jnp.int32)[:, None] == row(action, end.agent), 0, -jnp.inf)
            message = _message(shares, messages, end, count)
            incoming.append(jnp.where(all_chosen | (end.earlier > 0), chosen, message))
        return _max_marginal(values, shape, update, incoming)

    def choose(shape: tuple[int, ...], update: jax.Array, scores: jax.Array) -> jax.Array:
        return _argmax(rows(scores, _ends(update)[0].belief, shape[0]))[None]

    def one_pass(index: jax.Array, action: jax.Array) -> jax.Array:
        def apply(shape: tuple[int, ...], update: jax.Array, carry: Any) -> Any:
            scores, action = carry
            end = _ends(update)[0]
            scores = add_rows(scores, end.belief, _per_edge(compute, shape, update)(update, action, index > 0))
            return scores, set_rows(action, end.agent, _per_edge(choose, shape, update)(update, scores))

        return _walk(plan, plan.decode, apply, (own, action))[1]

    return lax.fori_loop(0, passes, one_pass, action)


def _walk(plan: Plan, schedule: Schedule, apply: Callable[..., Any], carry: Any) -> Any:
    """Folds `apply(shape, update, carry)` over the schedule."""

    def run(index: int, first: Any, end: Any, carry: Any) -> Any:
        shape, updates = plan.shapes[index], schedule.updates[index]
        return lax.fori_loop(first, end, lambda k, carry: apply(shape, row(updates, k), carry), carry)

    def stage(number: jax.Array, carry: Any) -> Any:
        first, end = rows(schedule.bounds, number, 2)
        for index in range(len(plan.shapes)):
            carry = run(index, first[index], end[index], carry)
        return carry

    if len(plan.shapes) == 1:
        return run(0, jnp.int32(0), row(schedule.bounds, schedule.num_stages)[0], carry)
    return lax.fori_loop(jnp.int32(0), schedule.num_stages, stage, carry)


def _per_edge(function: Callable[..., Any], shape: tuple[int, ...], update: jax.Array) -> Any:
    """Lets `function(shape, update, *arrays)` take a block of updates as well as one."""
    bound = functools.partial(function, shape)
    if update.ndim == 1:
        return bound
    return lambda update, *arrays: jax.vmap(lambda one: bound(one, *arrays))(update)


def _ends(update: jax.Array) -> list[Any]:
    size = len(End._fields)
    starts = range(2, update.shape[-1], size)
    return [End(*(update[..., start + field] for field in range(size))) for start in starts]


def _message(shares: jax.Array, messages: Messages, end: Any, count: int) -> jax.Array:
    share = row(shares, end.belief)
    return share * rows(messages.beliefs, end.belief, count) - rows(messages.marginals, end.marginal, count)


def _max_marginal(
    values: jax.Array, shape: tuple[int, ...], update: jax.Array, incoming: list[jax.Array]
) -> jax.Array:
    """Returns [own action, lane]: the best of the table plus the other agents' [action, lane] terms.

    A padded action reads a cell of some other table. Its belief is -inf, so that never counts.
    """
    strides = [end.stride for end in _ends(update)]
    if math.prod(shape) <= 9:
        def cell(actions):
            total = row(values, update[0] + sum(a * s for a, s in zip(actions, strides)))
            return sum((term[a] for term, a in zip(incoming, actions[1:])), total)
        return jnp.stack([functools.reduce(_larger, [cell((a, *rest)) for rest in np.ndindex(shape[1:])]) for a in range(shape[0])])
    axes = [*range(1, len(shape)), 0]
    grid = [shape[axis] for axis in axes]
    cells = update[0] + sum(strides[axis] * lax.broadcasted_iota(jnp.int32, grid, k) for k, axis in enumerate(axes))
    table = gather(values, cells)
    for term in incoming:
        table = _max(table + jnp.expand_dims(term, range(1, table.ndim - 1)))
    return table


def _larger(a, b):
    return jnp.where(a > b, a, b)


def _max(array: jax.Array) -> jax.Array:
    if len(array) > MAX_UNROLLED:
        return array.max(0)
    # `jnp.maximum` spends several instructions on NaN.
    return functools.reduce(_larger, array)


def _argmax(array: jax.Array) -> jax.Array:
    if len(array) > MAX_UNROLLED:
        return array.argmax(0).astype(jnp.int32)
    best, index = array[0], jnp.zeros(array.shape[1:], jnp.int32)
    for action in range(1, len(array)):
        index = jnp.where(array[action] > best, action, index)
        best = _larger(array[action], best)
    return index
