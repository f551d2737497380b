import numpy as np
import pytest
from scipy.optimize import linprog

import mojax
from mojax.coverage.interpolate import best_mixture
from tests.problems import assert_minimal, assert_same_vectors, run_oracle, some_weights, true_loss

PAPER = np.array([(0, 3), (3, 0), (2, 2.5)])


def sphere(seed, size, count):
    points = np.abs(np.random.default_rng(seed).normal(size=(count, size)))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def answer(ols, vectors, weights):
    ols.tell(weights, vectors[(weights @ vectors.T).argmax(1)])


@pytest.mark.parametrize("size", range(1, 8))
@pytest.mark.parametrize("max_weights", [None, 5])
def test_an_exact_oracle_gives_the_set_with_its_solutions(size, max_weights):
    vectors = np.random.default_rng(size).normal(size=(30, size))

    result = run_oracle(vectors, max_weights)

    assert (result.status, result.relative_epsilon) == ("converged", 0)
    assert true_loss(vectors, result.payoffs) <= result.epsilon < 1e-11
    assert_minimal(result.payoffs)
    np.testing.assert_array_equal(vectors[result.solutions], result.payoffs)


def test_thousands_of_vectors_are_all_found():
    vectors = sphere(0, 3, 3000)

    assert sorted(run_oracle(vectors).solutions) == list(range(3000))


@pytest.mark.parametrize("size", [2, 3, 4])
@pytest.mark.parametrize("error", [0.0, 0.1])
def test_epsilon_is_true_after_every_tell(size, error):
    rng, vectors = np.random.default_rng(size), sphere(size, size, 12) - 0.5
    ols = mojax.LinearSupport(size, "bounded")
    while len(weights := ols.ask(2)):
        # Other weights than those asked for, too, and not summing to 1.
        weights = np.vstack([weights, 5 * rng.random(size)])
        values = weights @ vectors.T
        chosen = (values + error * rng.random(values.shape)).argmax(1)
        ols.tell(weights, vectors[chosen], upper=values.max(1) + error * rng.random(len(weights)))
        result = ols.result()
        assert true_loss(vectors, result.payoffs) <= result.epsilon
    assert result.status == ("solver_limit" if error else "converged")
    assert result.epsilon <= 2 * error + 1e-12


def test_epsilon_covers_corners_that_were_never_solved():
    ols = mojax.LinearSupport(2, "exact")
    answer(ols, PAPER, ols.ask())

    result = ols.result()

    assert result.epsilon == pytest.approx(1.5)
    assert (result.status, result.num_solves) == ("interrupted", 2)


def test_epsilon_is_infinite_until_every_extreme_is_solved():
    ols = mojax.LinearSupport(2, "exact")
    assert (len(ols.result()), ols.result().epsilon) == (0, np.inf)

    answer(ols, PAPER, np.array([[1.0, 0.0], [0.5, 0.5]]))

    assert (len(ols.result()), ols.result().epsilon, ols.result().relative_epsilon) == (
        2,
        np.inf,
        np.inf,
    )


def test_a_loose_bound_stays_in_epsilon():
    ols = mojax.LinearSupport(2, "bounded")
    ols.tell(np.eye(2), [(3, 0), (0, 3)], upper=[3, 3])
    ols.tell([0.5, 0.5], (3, 0), upper=2.25)

    result = ols.result()

    assert 0.75 <= result.epsilon < 0.75 + 1e-12
    assert result.status == "solver_limit"
    assert not len(ols.ask())


def test_a_vector_that_loses_at_its_own_weight_is_kept():
    ols = mojax.LinearSupport(2, "bounded")
    ols.tell([(1, 0), (0, 1), (0.5, 0.5)], [(4, 0), (0, 4), (3, 3)], upper=[4, 4, 3])

    ols.tell([0.75, 0.25], (1.5, 3.8), upper=3.5, solutions="late")

    assert len(ols.result()) == 4
    assert ols.result().best_solution([0.25, 0.75]) == "late"


