"""The best value and the soft value of a graph at one weight, and a loss on either. Traced."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from mojax.arrays import is_traced, namespace
from mojax.checks import check_counts
from mojax.graphs.graph import Graph, flat_cells, payoff
from mojax.solvers import options
from mojax.solvers.choose import choose_solver
from mojax.solvers.soft.kernel import log_partition
from mojax.solvers.soft.plan import Plan, plan_soft
from mojax.solvers.solver import Solver, check_range, check_solver, check_weight
from mojax.solvers.tables import Tables, centre, scalarise

NUM_SOLVES = 4096  # that the default solver is chosen for, since a traced one runs many times


def best_value(graph: Graph, weight: ArrayLike, solver: Solver | None = None) -> jax.Array:
    """Returns the value of the best joint action that `solver` finds, by default an exact one.

    The gradient holds that action fixed, so it is a subgradient of the optimal value whenever the
    action is optimal (Danskin's theorem). If none is found, the value is -inf and the gradient 0.
    """
    check_solver(solver)
    solver = choose_solver(graph.structure, NUM_SOLVES) if solver is None else solver
    solution = solver.solve(graph, weight)
    value = _value_of(graph, solution.payoff, weight, solution.lower > -jnp.inf)
    return _unless_nan(value, graph.tables, weight)


def _unless_nan(value: jax.Array, *inputs: Any) -> jax.Array:
    """Kernels take NaN for a forbidden cell, which would hide a network that has diverged."""
    has_nan = [jnp.isnan(leaf).any() for leaf in jax.tree.leaves(inputs) if is_traced(leaf)]
    return jnp.where(jnp.array(has_nan, bool).any(), jnp.nan, value)


def _value_of(graph: Graph, payoffs: Any, weight: Any, is_allowed: Any) -> jax.Array:
    # Zeros stand in for infinities, since 0 * inf would put NaN in the value and its gradient.
    signed = jnp.where(is_allowed, payoffs * graph.objectives.signs, 0)
    return jnp.where(is_allowed, (signed * jnp.asarray(weight)).sum(), -jnp.inf)


def soft_value(
    graph: Graph,
    weight: ArrayLike,
    temperature: ArrayLike = 1.0,
    i_bound: int | None = None,
    *,
    max_memory: float = 2**31,
) -> jax.Array:
    """Returns `T * log(sum(exp(value / T)))` over the feasible joint actions, or -inf if none.

    Its gradient in a table is the weight times that factor's marginals, under the distribution
    `exp(value / T)`. Forbidden cells get 0.

    Args:
        graph: the problem.
        weight: [objective], non-negative.
        temperature: T, positive. The soft value falls to the best value as T does.
        i_bound: gives Hölder's upper bound, for a graph of any width. It is convex too, and its
            gradient gives approximate marginals. With None, the value is exact.
        max_memory: bytes. `TooWideError` is raised before allocating more for one weight.
    """
    prices = check_weight(graph, weight)
    heat = namespace(temperature).asarray(temperature, float)
    if heat.ndim or not (is_traced(heat) or 0 < heat < np.inf):
        raise ValueError(
            f"`temperature` must be one positive number; got {temperature!r}. "
            "`best_value` is the limit at 0."
        )
    if graph.ceilings:
        raise ValueError(
            "A soft value cannot keep to the limit `top` on a total cost. To sum over the actions "
            "that break it too, pass `graph.without_ceilings()`."
        )
    check_counts(optional=True, i_bound=i_bound)
    options.check_memory(max_memory)
    if not is_traced(graph.tables):
        check_range(flat_cells(graph), prices if is_traced(heat) else prices / heat)
    plan = plan_soft(graph.structure, i_bound, max_memory)
    return _unless_nan(_soft_value(plan, centre(graph), prices, heat), graph.tables, prices, heat)


@jax.jit
def _soft_value(plan: Plan, tables: Tables, weight: jax.Array, temperature: jax.Array) -> jax.Array:
    values, scale = scalarise(tables, weight[:, None], jnp.result_type(float))
    is_allowed = values > -jnp.inf
    values = jnp.where(is_allowed, jnp.where(is_allowed, values, 0) / temperature, -jnp.inf)
    total = log_partition(plan, values[:, 0])
    is_feasible = total != -jnp.inf
    finite = scale.offset[0] + temperature * jnp.where(is_feasible, total, 0)
    return jnp.where(is_feasible, finite, -jnp.inf)


def fenchel_young_loss(
    graph: Graph,
    weight: ArrayLike,
    action: ArrayLike,
    solver: Solver | None = None,
    *,
    temperature: ArrayLike | None = None,
    i_bound: int | None = None,
) -> jax.Array:
    """Returns by how much the soft value, or with a `solver` the best value, is above `action`'s.

    The loss is never negative, and is convex in the tables and in the weight. With the exact soft
    value it is `temperature`, by default 1, times the negative log-likelihood of `action` [agent].
    With a solver it is the structured perceptron's. A forbidden or masked action has an infinite
    loss and no gradient.
    """
    chosen = namespace(action).asarray(action)
    if chosen.ndim != 1:
        raise ValueError(f"Expected one joint action; got shape {chosen.shape}. Use jax.vmap.")
    payoffs = payoff(graph, chosen)
    is_allowed = (payoffs * graph.objectives.signs != -np.inf).all()
    is_allowed &= ((chosen >= 0) & (chosen < graph.num_actions)).all()
    if graph.mask is not None:
        is_allowed &= jnp.asarray(graph.mask)[np.arange(graph.num_agents), chosen.astype(int)].all()
    if solver is None:
        value = soft_value(graph, weight, 1.0 if temperature is None else temperature, i_bound)
    elif i_bound is None and temperature is None:
        value = best_value(graph, weight, solver)
    else:
        raise ValueError(
            "`temperature` and `i_bound` are for the soft value. A solver has its own options."
        )
    excess = value - _value_of(graph, payoffs, weight, is_allowed)
    # An approximate solver may do worse than `action`, which is then the best known.
    return jnp.where(is_allowed, jnp.where(excess < 0, 0, excess), jnp.inf)
