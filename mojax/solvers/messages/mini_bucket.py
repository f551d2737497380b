"""`WeightedMiniBucket`."""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mojax.graphs.structure import Structure
from mojax.loops import on_cpu
from mojax.pytree import frozen, static
from mojax.solvers.contract import Capacity, Report
from mojax.solvers.layout import lay_out
from mojax.solvers.messages.decode import decode
from mojax.solvers.messages.edges import Messages
from mojax.solvers.messages.plan import Plan, build_plan
from mojax.solvers.messages.sweep import believe, tighten
from mojax.solvers.solver import Solver

SWEEPS_PER_STEP = 4
MOMENTUM = 0.9
HOPELESS = 64  # times the best known centred value
MAX_BYTES = 2**31  # for all lanes at once, unless a single lane needs more


class State(NamedTuple):
    values: jax.Array  # [cell, lane]
    known: jax.Array  # [lane]
    alive: jax.Array  # [belief row, lane]: False once an action is known to be infeasible
    previous: jax.Array  # [marginal row, lane]: one step ago
    momentum: jax.Array  # [lane]
    num_steps: jax.Array  # [lane]
    report: Report  # its warm start holds the marginals


@frozen
class WeightedMiniBucket(Solver):
    """Bounds from fixed-point cost shifting, in linear time and memory, for a graph of any width.

    A step is four sweeps, forwards and backwards, then a decoding. A solve ends when its bounds
    meet or it stalls. The bound is at best the optimum of the linear relaxation.

    Args:
        i_bound: only 1, at which no cluster is wider than a factor.
        max_steps: the most steps at one weight.
        min_progress: it has stalled when a step closes less than this fraction of the gap.
    """

    i_bound: int = static(default=1)
    max_steps: int = static(default=100)
    min_progress: float = static(default=0.02)

    def __post_init__(self) -> None:
        if self.i_bound != 1:
            raise ValueError(
                f"Only i_bound=1 is available; got {self.i_bound!r}. "
                "VariableElimination is exact on a narrow graph."
            )
        if not isinstance(self.max_steps, int | np.integer) or not 1 <= self.max_steps < 2**31:
            raise ValueError(f"`max_steps` must be a positive integer; got {self.max_steps!r}.")
        if not 0 <= self.min_progress < 1:
            raise ValueError(f"`min_progress` must lie in [0, 1); got {self.min_progress!r}.")

    def plan(self, structure: Structure) -> Plan:
        return _plan(structure, 1 if on_cpu() else 128)

    def capacity(self, plan: Plan) -> Capacity:
        widest = max(map(math.prod, plan.shapes))
        size = plan.num_cells + widest + 4 * (len(plan.owners) + len(plan.agents))
        fit = max(MAX_BYTES // (16 * size), 1)
        if on_cpu():
            lanes = 64 if fit >= 1024 else 32 if fit >= 64 else 1  # XLA does not vectorise fewer
        else:
            lanes = min(1 << fit.bit_length() - 1, 2048)
        return Capacity(lanes, fit // lanes, refines=True, steps=max(2**25 // (size * lanes), 1))

    def cold_start(self, plan: Plan) -> np.ndarray:
        return np.zeros(len(plan.owners))

    def init(self, plan: Plan, values: jax.Array, warm_start: jax.Array, known: jax.Array) -> State:
        # Rows that no sweep rewrites must be zero, or the bound would miss them.
        swept = plan.owners[:, None] != plan.owners[-1]
        marginals = jnp.where(swept & jnp.isfinite(warm_start), warm_start, 0)
        alive = jnp.ones((len(plan.agents), len(known)), bool)
        zeros = jnp.zeros_like(known)
        action = jnp.zeros((plan.num_agents, len(known)), jnp.int32)
        report = Report(action, zeros - jnp.inf, zeros + jnp.inf, zeros, zeros > 0, marginals)
        return State(values, known, alive, marginals, zeros, action[0], report)

    def step(self, plan: Plan, state: State) -> State:
        old = state.report
        # A cell far below the best known value is of no use. Raising it keeps the bound true,
        # and keeps a penalty of -1e9 from spreading through the messages and swamping them.
        floor = HOPELESS * jnp.minimum(jnp.maximum(old.lower, state.known), 0)
        values = jnp.where((state.values < floor) & (state.values > -jnp.inf), floor, state.values)
        # Any messages give a bound, so a slow fixed point may be hurried along its own direction.
        marginals = old.warm_start + state.momentum * (old.warm_start - state.previous)
        marginals = jnp.where(marginals < floor, floor, marginals)
        beliefs = jnp.where(state.alive, believe(plan, values, marginals), -jnp.inf)

        messages, bound, rounding = tighten(
            plan, values, Messages(marginals, beliefs), SWEEPS_PER_STEP
        )
        action, value = decode(plan, values, messages)

        improved = bound < old.upper
        lower, upper = jnp.maximum(old.lower, value), jnp.minimum(old.upper, bound)
        best = jnp.maximum(lower, state.known)
        gap = jnp.where(best > -jnp.inf, upper - best, 1e-3 * jnp.abs(upper))
        overshot = ~improved & (state.momentum > 0)
        stalled = ~(old.upper - upper > self.min_progress * gap) & ~overshot
        report = Report(
            action=jnp.where(value > old.lower, action, old.action),
            lower=lower,
            upper=upper,
            rounding=jnp.where(improved, rounding, old.rounding),
            exhausted=stalled | (state.num_steps + 1 >= self.max_steps),
            warm_start=messages.marginals,
        )
        momentum = MOMENTUM * (improved & (state.num_steps > 0)).astype(bound.dtype)
        alive = messages.beliefs > -jnp.inf
        return State(
            values, state.known, alive, old.warm_start, momentum, state.num_steps + 1, report
        )

    def solution(self, plan: Plan, state: State) -> Report:
        return state.report


@functools.lru_cache(maxsize=16)
def _plan(structure: Structure, block: int) -> Plan:
    return build_plan(lay_out(structure), block)
