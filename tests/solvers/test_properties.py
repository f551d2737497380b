"""What every solver guarantees, against brute force."""

import itertools

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import mojax
from mojax import SolutionStatus
from tests.problems import (
    DIFFER,
    TRIANGLE,
    Problem,
    is_exact,
    ragged_problem,
    solvers,
    some_weights,
)

pytestmark = solvers("ve", "wmb")


def check_solutions(problem, weights, solutions, exact):
    vectors = problem.vectors()
    action, payoff, lower, upper, status = map(np.asarray, solutions[:5])
    found, optimal = lower > -np.inf, status == SolutionStatus.OPTIMAL
    assert (upper < np.inf).all()
    assert ((action >= 0) & (action < problem.actions)).all()
    np.testing.assert_array_equal(found, status <= SolutionStatus.FEASIBLE)
    np.testing.assert_array_equal(upper == -np.inf, status == SolutionStatus.INFEASIBLE)
    if exact:
        assert (
            status == (SolutionStatus.OPTIMAL if len(vectors) else SolutionStatus.INFEASIBLE)
        ).all()
    if not len(vectors):
        assert not found.any()
        return

    optimum = (weights @ vectors.T).max(1)
    assert (lower <= optimum).all()
    assert (optimum <= upper).all()
    true_payoff = problem.payoff(action[found])
    # Rounding is relative to the entries, which may cancel in a value. Penalties do not count.
    entries = sum(np.abs(table[np.abs(table) < 1e8]).max(initial=0) for _, table in problem.factors)
    eps = 300 * np.finfo(lower.dtype).eps
    close = {"rtol": eps, "atol": eps * entries * weights.sum(1).max()}
    np.testing.assert_allclose(payoff[found], true_payoff, **close)
    np.testing.assert_allclose(
        lower[found], (true_payoff * problem.signs * weights[found]).sum(1), **close
    )
    np.testing.assert_allclose(lower[optimal], optimum[optimal], **close)
    np.testing.assert_allclose(upper[optimal], optimum[optimal], **close)


def check_family(solver, num_objectives, scopes_seed, num_seeds):
    solve = jax.jit(jax.vmap(solver.solve, (None, 0)))
    weights = 3 * some_weights(num_objectives, 20)
    families = itertools.product(["real", "negative", "ties", "penalties"], [0, 0.1, 0.35])
    for seed, (kind, forbidden) in enumerate(list(families) * num_seeds):
        problem = ragged_problem(seed, num_objectives, kind, forbidden, scopes_seed)
        problem = Problem(
            problem.actions,
            [(s, t * problem.signs) for s, t in problem.factors],
            np.ones(num_objectives),
        )
        exact = is_exact(solver)
        check_solutions(problem, weights, solve(problem.graph, weights), exact)


@pytest.mark.parametrize("num_objectives", [1, 3, 5])
def test_bounds_enclose_the_optimum(solver, x64, num_objectives):
    check_family(solver, num_objectives, scopes_seed=num_objectives, num_seeds=5)


def test_minimised_objectives_are_negated_and_reported_as_given(solver):
    weight = np.array([0.2, 0.0, 1.5])
    for seed in range(12):
        problem = ragged_problem(seed, 3, forbidden=0.1, scopes_seed=0)
        solution = jax.tree.map(lambda x: x[None], solver.solve(problem.graph, weight))
        check_solutions(problem, weight[None], solution, exact=False)


@pytest.mark.parametrize("counts", [[2, 9, 20], [130, 2, 3]])
def test_many_actions(solver, counts):
    rng = np.random.default_rng(0)
    factors = [((a, b), rng.uniform(-9, -1, (counts[a], counts[b], 2))) for a, b in TRIANGLE]
    problem, weights = Problem(counts, factors, np.ones(2)), some_weights(2, 70)

    solutions = jax.vmap(solver.solve, (None, 0))(problem.graph, weights)

    check_solutions(problem, weights, solutions, is_exact(solver))


def test_a_tie_is_decoded_jointly(solver):
    graph = mojax.from_factors([2, 2], [((0, 1), [[[0.0], [1.0]], [[1.0], [0.0]]])])

    solution = solver.solve(graph, [1.0])

    assert solution.payoff == 1
    assert solution.status == SolutionStatus.OPTIMAL


def test_a_forbidden_cell_stays_forbidden_at_weight_zero(solver):
    graph = mojax.from_factors([2], [((0,), [[-np.inf, 1.0], [0.0, 0.0]])])

    solution = solver.solve(graph, [0.0, 1.0])

    assert solution.action.tolist() == [1]
    chex.assert_tree_all_finite(solution)


@pytest.mark.parametrize("penalty", [-np.inf, -1e9, -1e30])
def test_payoffs_still_decide_beside_forbidden_cells(solver, penalty):
    table = np.array([[penalty, 1.0], [2.0, penalty]])[..., None]
    graph = mojax.from_factors([2, 2], [((0, 1), table)])

    solution = solver.solve(graph, [1.0])

    assert solution.action.tolist() == [1, 0]
    assert 2 <= solution.upper < 2.001


