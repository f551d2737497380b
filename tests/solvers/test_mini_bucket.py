import jax
import numpy as np
import pytest

import mojax
from mojax import SolutionStatus
from mojax.solvers.clusters import sizing
from mojax.solvers.elimination.orders import find_order
from mojax.solvers.layout import lay_out
from tests.problems import (
    EXACT,
    SEARCH,
    is_exact,
    ragged_problem,
    random_problem,
    relaxation,
    some_weights,
)
from tests.solvers.test_properties import check_solutions

WEIGHT = np.array([0.2, 0.5, 0.3])


@pytest.mark.parametrize("seed", range(4))
def test_the_bound_reaches_the_linear_relaxation_on_binary_graphs(seed):
    problem = random_problem(seed, 150)
    with jax.enable_x64(True):
        upper = mojax.WeightedMiniBucket(min_progress=0.0).solve(problem.graph, WEIGHT).upper

    assert 0 <= float(upper) / relaxation(problem, WEIGHT) - 1 + 1e-9 < 1e-5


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
@pytest.mark.parametrize(
    "solver",
    [
        mojax.WeightedMiniBucket(max_steps=1),
        *(
            pytest.param(solver, marks=pytest.mark.slow)
            for solver in (
                mojax.WeightedMiniBucket(2, max_steps=1),
                mojax.BranchAndBound(1),
                mojax.DualDecomposition(max_steps=1),
            )
        ),
    ],
    ids=["wmb", "wmb2", "search", "dual"],
)
def test_bounds_hold_from_any_warm_start(x64, size, solver):
    weights = some_weights(3, 20)
    for seed in range(10):
        problem = ragged_problem(seed, 3, "negative", 0.1, scopes_seed=0)
        problem = problem._replace(actions=[*problem.actions, 3])  # an agent in no factor
        shape = len(weights), *solver.cold_start(solver.plan(problem.graph.structure)).shape
        junk = size * np.random.default_rng(seed).normal(size=shape)

        solutions = jax.vmap(solver.solve, (None, 0, 0))(problem.graph, weights, junk)

        check_solutions(problem, weights, solutions, is_exact(solver))


def test_a_warm_start_of_another_graph_is_refused():
    solver = mojax.WeightedMiniBucket()
    other = solver.cold_start(solver.plan(mojax.random_graph(0, 50).structure))

    with pytest.raises(ValueError, match="same structure"):
        solver.solve(mojax.random_graph(0, 5), WEIGHT, other)


@pytest.mark.parametrize("option", [{"i_bound": 0}, {"max_steps": 0}, {"min_progress": -1}])
def test_bad_options_are_refused(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        mojax.WeightedMiniBucket(**option)


def test_one_step_is_exact_at_the_induced_width():
    graph = mojax.random_graph(0, 40)
    width = find_order(lay_out(graph.structure), 2**30).width

    solution = mojax.WeightedMiniBucket(width, max_steps=1).solve(graph, WEIGHT)

    assert width > 4
    assert solution.status == SolutionStatus.OPTIMAL
    np.testing.assert_array_equal(solution.action, EXACT.solve(graph, WEIGHT).action)


@pytest.mark.slow
def test_a_higher_i_bound_gets_below_the_linear_relaxation():
    problem = random_problem(1, 70, num_actions=3)
    optimum = SEARCH.solve(problem.graph, WEIGHT).lower

    narrow, wide = (mojax.WeightedMiniBucket(i).solve(problem.graph, WEIGHT).upper for i in (2, 5))

    assert optimum < wide < narrow < relaxation(problem, WEIGHT)


def test_no_cluster_is_wider_than_the_i_bound_allows():
    layout = lay_out(mojax.random_graph(0, 60, 300).structure)

    for i_bound in 2, 3, 6:
        buckets = sizing.fitted_buckets(layout, i_bound, 2**31)
        assert max(len(scope) for bucket in buckets for scope, _ in bucket.clusters) == i_bound + 1


def test_an_i_bound_that_does_not_fit_is_refused_before_allocating():
    with pytest.raises(mojax.TooWideError, match=r"i_bound=39 need at least .* GiB"):
        mojax.WeightedMiniBucket(39).solve(mojax.random_graph(0, 40, 780), WEIGHT)
