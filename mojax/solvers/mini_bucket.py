"""`WeightedMiniBucket`."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mojax.archive import saved
from mojax.checks import check_counts
from mojax.graphs.structure import Structure
from mojax.pytree import frozen, static
from mojax.solvers import options
from mojax.solvers.clusters import kernel
from mojax.solvers.clusters.sizing import plan_clusters
from mojax.solvers.contract import Capacity, Report, blank_report, improve, select
from mojax.solvers.messages import fixed_point
from mojax.solvers.messages.plan import plan_messages
from mojax.solvers.solver import Solver

SWEEPS_PER_STEP = 4
MOMENTUM = 0.9


class State(NamedTuple):
    work: Any
    known: jax.Array  # [lane]
    momentum: jax.Array  # [lane]: any shifts give a bound, so a slow fixed point may be hurried
    report: Report


@saved
@frozen
class WeightedMiniBucket(Solver):
    """Bounds from fixed-point cost shifting, for a graph of any width.

    A step is four sweeps, forwards and backwards, then a decoding. A solve ends when its bounds
    meet or it stalls.

    Args:
        i_bound: a cluster has at most `i_bound + 1` agents, unless a factor has more. Time and
            memory are exponential in it. At 1 no cluster is wider than a factor; at the induced
            width the first step is exact.
        max_steps: the most steps at one weight.
        min_progress: it has stalled when a step closes less than this fraction of the gap.
        max_memory: bytes for the plan and all lanes. Above i-bound 1, `TooWideError` is raised
            before allocating if one lane does not fit.
    """

    i_bound: int = static(default=1)
    max_steps: int = static(default=100)
    min_progress: float = static(default=0.02)
    max_memory: float = static(default=2**31)

    def __post_init__(self) -> None:
        check_counts(most=options.MAX_COUNT, i_bound=self.i_bound, max_steps=self.max_steps)
        options.check_memory(self.max_memory)
        options.check_progress(self.min_progress)

    @property
    def llvm_level(self) -> int:
        return 3 if self.i_bound == 1 else 1

    def plan(self, structure: Structure) -> Any:
        if self.i_bound == 1:
            return plan_messages(structure)
        return plan_clusters(structure, self.i_bound, self.max_memory)

    def capacity(self, plan: Any) -> Capacity:
        if self.i_bound == 1:
            widest = max(map(math.prod, plan.shapes))
            size = plan.num_cells + widest + 4 * (len(plan.owners) + len(plan.agents))
            fit = max(int(min(self.max_memory / (16 * size), 2**20)), 1)
        else:
            size, fit = plan.num_entries, plan.lanes_within(self.max_memory)
        lanes = options.lanes_for(fit, 64, 2048)
        return Capacity(lanes, fit // lanes, refines=True, steps=max(2**25 // (size * lanes), 1))

    def cold_start(self, plan: Any) -> np.ndarray:
        return np.zeros(len(plan.owners) if self.i_bound == 1 else plan.num_guidance)

    def init(
        self,
        plan: Any,
        values: jax.Array,
        warm_start: jax.Array,
        known: jax.Array,
        tolerance: jax.Array,
    ) -> State:
        work = (fixed_point.begin if self.i_bound == 1 else kernel.begin)(plan, values, warm_start)
        report = blank_report(plan.num_agents, warm_start)
        return State(work, known, jnp.zeros_like(known), report)

    def step(self, plan: Any, state: State, done: jax.Array) -> State:
        old, work = state.report, state.work
        if self.i_bound == 1:
            best = jnp.maximum(old.lower, state.known)
            work, estimate = fixed_point.tighten(plan, work, state.momentum, best, SWEEPS_PER_STEP)
            warm_start = work.marginals
        else:
            is_new = old.steps == 0
            work, estimate = kernel.tighten(plan, work, state.momentum, is_new, SWEEPS_PER_STEP)
            warm_start = kernel.finite_guidance(plan, work)

        new = improve(old, estimate)
        improved, best = new.upper < old.upper, jnp.maximum(new.lower, state.known)
        gap = jnp.where(best > -jnp.inf, new.upper - best, 1e-3 * jnp.abs(new.upper))
        overshot = ~improved & (state.momentum > 0)
        stalled = ~(old.upper - new.upper > self.min_progress * gap) & ~overshot
        new = new._replace(exhausted=stalled | (new.steps >= self.max_steps), warm_start=warm_start)
        momentum = MOMENTUM * (improved & (old.steps > 0)).astype(gap.dtype)
        return State(work, state.known, momentum, select(done, old, new))

    def solution(self, plan: Any, state: State) -> Report:
        return state.report