def test_an_infeasible_graph_never_gets_a_value(solver):
    graph = mojax.from_factors([2] * 3, [(scope, DIFFER) for scope in TRIANGLE])

    solution = solver.solve(graph, [1.0])

    proves = is_exact(solver) or getattr(solver, "i_bound", 1) > 1
    assert solution.status == (SolutionStatus.INFEASIBLE if proves else SolutionStatus.NONE_FOUND)
    assert solution.lower == -np.inf
    assert jax.grad(lambda weight: solver.solve(graph, weight).lower)(jnp.ones(1)) == 0


@pytest.mark.parametrize(
    ("actions", "factors", "best"),
    [
        ([3], [], 0),
        ([1, 1], [((0, 1), [[[2.0]]])], 2),
        ([2, 2], [((), [5.0])], 5),
        ([2, 2], [((), [-np.inf])], -np.inf),
        ([2, 5, 3], [((2, 0), np.arange(6.0).reshape(3, 2, 1))], 5),
        ([2, 2], [((0, 1), [[[0.0], [3]], [[0], [0]]]), ((1, 0), [[[0.0], [2]], [[-2], [0]]])], 2),
    ],
    ids=[
        "no factor",
        "one action",
        "constant",
        "forbidden constant",
        "scope (2, 0)",
        "one scope twice",
    ],
)
def test_odd_graphs_are_ordinary(solver, actions, factors, best):
    solution = solver.solve(mojax.from_factors(actions, factors, objectives=["x"]), [1.0])

    np.testing.assert_allclose([solution.lower, solution.upper], best, atol=1e-4)


def test_masked_actions_are_never_chosen(solver):
    problem = ragged_problem(0, 3, scopes_seed=0)
    rng, weight = np.random.default_rng(0), np.ones(3)
    solve = jax.jit(lambda mask: solver.solve(problem.graph.with_mask(mask), weight))
    for _ in range(20):
        mask = rng.random((7, 4)) < 0.85
        barred = [
            ((agent,), np.where(mask[agent, :count, None], 0, -np.inf * problem.signs))
            for agent, count in enumerate(problem.actions)
        ]
        solution = jax.tree.map(lambda x: x[None], solve(mask))
        check_solutions(
            problem._replace(factors=problem.factors + barred), weight[None], solution, False
        )


def test_nested_vmaps_give_the_answers_of_a_loop(solver):
    rng = np.random.default_rng(0)
    tables, weights = rng.normal(size=(9, 3, 2, 2, 2)), rng.random((10, 2))

    def solve(table, weight):
        return solver.solve(mojax.from_factors([2] * 3, [(TRIANGLE, table)]), weight)[:5]

    batched = jax.jit(jax.vmap(jax.vmap(solve, (None, 0)), (0, None)))(tables, weights)

    for i, j in [(0, 0), (3, 7), (8, 9)]:
        one = jax.tree.map(lambda leaf, at=(i, j): leaf[at], batched)
        chex.assert_trees_all_close(one, solve(tables[i], weights[j]), atol=1e-4)


@pytest.mark.slow
def test_solve_works_in_a_batched_cond_and_on_an_empty_batch(solver):
    graph, weights = mojax.random_graph(0, 6), some_weights(3, 4)

    def maybe(weight):
        return jax.lax.cond(weight[0] > 0.5, lambda: solver.solve(graph, weight).upper, lambda: 0.0)

    np.testing.assert_allclose(jax.vmap(maybe)(weights), list(map(maybe, weights)), rtol=1e-5)
    assert jax.vmap(solver.solve, (None, 0))(graph, weights[:0]).action.shape == (0, 6)


def test_bounds_hold_when_payoffs_underflow(solver):
    solution = solver.solve(mojax.from_factors([2], [((0,), [[-2e-50], [-1e-50]])]), [1.0])

    assert float(solution.lower) <= -1e-50 <= float(solution.upper)


def test_the_gradient_of_lower_holds_the_action_fixed(solver):
    problem = ragged_problem(1, 3, scopes_seed=0)

    gradient, solution = jax.grad(
        lambda weight: ((found := solver.solve(problem.graph, weight)).lower, found), has_aux=True
    )(jnp.ones(3))

    np.testing.assert_allclose(gradient, problem.payoff(solution.action) * problem.signs, atol=1e-5)


@pytest.mark.parametrize(
    ("weight", "message"),
    [
        ([1.0], "one weight of shape"),
        ([1, -1, 0], "non-negative"),
        ([np.nan, 0, 1], "finite"),
        ([1e38] * 3, "overflows"),
    ],
)
def test_a_bad_weight_is_refused(solver, weight, message):
    with pytest.raises(ValueError, match=message):
        solver.solve(mojax.random_graph(0, 5), weight)
