"""`BranchAndBound`."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mojax.archive import saved
from mojax.checks import check_counts
from mojax.graphs.structure import Structure
from mojax.loops import fold, fold_at, write_lanes
from mojax.pytree import frozen, static
from mojax.solvers import options
from mojax.solvers.clusters import kernel
from mojax.solvers.clusters.plan import Plan
from mojax.solvers.clusters.sizing import plan_clusters
from mojax.solvers.contract import Capacity, Report, select
from mojax.solvers.search import workers as pool
from mojax.solvers.search.workers import Workers
from mojax.solvers.solver import Solver

JOBS_PER_WORKER = 4  # so that the host need not refill them often


class Jobs(NamedTuple):
    """Each field is [job]."""

    known: jax.Array
    tolerance: jax.Array
    lower: jax.Array
    upper: jax.Array
    closed: jax.Array  # the largest bound among the nodes that are done
    is_waiting: jax.Array
    is_over: jax.Array
    num_steps: jax.Array


class State(NamedTuple):
    values: jax.Array  # [job, cell]
    guidance: jax.Array  # [job, guidance row]: at the root
    actions: jax.Array  # [job, agent]
    jobs: Jobs
    workers: Workers


@saved
@frozen
class BranchAndBound(Solver):
    """Exact for a graph of any width, in fixed memory. The time can be exponential.

    It searches depth first, with mini-bucket bounds that also propagate the hard constraints.
    The nodes of one weight run side by side, in the lanes that other weights leave free.

    Args:
        i_bound: of those bounds. By default a cluster has up to 16 cells, or 128 with three agents.
        max_steps: passes over the graph for one weight, of which a node takes a few. Passes that
            run side by side are finished first. The bounds hold if it stops there.
        max_memory: bytes for the plan and all lanes. If one lane does not fit, `TooWideError`
            is raised before allocating.
    """

    i_bound: int | None = static(default=None)
    max_steps: int | None = static(default=None)
    max_memory: float = static(default=2**31)

    def __post_init__(self) -> None:
        check_counts(
            most=options.MAX_COUNT, optional=True, i_bound=self.i_bound, max_steps=self.max_steps
        )
        options.check_memory(self.max_memory)

    def plan(self, structure: Structure) -> Plan:
        return plan_clusters(structure, self.i_bound, self.max_memory)

    def _num_lanes(self, plan: Plan) -> tuple[int, int]:
        """Returns the workers of one batch, and the lanes that fit in memory."""
        fit = plan.lanes_within(self.max_memory) // 2
        return options.lanes_for(fit, 32, 1024), fit

    def capacity(self, plan: Plan) -> Capacity:
        count, fit = self._num_lanes(plan)
        lanes = JOBS_PER_WORKER * count if fit >= 64 * count else count
        steps = max(2**26 // (plan.num_entries * max(count, 8)), 1)
        return Capacity(lanes, max(fit // lanes, 1), refines=True, steps=steps, workers=count)

    def cold_start(self, plan: Plan) -> np.ndarray:
        return np.zeros(plan.num_guidance)

    def init(
        self,
        plan: Plan,
        values: jax.Array,
        warm_start: jax.Array,
        known: jax.Array,
        tolerance: jax.Array,
    ) -> State:
        lowest, count = jnp.full_like(known, -jnp.inf), jnp.zeros(len(known), jnp.int32)
        return State(
            values=values.T,
            guidance=warm_start.T,
            actions=jnp.zeros((len(known), plan.num_agents), jnp.int32),
            jobs=Jobs(known, tolerance, lowest, -lowest, lowest, count == 0, count > 0, count),
            workers=pool.hire(plan, self._num_lanes(plan)[0], values.dtype),
        )

    def refill(self, plan: Plan, lanes: jax.Array, fresh: State, old: State) -> State:
        values, guidance, actions = select(lanes[:, None], fresh[:3], old[:3])
        jobs, workers = select(lanes, fresh.jobs, old.jobs), pool.dismiss(old.workers, lanes)
        return State(values, guidance, actions, jobs, workers)

    def step(self, plan: Plan, state: State, done: jax.Array) -> State:
        values, guidance, actions, jobs, workers = state
        workers, is_waiting = pool.assign(
            plan, pool.dismiss(workers, done), jobs.is_waiting & ~done, _aim(plan, jobs)[1]
        )
        job, was_busy, was_at_root = workers.job, workers.is_busy, workers.at_root
        workers, estimate = pool.bound_nodes(plan, workers, values, guidance)

        lower = fold_at("max", jobs.lower, job, estimate.value)
        is_best = (estimate.value == lower[job]) & (estimate.value > jobs.lower[job])
        actions = write_lanes(actions, estimate.action, jnp.where(is_best, job, -1))
        best, enough = _aim(plan, jobs._replace(lower=lower))
        workers, closed = pool.move(plan, workers, estimate.bound, best[job], enough[job])

        num_steps = fold_at("add", jobs.num_steps, job, was_busy.astype(jnp.int32))
        is_spent = num_steps >= (self.max_steps or 2**31 - 2**16)
        leaves_root = was_busy & was_at_root & (~workers.at_root | is_spent[job])
        saved = jnp.where(leaves_root, job, -1)
        guidance = write_lanes(guidance, workers.work.arena, saved, plan.guidance.start)
        closed = fold_at("max", jobs.closed, job, closed)
        tree = workers.tree
        upper = fold_at("max", closed, job, jnp.maximum(tree.bound, fold("max", tree.pending)))
        new = jobs._replace(
            lower=lower,
            upper=jnp.where(is_waiting, jnp.inf, upper),
            closed=closed,
            is_waiting=is_waiting,
            is_over=is_spent | ((num_steps == jobs.num_steps) & ~is_waiting),
            num_steps=num_steps,
        )
        return State(values, guidance, actions, select(done, jobs, new), workers)

    def solution(self, plan: Plan, state: State) -> Report:
        jobs = state.jobs
        return Report(
            action=state.actions.T,
            lower=jobs.lower,
            upper=jobs.upper,
            rounding=kernel.rounding(plan, jobs.upper),
            exhausted=jobs.is_over,
            steps=jobs.num_steps,
            warm_start=state.guidance.T,
        )


def _aim(plan: Plan, jobs: Jobs) -> tuple[jax.Array, jax.Array]:
    """Returns the best known values, and the bounds at which a node is closed."""
    best = jnp.maximum(jobs.lower, jobs.known)
    # Without the rounding, every tie would be visited.
    return best, best + 0.999 * jobs.tolerance + 1.5 * kernel.rounding(plan, best)
