"""`Solver.solve`: one weight in, one `Solution` out. Traceable."""

import enum
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from mojax.arrays import accurate_sum, is_traced, namespace, sum_error
from mojax.compiling import native
from mojax.graphs.ceilings import Ceilings, reaches, rules_out
from mojax.graphs.graph import Graph, flat_cells, payoff_lookup
from mojax.graphs.lookup import Lookup, selected_cells
from mojax.objectives import check_weights
from mojax.parallel import lanewise
from mojax.solvers import contract
from mojax.solvers.contract import Problem, Report, Steppable, advance, start
from mojax.solvers.tables import centre, centre_lanes, in_one_lane, weigh


class SolutionStatus(enum.IntEnum):
    OPTIMAL = 0  # the bounds meet, up to rounding
    FEASIBLE = 1
    NONE_FOUND = 2  # `lower` is -inf
    INFEASIBLE = 3  # `upper` is -inf too: no joint action is allowed


class Solution(NamedTuple):
    """What a solver knows at one weight: `lower <= optimum <= upper`, rounding included."""

    action: jax.Array  # [agent]; in range but meaningless when `lower` is -inf
    payoff: jax.Array  # [objective], in the user's units
    lower: jax.Array  # the value of `action`, rounded down
    upper: jax.Array
    status: jax.Array  # a `SolutionStatus`
    warm_start: Any


class Solver(Steppable):
    """The base of all solvers. A solver is a frozen pytree."""

    def solve(self, graph: Graph, weight: ArrayLike, warm_start: Any = None) -> Solution:
        """Maximises `weight · payoff`, with minimised objectives negated.

        Works under `jit`, `scan` and `vmap`, in JAX's default float type. `payoff` and `lower`
        are differentiable in the tables and the weight, with the action held fixed.

        Args:
            graph: the problem.
            weight: [objective], non-negative. It is used as given, not normalised.
            warm_start: from this solver's solution of a graph with the same structure.
        """
        prices = check_weight(graph, weight)
        plan = self.plan(graph.structure)
        cold = self.cold_start(plan)
        if warm_start is not None and _shapes(warm_start) != _shapes(cold):
            raise ValueError(
                f"The warm start has shapes {_shapes(warm_start)}; expected {_shapes(cold)}. "
                "It must come from the same kind of solver, on a graph with the same structure."
            )
        tables = in_one_lane(jax.lax.stop_gradient(graph)) if is_traced(graph) else centre(graph)
        cells = flat_cells(graph)
        check_range(cells, prices)
        solution = _solve(
            self,
            plan,
            tables,
            prices,
            cold if warm_start is None else warm_start,
            cells,
            payoff_lookup(graph.structure),
            graph.objectives.signs,
            graph.ceilings,
        )
        return solution._replace(action=solution.action[: graph.num_agents])


def check_weight(graph: Graph, weight: ArrayLike) -> Any:
    prices = namespace(weight).asarray(weight, float)
    if prices.shape != (graph.num_objectives,):
        raise ValueError(
            f"Expected one weight of shape ({graph.num_objectives},); got {prices.shape}. "
            "For a batch, use jax.vmap."
        )
    return prices if is_traced(prices) else check_weights(prices, graph.num_objectives)


def _shapes(tree: Any) -> list[tuple[int, ...]]:
    return [np.shape(leaf) for leaf in jax.tree.leaves(tree)]


def check_range(cells: Any, weight: Any) -> None:
    """An overflow to -inf would pass for a forbidden cell."""
    if not is_traced(cells):
        totals = 2 * np.abs(cells, where=np.isfinite(cells), out=np.zeros_like(cells)).sum(0)
        largest = totals.max() if is_traced(weight) else max(totals.max(), totals @ weight)
        dtype = jnp.result_type(float)
        if largest > float(jnp.finfo(dtype).max):
            raise ValueError(
                f"Sums of these payoffs reach {largest:.3g}, which overflows {dtype}. Rescale "
                "them, forbid cells with an infinity, or solve under jax.enable_x64()."
            )


def _run(shared: tuple[Steppable, Any], problem: Problem) -> Report:
    def run(solver: Steppable, plan: Any, problem: Problem) -> Report:
        run = start(solver, plan, problem, problem.weight.dtype)
        return contract.report(solver, plan, advance(solver, plan, run, np.iinfo(np.int32).max))

    # Traced tables are centred here, where a batch of them has its lanes last and fits the cache.
    if isinstance(problem.tables, Graph):
        problem = problem._replace(tables=centre_lanes(problem.tables))
    return native(run, *shared, problem) if shared[0].is_native else run(*shared, problem)


@functools.partial(jax.jit, static_argnums=8)
def _solve(
    solver: Steppable,
    plan: Any,
    tables: Any,
    weight: jax.Array,
    warm_start: Any,
    cells: jax.Array,
    lookup: Lookup,
    signs: jax.Array,
    ceilings: Ceilings,
) -> Solution:
    dtype = jnp.result_type(float)
    prices, warm_start = jax.tree.map(lambda x: x.astype(dtype)[..., None], (weight, warm_start))
    problem = Problem(tables, prices, warm_start, jnp.full(1, -jnp.inf, dtype), jnp.zeros(1, dtype))
    kernel = lanewise(_run, solver.capacity(plan).lanes)
    report = kernel((solver, plan), jax.lax.stop_gradient(problem))

    entries = cells[selected_cells(lookup, report.action)]
    total = accurate_sum(entries)
    found = report.lower[0] > -jnp.inf
    if ceilings:
        total = jnp.where(reaches(ceilings, total), jnp.inf, total)
        found &= (total < jnp.inf).all()
        is_hopeless = rules_out(ceilings, jax.lax.stop_gradient(weight), report.upper)
        report = report._replace(upper=jnp.where(is_hopeless, -jnp.inf, report.upper))
    payoff = jnp.where(found, total[0], jax.lax.stop_gradient(total[0]))
    # Zeros stand in for infinities, since 0 * inf would put NaN in the value and its gradient.
    signed = jnp.where(found, payoff * signs, 0)
    sizes = jnp.where(found, jnp.abs(entries).sum(0), 0)
    error = sum_error(len(entries), dtype) + (len(weight) + 2) * jnp.finfo(dtype).eps
    underflow = len(entries) * jnp.finfo(dtype).tiny
    allowance = weigh(error * sizes.T + underflow, weight[:, None])[0] + len(weight) * underflow
    allowance = jax.lax.stop_gradient(allowance)
    lower = jnp.where(found, weigh(signed[:, None], weight[:, None])[0] - allowance, -jnp.inf)

    report = jax.tree.map(lambda leaf: leaf[..., 0], report)
    status = jnp.where(
        found,
        jnp.where(
            report.upper <= report.lower + 2 * report.rounding,
            SolutionStatus.OPTIMAL,
            SolutionStatus.FEASIBLE,
        ),
        jnp.where(report.upper == -jnp.inf, SolutionStatus.INFEASIBLE, SolutionStatus.NONE_FOUND),
    )
    return Solution(
        report.action, payoff, lower, report.upper, status.astype(jnp.int32), report.warm_start
    )


def check_solver(solver: Any) -> None:
    if solver is not None and not isinstance(solver, Solver):
        raise TypeError(f"Expected a solver, such as `VariableElimination()`; got {solver!r}.")
