"""The fixed-point sweep, and the upper bound that it leaves. Traced."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from mojax.compiling import materialise
from mojax.loops import add_rows, blocked_sum, fold, fold_at, gather, rows, set_rows
from mojax.solvers.messages import edges
from mojax.solvers.messages.edges import Messages, Shape
from mojax.solvers.messages.plan import Plan


def believe(plan: Plan, values: jax.Array, marginals: jax.Array) -> jax.Array:
    """Returns each agent's own table plus its marginals."""
    return fold_at("add", gather(values, plan.own_cells), plan.owners, marginals)


def tighten(
    plan: Plan, values: jax.Array, messages: Messages, num_sweeps: int
) -> tuple[Messages, jax.Array, jax.Array]:
    """Sweeps forwards and backwards. Returns the messages, a bound, and its rounding allowance.

    For any messages `m`, `sum_e max(table_e + sum_i m) + sum_i max(own_i - sum_e m)` is a bound.
    With beliefs `b` and marginals `q`, take `m = share * b - q` on the factors behind an agent,
    and `m = -q` on the rest. After a backward sweep a factor's term is then the shift of its last
    marginal, and an agent's is `max(own + sum(q) - num_behind * share * b)`. No `q` is positive,
    so each rounding error is a small multiple of a belief at the same action, or of a shift.
    """
    shares, error = edges.belief_shares(plan, values.dtype), edges.belief_error(plan, values.dtype)
    shifts = jnp.zeros((plan.num_factors, values.shape[1]), values.dtype)
    marginals, used, shifts = lax.fori_loop(
        0, num_sweeps, lambda _, carry: _sweep(plan, values, shares, carry), (*messages, shifts)
    )

    # The sweep updates beliefs by differences. Summing afresh keeps their drift out of the bound.
    alive = used > -jnp.inf
    beliefs = jnp.where(alive, believe(plan, values, marginals), -jnp.inf)
    kept = beliefs - plan.num_behind[:, None] * shares * used + error * (jnp.abs(used) - beliefs)
    terms = jnp.concatenate([_best_of_each_agent(plan, jnp.where(alive, kept, -jnp.inf)), shifts])
    total, sum_error = blocked_sum(terms)

    feasible, relative = total > -jnp.inf, fold("max", error) + sum_error
    allowance = relative * fold("add", jnp.abs(terms))
    slivers = -8 * fold("add", _best_of_each_agent(plan, error * beliefs))
    # Where huge terms cancel, the allowance is huge too, but the gap is not then "only rounding".
    rounding = jnp.minimum(allowance + slivers, 8 * relative * jnp.abs(total))
    bound = jnp.where(feasible, total + allowance, -jnp.inf)
    return Messages(marginals, beliefs), bound, jnp.where(feasible, rounding, 0)


def _best_of_each_agent(plan: Plan, array: jax.Array) -> jax.Array:
    """[belief row, lane] -> [agent, lane], with 0 for the padding."""
    real = jnp.arange(plan.num_agents)[:, None] < plan.agents[-1]
    empty = jnp.full((plan.num_agents, array.shape[1]), -jnp.inf, array.dtype)
    return jnp.where(real, fold_at("max", empty, plan.agents, array), 0)


def _sweep(plan: Plan, values: jax.Array, shares: jax.Array, carry: Any) -> Any:
    def compute(shape: Shape, update: jax.Array, marginals: jax.Array, beliefs: jax.Array) -> Any:
        own, *others = edges.ends_of(update)
        incoming = [
            edges.message(shares, Messages(marginals, beliefs), end, count)
            for end, count in zip(others, shape[1:], strict=True)
        ]
        marginal = edges.max_marginal(values, shape, update, incoming)
        shift = fold("max", marginal)
        marginal -= jnp.where(shift > -jnp.inf, shift, 0)
        # A change of -inf masks an action with no feasible cell, for good.
        change = marginal - rows(marginals, own.marginal, shape[0])
        return jnp.where(marginal > -jnp.inf, marginal, 0), change, shift[None]

    def apply(shape: Shape, update: jax.Array, carry: Any) -> Any:
        marginals, beliefs, shifts = carry
        marginal, change, shift = materialise(
            edges.per_edge(compute, shape, update), update, marginals, beliefs
        )
        own = edges.ends_of(update)[0]
        return (
            set_rows(marginals, own.marginal, marginal),
            add_rows(beliefs, own.belief, change),
            set_rows(shifts, update[..., 1], shift),
        )

    return edges.walk(plan, plan.sweep, apply, carry)
