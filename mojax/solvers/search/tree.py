"""A depth-first stack of fixed shape in each lane. Traced.

To branch, a search picks an action and goes a level down with the agent's other actions removed.
When that is done, it comes back up and removes the action itself. Only split agents are branched
on: once they are fixed, mini-buckets are exact.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from mojax.loops import fold, row
from mojax.solvers.clusters.plan import Plan

NEVER = np.iinfo(np.int32).max


class Tree(NamedTuple):
    """The path to the current node, as marks on the actions of split agents: [row, lane]."""

    removed_at: jax.Array  # the level, or NEVER
    picked_at: jax.Array  # the level that picking it began, or 0
    pending: jax.Array  # for a picked action, a bound on the node without it; else -inf
    level: jax.Array  # [lane]
    bound: jax.Array  # [lane]: of the current node; -inf once none is left


def plant(is_removed: jax.Array, bound: jax.Array) -> Tree:
    """Returns trees that are one node each."""
    zeros = jnp.zeros(is_removed.shape, jnp.int32)
    removed_at = jnp.where(is_removed, zeros, NEVER)
    return Tree(removed_at, zeros, jnp.full(zeros.shape, -jnp.inf, bound.dtype), zeros[0], bound)


def choose(plan: Plan, beliefs: jax.Array, gap: jax.Array) -> jax.Array:
    """Returns [lane]: the row of the best action of the least decided agent, or -1 if none."""

    def visit(k: jax.Array, carry: Any) -> Any:
        first, second, top, least, choice = carry
        _, action, num_clusters = row(plan.splits, k)
        first, second = (jnp.where(action == 0, -jnp.inf, x) for x in (first, second))
        belief = row(beliefs, k)
        is_top = belief > first
        second = jnp.where(is_top, first, jnp.where(belief > second, belief, second))
        first, top = jnp.where(is_top, belief, first), jnp.where(is_top, k, top)
        doubt = (first - second + 0.3 * gap) / (num_clusters.astype(beliefs.dtype) - 1) ** 2
        is_last = (k + 1 == plan.num_splits) | (row(plan.splits, k + 1)[1] == 0)
        wins = is_last & (doubt < least)
        return first, second, top, jnp.where(wins, doubt, least), jnp.where(wins, top, choice)

    none, nothing = jnp.full(gap.shape, -1, jnp.int32), jnp.full_like(gap, -jnp.inf)
    carry = nothing, nothing, none, -nothing, none
    return lax.fori_loop(jnp.int32(0), plan.num_splits, visit, carry)[-1]


def branch(plan: Plan, tree: Tree, choice: jax.Array) -> Tree:
    """Picks the action in row `choice`, where that is not -1."""
    agents, level = plan.splits[:, 0], tree.level + (choice >= 0)
    is_picked = jnp.arange(len(agents), dtype=jnp.int32)[:, None] == choice
    is_rival = (agents[:, None] == jnp.where(choice >= 0, agents[choice], -2)) & ~is_picked
    return tree._replace(
        removed_at=jnp.where(is_rival, jnp.minimum(tree.removed_at, level), tree.removed_at),
        picked_at=jnp.where(is_picked, level, tree.picked_at),
        pending=jnp.where(is_picked, tree.bound, tree.pending),
        level=level,
    )


def backtrack(tree: Tree, is_done: jax.Array, enough: jax.Array) -> tuple[Tree, jax.Array]:
    """Where the node `is_done`, moves to the deepest alternative whose bound is above `enough`.

    Returns also the largest bound among the nodes that this leaves for good.
    """
    deepest = fold("max", jnp.where(tree.pending > enough, tree.picked_at, 0))
    start = jnp.where(is_done, deepest, NEVER)  # levels from here down are left
    is_left, is_next = tree.picked_at >= start, (tree.picked_at == start) & (start > 0)
    skipped = fold("max", jnp.where(is_left & ~is_next, tree.pending, -jnp.inf))
    is_restored = (tree.removed_at >= start) & (start > 0)
    bound = fold("max", jnp.where(is_next, tree.pending, -jnp.inf))
    moved = Tree(
        removed_at=jnp.where(is_next, start - 1, jnp.where(is_restored, NEVER, tree.removed_at)),
        picked_at=jnp.where(is_left, 0, tree.picked_at),
        pending=jnp.where(is_left, -jnp.inf, tree.pending),
        level=jnp.where(is_done, jnp.maximum(start - 1, 0), tree.level),
        bound=jnp.where(is_done, bound, tree.bound),
    )
    return moved, jnp.maximum(skipped, jnp.where(is_done, tree.bound, -jnp.inf))


def shallowest(tree: Tree, enough: jax.Array) -> jax.Array:
    """Returns [lane]: the first level with an alternative above `enough`, or NEVER."""
    return -fold("max", jnp.where(tree.pending > enough, -tree.picked_at, -NEVER))


def cut(tree: Tree, level: jax.Array) -> tuple[Tree, jax.Array, jax.Array]:
    """Takes out the alternative at `level`. Returns also its removed actions, and its bound."""
    is_cut = tree.picked_at == level
    bound = fold("max", jnp.where(is_cut, tree.pending, -jnp.inf))
    rest = tree._replace(pending=jnp.where(is_cut, -jnp.inf, tree.pending))
    return rest, (tree.removed_at < level) | is_cut, bound
