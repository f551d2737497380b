"""`WeightedMiniBucket`."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mojax.graphs.structure import Structure
from mojax.loops import on_cpu
from mojax.pytree import frozen, static
from mojax.solvers.contract import Capacity, Report
from mojax.solvers.layout import lay_out
from mojax.solvers.messages import kernel
from mojax.solvers.messages.plan import Plan, build_plan
from mojax.solvers.solver import Solver
import os
SWEEPS_PER_STEP = int(os.environ.get("SW",4))
PASSES = int(os.environ.get("PS",2))
LANES = int(os.environ.get("LN",32))


class State(NamedTuple):
    values: jax.Array  # [cell, lane]
    known: jax.Array  # [lane]
    beliefs: jax.Array  # [belief row, lane]
    num_steps: jax.Array  # [lane]
    report: Report  # its warm start is the marginals


@frozen
class WeightedMiniBucket(Solver):
    """Bounds from fixed-point cost shifting, for a graph of any width."""

    i_bound: int = static(default=1)
    max_steps: int = static(default=100)
    min_progress: float = static(default=0.02)

    def plan(self, structure: Structure) -> Plan:
        return _plan(structure, 1 if on_cpu() else 128)

    def capacity(self, plan: Plan) -> Capacity:
        return Capacity(LANES, 1000, 100)

    def cold_start(self, plan: Plan) -> np.ndarray:
        return np.zeros(len(plan.owners))

    def init(self, plan: Plan, values: jax.Array, warm_start: jax.Array, known: jax.Array) -> State:
        marginals = jnp.where(jnp.isfinite(warm_start), warm_start, 0)
        zeros = jnp.zeros_like(known)
        action = jnp.zeros((plan.num_agents, len(known)), jnp.int32)
        report = Report(action, zeros - jnp.inf, zeros + jnp.inf, zeros, zeros > 0, marginals)
        return State(values, known, kernel.believe(plan, values, marginals), action[0], report)

    def step(self, plan: Plan, state: State) -> State:
        old = state.report
        messages = kernel.Messages(old.warm_start, state.beliefs)
        messages, bound, rounding = kernel.tighten(plan, state.values, messages, SWEEPS_PER_STEP)
        action, value = kernel.decode(plan, state.values, messages, PASSES)

        lower, upper = jnp.maximum(old.lower, value), jnp.minimum(old.upper, bound)
        best = jnp.maximum(lower, state.known)
        gap = jnp.where(best > -jnp.inf, upper - best, 1e-3 * jnp.abs(upper))
        stalled = ~(old.upper - upper > self.min_progress * gap)
        report = Report(
            action=jnp.where(value > old.lower, action, old.action),
            lower=lower,
            upper=upper,
            rounding=jnp.where(bound < old.upper, rounding, old.rounding),
            exhausted=stalled | (state.num_steps + 1 >= self.max_steps),
            warm_start=messages.marginals,
        )
        return state._replace(beliefs=messages.beliefs, num_steps=state.num_steps + 1, report=report)

    def solution(self, plan: Plan, state: State) -> Report:
        return state.report


@functools.lru_cache(maxsize=16)
def _plan(structure: Structure, block: int) -> Plan:
    return build_plan(lay_out(structure), block)
