import jax
import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.sparse import lil_array

import mojax
from mojax import SolutionStatus
from tests.problems import ragged_problem, some_weights
from tests.solvers.test_properties import check_solutions

WEIGHT = np.array([0.2, 0.5, 0.3])


def relaxation(graph, weight):
    """Returns the optimum over the local polytope of a binary pairwise graph, by HiGHS."""
    (scopes,), (tables,) = graph.structure.scopes, graph.tables
    count, size = len(scopes), graph.num_agents
    matrix = lil_array((3 * count, 4 * count + size))
    for factor, (first, second) in enumerate(scopes):
        cells = 4 * factor + np.arange(4)
        matrix[3 * factor, cells] = 1
        matrix[3 * factor + 1, [*cells[[2, 3]], 4 * count + first]] = 1, 1, -1
        matrix[3 * factor + 2, [*cells[[1, 3]], 4 * count + second]] = 1, 1, -1
    costs = np.append(-(tables @ weight).ravel(), np.zeros(size))
    return -linprog(costs, A_eq=matrix, b_eq=np.tile([1, 0, 0], count), bounds=(0, 1)).fun


@pytest.mark.parametrize("seed", range(4))
def test_the_bound_reaches_the_linear_relaxation_on_binary_graphs(seed):
    graph = mojax.random_graph(seed, 150)
    with jax.enable_x64(True):
        upper = mojax.WeightedMiniBucket(min_progress=0.0).solve(graph, WEIGHT).upper

    assert 0 <= float(upper) / relaxation(graph, WEIGHT) - 1 + 1e-9 < 1e-5


@pytest.mark.parametrize("kind", ["chain", "tree"])
def test_a_tree_of_ties_is_solved_exactly(kind):
    # Every agent's own choice is a tie, and the agents are numbered at random.
    rng, size = np.random.default_rng(0), 500
    names = rng.permutation(size)
    parents = np.arange(size - 1) if kind == "chain" else rng.integers(np.arange(1, size))
    gains = rng.normal(size=size - 1)
    tables = (gains[:, None, None] * np.eye(2))[..., None]
    graph = mojax.from_factors([2] * size, [(np.column_stack([names[parents], names[1:]]), tables)])

    solution = mojax.WeightedMiniBucket(max_steps=1).solve(graph, [1.0])

    assert solution.status == SolutionStatus.OPTIMAL
    np.testing.assert_allclose(solution.payoff, np.maximum(gains, 0).sum(), rtol=1e-6)


def test_it_stops_as_soon_as_the_bounds_meet():
    tree = mojax.random_graph(0, 12, 11, num_objectives=1)

    ccs = mojax.coverage_set(tree, mojax.WeightedMiniBucket(min_progress=0.0))

    assert ccs.status == "converged"
    assert ccs.history.steps.sum() <= 3


def test_a_warm_start_gives_a_tighter_bound_for_the_same_work():
    graph, one_step = mojax.random_graph(1, 150), mojax.WeightedMiniBucket(max_steps=1)
    near = mojax.WeightedMiniBucket().solve(graph, WEIGHT + np.array([0.01, -0.01, 0]))

    assert (
        one_step.solve(graph, WEIGHT, near.warm_start).upper < one_step.solve(graph, WEIGHT).upper
    )


@pytest.mark.parametrize("size", [1, 1e3, 1e12, np.inf])
def test_bounds_hold_from_any_warm_start(x64, size):
    solver, weights = mojax.WeightedMiniBucket(max_steps=1), some_weights(3, 20)
    for seed in range(10):
        problem = ragged_problem(seed, 3, "negative", 0.1, scopes_seed=0)
        problem = problem._replace(actions=[*problem.actions, 3])  # an agent in no factor
        shape = len(weights), *solver.cold_start(solver.plan(problem.graph.structure)).shape
        junk = size * np.random.default_rng(seed).normal(size=shape)

        solutions = jax.vmap(solver.solve, (None, 0, 0))(problem.graph, weights, junk)

        check_solutions(problem, weights, solutions, exact=False)


def test_a_warm_start_of_another_graph_is_refused():
    solver = mojax.WeightedMiniBucket()
    other = solver.cold_start(solver.plan(mojax.random_graph(0, 50).structure))

    with pytest.raises(ValueError, match="same structure"):
        solver.solve(mojax.random_graph(0, 5), WEIGHT, other)


@pytest.mark.parametrize("option", [{"i_bound": 2}, {"max_steps": 0}, {"min_progress": -1}])
def test_bad_options_are_refused(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        mojax.WeightedMiniBucket(**option)
