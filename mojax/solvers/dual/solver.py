"""`DualDecomposition`."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mojax.archive import saved
from mojax.checks import check_counts
from mojax.compiling import native
from mojax.graphs.structure import Structure
from mojax.loops import blocked_sum
from mojax.pytree import frozen, static
from mojax.solvers import options
from mojax.solvers.contract import Capacity, Estimate, Report, blank_report, improve, select
from mojax.solvers.dual.descent import Descent, Method
from mojax.solvers.dual.function import Plan, plan_dual, to_messages
from mojax.solvers.messages.decode import decode
from mojax.solvers.messages.edges import Messages, belief_error
from mojax.solvers.messages.fixed_point import clean, raise_hopeless
from mojax.solvers.solver import Solver

MAX_BYTES = 2**31  # for all lanes at once, unless a single lane needs more


class State(NamedTuple):
    values: jax.Array  # [cell, lane]
    known: jax.Array  # [lane]
    descent: Descent  # with a lane axis
    report: Report  # its warm start holds the best multipliers


@saved
@frozen
class DualDecomposition(Solver):
    """Bounds from the dual of the linear relaxation, by the subgradient method.

    A step is one decoding and 32 iterations. The default optimiser needs no tuning, and no
    optimiser is affected by the payoffs' units.

    Args:
        optimizer: any optax transformation. It moves the messages in units of the mean loss per
            table, so a learning rate of 0.01 to 0.1 suits. Each new object compiles again.
        smooth: descend on soft maxima, at a falling temperature. That converges to the optimum
            of the relaxation, where the fixed point of `WeightedMiniBucket` can stall above it.
        max_steps: the most steps at one weight.
        min_progress: it stops when it expects to close less than this fraction of the gap.
    """

    optimizer: Any = static(default=None)
    smooth: bool = static(default=False)
    max_steps: int = static(default=200)
    min_progress: float = static(default=0.02)

    is_native = False  # an optimiser may use any operation

    def __post_init__(self) -> None:
        check_counts(most=options.MAX_COUNT, max_steps=self.max_steps)
        options.check_progress(self.min_progress)
        if self.smooth not in (False, True):
            raise TypeError(f"`smooth` must be True or False; got {self.smooth!r}.")
        if self.optimizer is not None and not hasattr(self.optimizer, "update"):
            raise TypeError(f"`optimizer` must be like `optax.adam(0.03)`; got {self.optimizer!r}.")

    def __repr__(self) -> str:
        return (
            f"DualDecomposition(optimizer={'None' if self.optimizer is None else '...'}, "
            f"smooth={self.smooth}, max_steps={self.max_steps}, min_progress={self.min_progress})"
        )

    def plan(self, structure: Structure) -> Plan:
        return plan_dual(structure)

    def capacity(self, plan: Plan) -> Capacity:
        size = 8 * (plan.edges.num_cells + 2 * len(plan.edges.owners))
        fit = max(MAX_BYTES // (16 * size), 1)
        lanes = options.lanes_for(fit, 32, 2048)
        return Capacity(lanes, fit // lanes, refines=True, steps=max(2**21 // (size * lanes), 1))

    def cold_start(self, plan: Plan) -> np.ndarray:
        return np.zeros(len(plan.edges.owners))

    def init(
        self,
        plan: Plan,
        values: jax.Array,
        warm_start: jax.Array,
        known: jax.Array,
        tolerance: jax.Array,
    ) -> State:
        origin = clean(plan.edges, warm_start)
        descent = jax.vmap(Method(self.optimizer, self.smooth).begin, -1, -1)(origin)
        return State(values, known, descent, blank_report(plan.edges.num_agents, origin))

    def step(self, plan: Plan, state: State, done: jax.Array) -> State:
        old, rows = state.report, plan.edges
        shifts = functools.partial(jax.vmap(to_messages, (None, -1, -1), -1), rows)
        alive = jnp.where(state.values[rows.own_cells] > -jnp.inf, 0, -jnp.inf)
        messages = Messages(-shifts(state.values, old.warm_start), alive.astype(old.lower.dtype))
        action, value = native(decode, rows, state.values, messages)

        best = jnp.maximum(jnp.maximum(old.lower, value), state.known)
        values = raise_hopeless(state.values, best)
        descend = jax.vmap(
            functools.partial(Method(self.optimizer, self.smooth).descend, plan), -1, -1
        )
        descent, multipliers, terms, to_come = descend(values, state.descent, best)

        total, error = blocked_sum(terms)
        allowance, size = (
            jnp.where(total > -jnp.inf, x, 0) for x in (jnp.abs(terms).sum(0), jnp.abs(total))
        )
        rounding = 8 * (error + belief_error(rows, total.dtype).max()) * size
        new = improve(old, Estimate(total + error * allowance, rounding, action, value))
        new = new._replace(
            exhausted=(to_come <= self.min_progress) | (new.steps >= self.max_steps),
            warm_start=jnp.where(new.upper < old.upper, multipliers, old.warm_start),
        )
        return State(state.values, state.known, descent, select(done, old, new))

    def solution(self, plan: Plan, state: State) -> Report:
        return state.report
