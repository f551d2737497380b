"""Reads a joint action off the messages. Traced."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from mojax.graphs.lookup import selected_cells
from mojax.loops import add_rows, argmax, blocked_sum, gather, row, rows, set_rows
from mojax.solvers.messages import edges
from mojax.solvers.messages.edges import Messages, Shape
from mojax.solvers.messages.plan import Plan

NUM_PASSES = 2


def decode(plan: Plan, values: jax.Array, messages: Messages) -> tuple[jax.Array, jax.Array]:
    """Returns a joint action [agent, lane] and its value, which is -inf if it is forbidden.

    Every corner weight is a tie, so agents cannot choose independently. Each in turn chooses
    given the earlier agents' choices and the later agents' messages. In a second pass each
    responds best to all the others.
    """
    shares = edges.belief_shares(plan, values.dtype)
    own = jnp.where(messages.beliefs > -jnp.inf, gather(values, plan.own_cells), -jnp.inf)

    def score(
        shape: Shape, update: jax.Array, action: jax.Array, all_chosen: jax.Array
    ) -> jax.Array:
        incoming = []
        for end, count in zip(edges.ends_of(update)[1:], shape[1:], strict=True):
            is_chosen = jnp.arange(count, dtype=jnp.int32)[:, None] == row(action, end.agent)
            message = edges.message(shares, messages, end, count)
            incoming.append(
                jnp.where(
                    all_chosen | (end.earlier > 0), jnp.where(is_chosen, 0, -jnp.inf), message
                )
            )
        return edges.max_marginal(values, shape, update, incoming)

    def choose(shape: Shape, update: jax.Array, scores: jax.Array) -> jax.Array:
        return argmax(rows(scores, edges.ends_of(update)[0].belief, shape[0]))[None]

    def one_pass(index: jax.Array, action: jax.Array) -> jax.Array:
        def apply(shape: Shape, update: jax.Array, carry: Any) -> Any:
            scores, action = carry
            end = edges.ends_of(update)[0]
            added = edges.per_edge(score, shape, update)(update, action, index > 0)
            scores = add_rows(scores, end.belief, added)
            chosen = edges.per_edge(choose, shape, update)(update, scores)
            return scores, set_rows(action, end.agent, chosen)

        return edges.walk(plan, plan.decode, apply, (own, action))[1]

    undecided = jnp.zeros((plan.num_agents, values.shape[1]), jnp.int32)
    action = lax.fori_loop(0, NUM_PASSES, one_pass, undecided)
    cells = selected_cells(plan.lookup, action)
    return action, blocked_sum(jnp.take_along_axis(values, cells, 0, mode="promise_in_bounds"))[0]