@pytest.mark.parametrize("oracle", ["exact", "bounded"])
@pytest.mark.parametrize(
    ("payoff", "upper", "message"),
    [
        ((np.nan, 1), 3, "NaN"),
        ((2, 2.5), np.nan, "NaN"),
        ((4, 1), 2.5, "contradicts"),  # beats the optimum that it gave at (1, 0)
        ((1, 1), 1, "contradicts"),  # worse than what it gave before
        ((3 + 1e-9, 1), 2 + 5e-10, "contradicts"),
    ],
)
def test_a_faulty_answer_is_an_error_that_changes_nothing(oracle, payoff, upper, message):
    ols = mojax.LinearSupport(2, oracle)
    ols.tell(ols.ask(), [(3, 0), (0, 3)], upper=[3, 3])
    weights, before = ols.ask(), repr(ols.result())
    if oracle == "exact" and not np.isnan(upper):
        upper = None

    with pytest.raises(ValueError, match=message):
        ols.tell(weights, [payoff], upper=upper)

    assert repr(ols.result()) == before
    ols.tell(weights, [(2, 2.5)], upper=[2.25])
    assert len(ols.result()) == 3


def test_an_oracle_in_float32_is_not_called_a_liar():
    vectors = sphere(0, 3, 200).astype(np.float32)
    ols = mojax.LinearSupport(3, "exact")
    while len(weights := ols.ask()):
        answer(ols, vectors, weights.astype(np.float32))

    result = ols.result()

    assert result.status == "converged"
    assert true_loss(vectors.astype(float), result.payoffs) <= result.epsilon < 1e-4


@pytest.mark.parametrize(
    "vectors",
    [
        np.array([(0, 1), (1, 0), (0.6, 0.6)]) + 1e6,
        np.float32([(0, 1), (1, 0), (0.6, 0.6), (2, -1e6)]),
    ],
    ids=["shifted", "outlier"],
)
def test_the_allowance_for_float32_hides_no_vector(vectors):
    ols = mojax.LinearSupport(2, "exact")
    while len(weights := ols.ask().astype(np.float32)):
        ols.tell(weights, vectors[(weights.astype(float) @ vectors.T).argmax(1)])

    assert_same_vectors(ols.result().payoffs, vectors)


def test_solutions_survive_the_caller_reusing_an_array():
    ols, buffer = mojax.LinearSupport(2, "exact"), np.zeros((1, 2))
    while len(weights := ols.ask(1)):
        buffer[0] = PAPER[(weights @ PAPER.T).argmax()]
        ols.tell(weights, buffer, solutions=buffer)

    np.testing.assert_array_equal(ols.result().solutions, ols.result().payoffs)


@pytest.mark.parametrize("size", [2, 3])
def test_a_noisy_heuristic_ends_with_no_certificate(size):
    rng, vectors = np.random.default_rng(0), sphere(0, size, 20)
    ols = mojax.LinearSupport(size, "heuristic")
    for _ in range(200):
        if not len(weights := ols.ask()):
            break
        ols.tell(
            weights, vectors[(weights @ vectors.T).argmax(1)] * rng.uniform(0.9, 1.1, weights.shape)
        )

    result = ols.result()

    assert (result.status, result.epsilon, result.relative_epsilon) == (
        "solver_limit",
        np.inf,
        np.inf,
    )
    assert result.estimated_epsilon < 1e-9
    assert "estimate" in repr(result)


@pytest.mark.parametrize(
    "vectors",
    [np.array([(1, -11), (-10, -10), (0.99, -10.1)]), sphere(0, 3, 300) - 0.6],
    ids=["2", "3"],
)
def test_relative_epsilon_holds_where_the_value_crosses_zero(vectors):
    result = run_oracle(vectors, rtol=0.1)

    weights = some_weights(vectors.shape[1], 20_000)
    loss = (weights @ vectors.T).max(1) - result.value(weights)
    sizes = (weights * np.abs(result.payoffs[result.best_index(weights)])).sum(1)
    assert result.relative_epsilon <= 0.1
    assert (loss <= result.relative_epsilon * sizes + 1e-12).all()


