"""One step of cost shifting at i-bound 1: sweeps, a bound and a decoding. Traced."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from mojax.solvers.contract import Estimate
from mojax.solvers.messages import sweep
from mojax.solvers.messages.decode import decode
from mojax.solvers.messages.edges import Messages
from mojax.solvers.messages.plan import Plan

HOPELESS = 64  # times the best known centred value


class Work(NamedTuple):
    values: jax.Array  # [cell, lane]
    alive: jax.Array  # [belief row, lane]: False once an action is known to be infeasible
    marginals: jax.Array  # [marginal row, lane]
    previous: jax.Array  # one step ago


def clean(plan: Plan, warm_start: jax.Array) -> jax.Array:
    """Rows that no sweep rewrites must be zero, or the bound would miss them."""
    swept = plan.owners[:, None] != plan.owners[-1]
    return jnp.where(swept, warm_start, 0)


def raise_hopeless(values: jax.Array, best: jax.Array) -> jax.Array:
    """Raises what lies far below the best known value, and is of no use.

    That keeps a bound true, and keeps a penalty of -1e9 from swamping the messages.
    """
    floor = HOPELESS * jnp.minimum(best, 0)
    return jnp.where((values < floor) & (values > -jnp.inf), floor, values)


def begin(plan: Plan, values: jax.Array, warm_start: jax.Array) -> Work:
    marginals = clean(plan, warm_start)
    return Work(values, jnp.ones((len(plan.agents), values.shape[1]), bool), marginals, marginals)


def tighten(
    plan: Plan, work: Work, momentum: jax.Array, best: jax.Array, num_sweeps: int
) -> tuple[Work, Estimate]:
    values = raise_hopeless(work.values, best)
    marginals = raise_hopeless(work.marginals + momentum * (work.marginals - work.previous), best)
    beliefs = jnp.where(work.alive, sweep.believe(plan, values, marginals), -jnp.inf)
    messages, bound, rounding = sweep.tighten(
        plan, values, Messages(marginals, beliefs), num_sweeps
    )
    after = Work(values, messages.beliefs > -jnp.inf, messages.marginals, work.marginals)
    return after, Estimate(bound, rounding, *decode(plan, values, messages))
