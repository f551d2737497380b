"""`VariableElimination`."""

import functools
import operator
from collections.abc import Sequence

import jax
import jax.numpy as jnp

from mojax.archive import saved
from mojax.compiling import on_cpu
from mojax.graphs.structure import Structure
from mojax.pytree import frozen, static
from mojax.solvers import options
from mojax.solvers.contract import Capacity, Report
from mojax.solvers.elimination import kernel
from mojax.solvers.elimination.orders import Elimination, find_order, follow_order
from mojax.solvers.elimination.plan import Plan, build_plan
from mojax.solvers.layout import lay_out
from mojax.solvers.options import TooWideError
from mojax.solvers.solver import Solver

MAX_CELLS = 2**30  # indices are int32


@saved
@frozen
class VariableElimination(Solver):
    """Exact, in time and memory exponential in the graph's induced width.

    Args:
        order: agent indices, first eliminated first. By default the best of several orders.
        max_memory: bytes for all the weights that are being solved at once. Batches are split
            to fit; if one weight does not fit, `TooWideError` is raised before allocating.
    """

    order: Sequence[int] | None = static(default=None)
    max_memory: float = static(default=2**31)

    def __post_init__(self) -> None:
        options.check_memory(self.max_memory)
        if self.order is not None:
            try:
                object.__setattr__(self, "order", tuple(map(operator.index, self.order)))
            except TypeError:
                raise ValueError(f"`order` must list agent indices; got {self.order!r}.") from None

    def __repr__(self) -> str:
        return f"VariableElimination({'' if self.order is None else 'order=...'})"

    def plan(self, structure: Structure) -> Plan:
        return _plan(self, structure)

    def capacity(self, plan: Plan) -> Capacity:
        fit = int(min(self.max_memory / plan.lane_bytes, 2**20))
        if not on_cpu():
            return Capacity(
                lanes=min(1 << fit.bit_length() - 1, 4096), batches=1, refines=False, steps=4
            )
        # Large tables do best with few lanes, which keep them in the cache.
        lanes = 64 if plan.choices_size <= 2**13 else 8 if plan.choices_size <= 2**17 else 4
        lanes = lanes if fit >= 2 * lanes else 1
        return Capacity(lanes=lanes, batches=fit // lanes, refines=False, steps=4)

    def cold_start(self, plan: Plan) -> tuple[()]:
        return ()

    def init(
        self,
        plan: Plan,
        values: jax.Array,
        warm_start: tuple[()],
        known: jax.Array,
        tolerance: jax.Array,
    ) -> kernel.State:
        return kernel.init(plan, values)

    def refill(
        self, plan: Plan, lanes: jax.Array, fresh: kernel.State, old: kernel.State
    ) -> kernel.State:
        return kernel.refill(lanes, fresh, old)

    def step(self, plan: Plan, state: kernel.State, done: jax.Array) -> kernel.State:
        return kernel.step(plan, state)

    def solution(self, plan: Plan, state: kernel.State) -> Report:
        finished = state.cursor[0] == plan.num_buckets
        value = jnp.where(finished, kernel.optimum(plan, state), -jnp.inf)
        # No term is positive, so each addition errs by at most eps / 2 of the total.
        size = jnp.where(value > -jnp.inf, -value, 0)
        rounding = plan.depth * jnp.finfo(value.dtype).eps * size
        upper = jnp.where(finished, value + rounding, jnp.inf)
        return Report(state.action, value, upper, rounding, finished, finished.astype(int), ())


@functools.lru_cache(maxsize=16)
def _plan(solver: VariableElimination, structure: Structure) -> Plan:
    layout = lay_out(structure)
    max_cells = int(min(solver.max_memory / 2, MAX_CELLS))
    if solver.order is None:
        elimination = find_order(layout, max_cells)
    elif sorted(solver.order) == list(range(layout.num_agents)):
        elimination = follow_order(layout, solver.order, max_cells)
    else:
        raise ValueError(
            f"`order` must list each agent from 0 to {layout.num_agents - 1} once; "
            f"it has {len(solver.order)} entries, {len(set(solver.order))} of them different."
        )
    if not elimination.complete:
        raise _too_wide(solver, elimination, 2 * elimination.num_cells)

    typical = elimination.num_cells / layout.num_agents
    tile = 4 if typical < 32 else 32 if on_cpu() or typical < 4096 else 4096
    plan = build_plan(layout, elimination, tile)
    if plan.lane_bytes > solver.max_memory or max(plan.arena_size, plan.choices_size) >= 2**31:
        raise _too_wide(solver, elimination, plan.lane_bytes)
    return plan


def _too_wide(solver: VariableElimination, elimination: Elimination, size: int) -> TooWideError:
    order = "the best order found" if solver.order is None else "this order"
    gibibytes = min(size, 2**1000) / 2**30
    return TooWideError(
        f"The graph is too wide to eliminate: {order} "
        f"reaches width {elimination.width} and needs at least {gibibytes:.3g} GiB for one weight, "
        f"where the limit is {solver.max_memory / 2**30:.3g} GiB (`max_memory`) and {MAX_CELLS:,} "
        "cells. BranchAndBound and WeightedMiniBucket take any width."
    )
