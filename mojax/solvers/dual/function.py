"""The dual function of one weight, differentiable in its multipliers. Traced.

For any messages `m`, `sum_e max(table_e + sum_i m) + sum_i max(own_i - sum_e m)` is a bound.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from mojax.arrays import Array
from mojax.graphs.structure import Structure
from mojax.padding import pad_rows
from mojax.pytree import frozen
from mojax.solvers.messages import edges
from mojax.solvers.messages import plan as messages
from mojax.solvers.messages.fixed_point import clean


@frozen
class Plan:
    edges: messages.Plan
    factors: tuple[Array, ...]  # per shape: one update of each factor, then padding that is all -1
    num_tables: Array


@functools.lru_cache(maxsize=16)
def plan_dual(structure: Structure) -> Plan:
    plan, factors = messages.build_plan(structure, 1), []
    seen = np.zeros(plan.num_factors, bool)
    counts = plan.decode.bounds[plan.decode.num_stages]
    for updates, count in zip(plan.decode.updates, counts, strict=True):
        numbers, firsts = np.unique(updates[:count, 1], return_index=True)
        factors.append(pad_rows(np.asarray(updates)[firsts[~seen[numbers]]], -1))
        seen[numbers] = True
    return Plan(plan, tuple(factors), np.asarray(seen.sum() + structure.num_agents, np.int32))


def _at_agents(plan: messages.Plan, rows: jax.Array) -> jax.Array:
    return jax.ops.segment_sum(clean(plan, rows[:, None])[:, 0], plan.owners, len(plan.agents))


def to_messages(plan: messages.Plan, values: jax.Array, multipliers: jax.Array) -> jax.Array:
    """Shifts each agent's multipliers so that it keeps an equal share of its own table."""
    own = values[plan.own_cells]
    left = jnp.where(own > -jnp.inf, own, 0) - _at_agents(plan, multipliers)
    share = left / (1 + _at_agents(plan, jnp.ones_like(multipliers)))
    return clean(plan, (multipliers + share[plan.owners])[:, None])[:, 0]


def maxima(
    plan: Plan, values: jax.Array, shifts: jax.Array, temperature: Any
) -> tuple[jax.Array, jax.Array]:
    """Returns [table]: each one's maximum under the messages `shifts`, and its soft maximum.

    Each term is raised by its rounding error. As the temperature vanishes, the gradient of the
    soft maximum becomes a subgradient of the other.
    """
    rows = plan.edges
    error, own = edges.belief_error(rows, values.dtype)[:, 0], values[rows.own_cells]
    slack = jax.lax.stop_gradient(error[rows.owners] * jnp.abs(shifts))
    given = jnp.where(own[rows.owners] > -jnp.inf, shifts + slack, -jnp.inf)

    def soften(top: jax.Array, add: Any, excess: jax.Array) -> tuple[jax.Array, jax.Array]:
        total = add(jnp.exp(jnp.where(excess > -jnp.inf, excess, -jnp.inf) / temperature))
        return top, top + temperature * jnp.log(jnp.where(total > 0, total, 1))

    kept = own * (1 - error) - _at_agents(rows, shifts - slack)
    by_agent: Any = {"segment_ids": rows.agents, "num_segments": rows.num_agents}
    top = jax.ops.segment_max(jax.lax.stop_gradient(kept), **by_agent)
    add = functools.partial(jax.ops.segment_sum, **by_agent)
    parts: list[Any] = [
        (jnp.arange(len(top)) < rows.agents[-1], soften(top, add, kept - top[rows.agents]))
    ]

    for shape, updates in zip(rows.shapes, plan.factors, strict=True):
        actions = np.indices(shape).reshape(len(shape), -1, 1)
        ends = edges.ends_of(jnp.asarray(updates))
        cells = updates[:, 0] + sum(a * end.stride for a, end in zip(actions, ends, strict=True))
        table = values[cells] * (1 - error.max())
        table = table.reshape(*shape, -1)
        for axis, (count, end) in enumerate(zip(shape, ends, strict=True)):
            others = [k for k in range(len(shape)) if k != axis]
            table += jnp.expand_dims(given[end.marginal + np.arange(count)[:, None]], others)
        table = table.reshape(len(cells), -1)
        top = jax.lax.stop_gradient(table).max(0)
        parts.append((updates[:, 0] > 1, soften(top, lambda x: x.sum(0), table - top)))
    hard, soft = (
        jnp.concatenate([jnp.where(is_real, pair[k], 0) for is_real, pair in parts]) for k in (0, 1)
    )
    return hard, soft