def test_atol_may_differ_by_objective_and_saves_solves():
    vectors, atol = sphere(0, 3, 500) * [1e6, 1, 1e-3], np.array([1e4, 1e-2, 1e-5])

    result = run_oracle(vectors, atol=atol)

    weights = result.weight_for(some_weights(3, 5000))
    assert ((weights @ vectors.T).max(1) - result.value(weights) <= weights @ atol).all()
    assert result.status == "converged"
    assert result.num_solves < run_oracle(vectors).num_solves / 3


def test_weights_are_handed_out_once_until_told_or_cancelled():
    ols = mojax.LinearSupport(3, "exact")
    first, rest = ols.ask(1), ols.ask()
    assert_same_vectors(np.vstack([first, rest]), np.eye(3))
    assert not len(ols.ask())

    ols.cancel(first)
    np.testing.assert_array_equal(ols.ask(), first)
    ols.cancel()
    assert len(ols.ask()) == 3


def test_slow_workers_may_answer_in_any_order():
    rng, vectors = np.random.default_rng(0), sphere(0, 3, 60)
    ols, waiting, asked = mojax.LinearSupport(3, "exact"), [], []
    while waiting := waiting + (new := list(ols.ask(3))):
        asked += new
        answer(ols, vectors, waiting.pop(rng.integers(len(waiting)))[None])

    assert (len(ols.result()), ols.result().status) == (60, "converged")
    assert len(np.unique(np.round(asked, 9), axis=0)) == len(asked)


def test_the_most_promising_corner_comes_first():
    ols = mojax.LinearSupport(2, "exact")
    ols.tell([(1, 0), (0, 1), (0.5, 0.5)], [(10, 0), (0, 10), (9.9, 5)])

    assert ols.ask(1)[0] == pytest.approx([5 / 14.9, 9.9 / 14.9])


@pytest.mark.parametrize("size", [2, 3, 5])
def test_interpolated_bounds_solve_the_papers_linear_program(size):
    points, queries = some_weights(size, 60), some_weights(size, 30, seed=1)
    costs = np.linalg.norm(points, axis=1) + np.random.default_rng(0).random(len(points)) / 20

    rows, shares = best_mixture(queries, points, costs)

    np.testing.assert_allclose(np.einsum("qi,qij->qj", shares, points[rows]), queries, atol=1e-12)
    expected = [-linprog(-query, points, costs, bounds=(None, None)).fun for query in queries]
    np.testing.assert_allclose((shares * costs[rows]).sum(1), expected, atol=1e-7)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: mojax.LinearSupport(2, "perfect"), "`oracle` must be"),
        (lambda _: mojax.LinearSupport(0, "exact"), "positive integer"),
        (lambda _: mojax.LinearSupport(10**9, "exact"), "up to 16"),
        (lambda _: mojax.LinearSupport(2, "exact", atol=[1, 2, 3]), "`atol`"),
        (lambda _: mojax.LinearSupport(2, "exact", rtol=-1), "`rtol`"),
        (lambda ols: ols.ask(0), "`max_weights`"),
        (lambda ols: ols.tell([1, 0], [1, 1]), "must give `upper`"),
        (lambda ols: ols.tell([1, 0], [1, 1, 1], 1), "payoffs of shape"),
        (lambda ols: ols.tell([0, 0], [1, 1], 1), "all zero"),
        (lambda ols: ols.tell([-1, 2], [1, 1], 1), "non-negative"),
        (lambda ols: ols.tell(np.eye(2), np.eye(2), [1, 1, 1]), "`upper` of shape"),
        (lambda ols: ols.tell(np.eye(2), np.eye(2), [1, 1], ["a"]), "1 solutions"),
        (lambda ols: ols.tell(np.eye(2), np.eye(2), [1, 1], {"a": 1, "b": 2}), "got a dict"),
        (lambda ols: ols.result().value([1, 1]), "empty"),
    ],
)
def test_misuse_gets_a_clear_error(call, message):
    with pytest.raises(ValueError, match=message):
        call(mojax.LinearSupport(2, "bounded"))
