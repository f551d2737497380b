"""The lanes that search, and how they share the weights' nodes. Traced.

A batch's weights are its *jobs*. A worker with nothing to do takes the root of a job that is
waiting, or else the shallowest open node of another worker. So the kernel's lanes stay full,
whether there is one hard job or many easy ones.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from mojax.compiling import materialise
from mojax.loops import fold, fold_at, read_lanes
from mojax.solvers.clusters import kernel
from mojax.solvers.clusters.plan import Plan
from mojax.solvers.contract import Estimate, select
from mojax.solvers.search import tree as trees
from mojax.solvers.search.tree import NEVER, Tree

MOMENTUM = 0.8
MIN_PROGRESS = 0.1  # of a node's gap: a pass that closes less is followed by a branching


class Workers(NamedTuple):
    work: kernel.Work
    tree: Tree
    job: jax.Array  # [worker], as are the rest
    last: jax.Array  # the bound from the last pass at this node, or inf
    momentum: jax.Array
    at_root: jax.Array  # of the job
    has_moved: jax.Array  # to a node that is no child of the last
    has_new_job: jax.Array

    @property
    def is_busy(self) -> jax.Array:
        return self.tree.bound > -jnp.inf


def hire(plan: Plan, count: int, dtype: jnp.dtype) -> Workers:
    """Returns idle workers."""
    zeros = jnp.zeros(count, dtype)
    work = kernel.Work(*(jnp.zeros((n, count), dtype) for n in (plan.num_rows, plan.num_guidance)))
    tree = trees.plant(jnp.ones((len(plan.splits), count), bool), zeros - jnp.inf)
    return Workers(work, tree, zeros.astype(jnp.int32), zeros, zeros, *[zeros > 0] * 3)


def dismiss(workers: Workers, jobs: jax.Array) -> Workers:
    """Drops the work on the marked jobs."""
    tree, is_dropped = workers.tree, jobs[workers.job]
    bound, pending = (jnp.where(is_dropped, -jnp.inf, x) for x in (tree.bound, tree.pending))
    return workers._replace(tree=tree._replace(bound=bound, pending=pending))


def assign(
    plan: Plan, workers: Workers, is_waiting: jax.Array, enough: jax.Array
) -> tuple[Workers, jax.Array]:
    """Gives nodes to idle workers. Returns also the jobs that still wait."""
    num_jobs, levels = len(is_waiting), trees.shallowest(workers.tree, enough[workers.job])
    offer, is_taken = materialise(_match, ~workers.is_busy, jnp.append(is_waiting, levels < NEVER))
    is_new, is_root = offer >= 0, offer < num_jobs
    donor = jnp.maximum(offer - num_jobs, 0)

    tree, is_removed, bound = trees.cut(workers.tree, jnp.where(is_taken[num_jobs:], levels, NEVER))
    seedling = trees.plant(
        jnp.where(is_root, plan.splits[:, :1] < 0, is_removed[:, donor]),
        jnp.where(is_root, jnp.inf, bound[donor]),
    )
    job = jnp.where(is_new, jnp.where(is_root, offer, workers.job[donor]), workers.job)
    workers = workers._replace(
        tree=select(is_new, seedling, tree),
        job=job,
        has_moved=is_new | (workers.has_moved & workers.is_busy),
        has_new_job=is_new,
        last=jnp.where(is_new, jnp.inf, workers.last),
        momentum=jnp.where(is_new, 0, workers.momentum),
        at_root=jnp.where(is_new, is_root, workers.at_root),
    )
    return workers, is_waiting & ~is_taken[:num_jobs]


def _match(wants: jax.Array, offers: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Pairs the marked entries in order. Returns each one's offer or -1, and the offers taken."""

    def ranks(marks: jax.Array) -> jax.Array:
        places = jnp.arange(len(marks), dtype=jnp.int32)
        return fold("add", ((places[:, None] < places) & marks[:, None]).astype(jnp.int32))

    rank, count = ranks(offers), len(wants)
    is_taken = offers & (rank < fold("add", wants.astype(jnp.int32)))
    none, places = jnp.full(count + 1, -1, jnp.int32), jnp.arange(len(offers), dtype=jnp.int32)
    by_rank = fold_at("max", none, jnp.where(is_taken, rank, count), places)
    return jnp.where(wants, by_rank[ranks(wants)], -1), is_taken


def bound_nodes(
    plan: Plan, workers: Workers, values: jax.Array, guidance: jax.Array
) -> tuple[Workers, Estimate]:
    """Makes one pass at each worker's node, given the jobs' cells and their roots' guidance."""
    arena, job = workers.work.arena, workers.job
    arena = read_lanes(arena, values, jnp.where(workers.has_new_job, job, -1))
    arena = read_lanes(arena, guidance, jnp.where(workers.has_moved, job, -1), plan.guidance.start)
    masks = jnp.where(workers.tree.removed_at == NEVER, 0, -jnp.inf).astype(arena.dtype)
    work = workers.work._replace(arena=kernel.put(arena, plan.masks, masks))
    work, estimate = kernel.tighten(plan, work, workers.momentum, workers.has_new_job, num_passes=1)
    value = jnp.where(workers.is_busy, estimate.value, -jnp.inf)
    return workers._replace(work=work), estimate._replace(value=value)


def move(
    plan: Plan, workers: Workers, bound: jax.Array, best: jax.Array, enough: jax.Array
) -> tuple[Workers, jax.Array]:
    """After a pass, stays, branches or backtracks. Returns also a bound on what was closed."""
    tree, beliefs = workers.tree, materialise(lambda x: x[plan.beliefs], workers.work.arena)
    is_dead = (beliefs == -jnp.inf) & (tree.removed_at == NEVER)
    tree = tree._replace(
        removed_at=jnp.where(is_dead, tree.level, tree.removed_at),
        bound=jnp.fmin(tree.bound, bound),
    )
    is_found = best > -jnp.inf
    choice = trees.choose(plan, beliefs, jnp.where(is_found, bound - best, jnp.abs(bound)))
    is_leaf = (choice < 0) & (fold("max", is_dead.astype(jnp.int32)) == 0)
    is_done = (tree.bound <= enough) | is_leaf
    excess = jnp.where(is_found, bound - enough, jnp.abs(bound))
    is_stalled = ~(workers.last - bound > MIN_PROGRESS * excess) & (choice >= 0) & ~is_done
    tree = trees.branch(plan, tree, jnp.where(is_stalled, choice, -1))
    tree, closed = trees.backtrack(tree, is_done, enough)

    stays = ~is_done & ~is_stalled
    is_falling = stays & (bound < workers.last) & (workers.last < jnp.inf)
    workers = workers._replace(
        tree=tree,
        last=jnp.where(stays, bound, jnp.inf),
        momentum=MOMENTUM * is_falling.astype(bound.dtype),
        at_root=workers.at_root & stays,
        has_moved=is_done,
    )
    return workers, closed
