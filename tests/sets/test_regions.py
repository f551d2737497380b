import itertools

import numpy as np
import pytest
from scipy.optimize import linprog

import mojax
from mojax.objectives import Objectives
from mojax.sets import subsets
from mojax.sets.constraints import constraint_rows
from tests.problems import (
    BOUNDED,
    EXACT,
    assert_same_vectors,
    ragged_problem,
    true_loss,
    undominated,
)


def on_a_sphere(seed, count, size):
    vectors = np.abs(np.random.default_rng(seed).normal(size=(count, size)))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def lead_within(rows, vector, others):
    """Returns the most by which `vector` beats all of `others` at one allowed weight."""
    size = len(vector)
    constraints = np.block(
        [[others - vector, np.ones((len(others), 1))], [-rows, np.zeros((len(rows), 1))]]
    )
    bounds = [(0, 1)] * size + [(None, None)]
    return -linprog(
        [0] * size + [-1], constraints, [0] * len(constraints), [[1] * size + [0]], [1], bounds
    ).fun


def best_within(rows, vectors):
    vectors = undominated(vectors)
    leads = [lead_within(rows, u, np.delete(vectors, k, 0)) for k, u in enumerate(vectors)]
    return vectors[np.array(leads) > 1e-9]


def some_rows(seed, size):
    """Constraints that a weight near the middle meets. Every fourth set holds an equality."""
    rng = np.random.default_rng(seed)
    if seed % 4 == 3:
        return np.array([[1, -2, 0, 0], [-1, 2, 0, 0]], float)[:, :size]
    rows = rng.normal(size=(1 + seed % 5, size))
    return rows - (rows @ rng.dirichlet(np.full(size, 9)) - 0.15)[:, None]


@pytest.mark.parametrize("seed", range(12))
def test_a_region_has_the_vectors_that_a_program_finds_best_in_it(seed):
    problem = ragged_problem(seed, 2 + seed % 3, scopes_seed=0)
    rows, graph = some_rows(seed, len(problem.signs)), problem.graph
    expected, whole = best_within(rows, problem.vectors()), mojax.coverage_set(graph, EXACT)

    for result in (
        mojax.coverage_set(graph, EXACT, where=rows),
        whole.restrict(rows),
        mojax.pareto_front(graph).restrict(rows),
    ):
        assert_same_vectors(result.payoffs * problem.signs, expected, 1e-9)
        assert (result.epsilon < 1e-9, result.relative_epsilon) == (True, 0)
        np.testing.assert_allclose(problem.payoff(result.actions), result.payoffs)


@pytest.mark.parametrize("seed", [1, 4, 7])
@pytest.mark.parametrize("options", [{"solver": BOUNDED}, {"solver": EXACT, "rtol": 0.2}])
def test_a_rough_run_on_a_region_solves_only_there_and_has_a_true_epsilon(seed, options):
    problem, rows = ragged_problem(seed, 3, scopes_seed=0), some_rows(seed, 3)

    ccs = mojax.coverage_set(problem.graph, where=rows, **options)

    kept = ccs.payoffs * problem.signs
    loss = max(lead_within(rows, vector, kept) for vector in undominated(problem.vectors()))
    assert loss - 1e-9 <= ccs.epsilon < np.inf
    assert (ccs.history.weight @ rows.T > -1e-12).all()


@pytest.mark.parametrize(("size", "seed"), [(2, 0), (3, 0), (3, 3), (3, 4), (4, 2), (5, 0), (6, 1)])
@pytest.mark.parametrize("is_restricted", [False, True])
def test_shares_and_expected_utility_agree_with_sampling(size, seed, is_restricted):
    vectors = on_a_sphere(seed, 14, size) * np.arange(1, size + 1)
    vectors = vectors.round() if size == 5 else vectors  # many planes through each corner
    result, rng = mojax.payoff_set(vectors), np.random.default_rng(0)
    weights = rng.dirichlet(np.ones(size), 200_000) / result.ranges
    if is_restricted:
        rows = some_rows(seed, size)
        result, weights = result.restrict(rows), weights[(weights @ rows.T >= 0).all(1)]
    if not len(weights):  # an equality: the region is a segment
        ends = (
            np.array([[2, 1, 0], [0, 0, 1]])
            / (np.array([[2, 1, 0], [0, 0, 1]]) @ result.scale)[:, None]
        )
        weights = rng.dirichlet([1, 1], 200_000) @ ends

    regions = result.regions()

    for drawn in weights, result.sample_weights(len(weights)):
        values, error = drawn @ result.payoffs.T, 2.5 / len(weights) ** 0.5
        shares = np.bincount(values.argmax(1), minlength=len(result)) / len(drawn)
        np.testing.assert_allclose(regions.shares, shares, atol=error)
        assert result.expected_utility() == pytest.approx(values.max(1).mean(), abs=error / 2)
    for payoff, corners in zip(result.payoffs, regions.weights, strict=True):
        np.testing.assert_allclose(corners @ payoff, result.value(corners))


@pytest.mark.parametrize("seed", range(6))
def test_the_best_k_agree_with_brute_force(seed):
    vectors, count = on_a_sphere(seed, 7, 2 + seed % 3), 1 + seed % 4
    whole = mojax.payoff_set(vectors * [5, 1, 2, 1][: vectors.shape[1]])
    scaled = whole.payoffs / whole.ranges

    small = whole.reduce(count)

    least = min(true_loss(scaled, scaled[list(s)]) for s in itertools.combinations(range(7), count))
    assert len(small) == count
    assert small.scaled_epsilon == pytest.approx(least) == small.max_utility_loss(whole)
    assert small.epsilon == pytest.approx(true_loss(whole.payoffs, small.payoffs))
    assert small.max_utility_loss(whole, scale=1) == pytest.approx(small.epsilon)


@pytest.mark.parametrize("seed", range(3))
def test_the_local_search_comes_close_to_the_best_k(monkeypatch, seed):
    whole = mojax.payoff_set(on_a_sphere(seed, 28, 3))
    best = whole.reduce(5)
    monkeypatch.setattr(subsets, "MAX_LISTED", 0)

    found = whole.reduce(5)

    assert best.scaled_epsilon <= found.scaled_epsilon <= 1.02 * best.scaled_epsilon
    assert found.epsilon == pytest.approx(true_loss(whole.payoffs, found.payoffs))


def test_reducing_a_rough_set_counts_both_losses():
    problem = ragged_problem(0, 3, scopes_seed=0)

    small = mojax.coverage_set(problem.graph, EXACT, max_solves=8).reduce(3)

    assert true_loss(problem.vectors(), small.payoffs * problem.signs) <= small.epsilon < np.inf


@pytest.mark.parametrize("size", [2, 3, 4])
def test_pairwise_choices_end_at_the_best_vector_in_few_questions(size):
    vectors = on_a_sphere(0, 200, size)
    for weight in np.random.default_rng(size).dirichlet(np.ones(size), 3):
        result, questions = mojax.payoff_set(vectors), 0
        while pair := result.next_pair():
            better, worse = sorted(pair, key=lambda k, r=result: -r.payoffs[k] @ weight)
            result, questions = result.prefer(better, worse), questions + 1

        assert result.solutions == [(vectors @ weight).argmax()]
        assert result.decision(0).loss < 1e-9
        assert questions <= 16


def test_answers_that_leave_only_a_sliver_still_end():
    result = mojax.payoff_set([[0.7, 0, 0.5], [0, 0.3, 0.7], [0.1, 0.6, 0.1], [0.8, 0.5, 0.3]])
    assert len(result.prefer(1, 2).prefer(1, 0).prefer(1, 0)) == 1

    result = mojax.payoff_set(
        np.array([[9, 4, 5, 0], [0, 4, 1, 4], [3, 9, 7, 2], [0, 7, 8, 1]]) / 10
    )
    assert result.prefer(0, 3).prefer(0, 2).prefer(0, 1).regions().shares.tolist() == [1]


def test_hypervolume_counts_the_dominated_unit_cells():
    vectors = np.random.default_rng(0).integers(-1, 7, (12, 3))
    cells = np.array(list(itertools.product(range(1, 7), repeat=3)))

    volume = mojax.payoff_set(vectors * [1, -1, 1], minimize=1).hypervolume([0, 0, 0])

    assert volume == (vectors >= cells[:, None]).all(-1).any(1).sum()


OBJECTIVES = Objectives(("safety", "cost", "cost 2", "=1+1"), (False,) * 4)


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("safety >= 2 * cost", [[1, -2, 0, 0]]),
        ("  2cost<=Safety ", [[1, -2, 0, 0]]),
        ("cost  2 / 4 > safety - cost*3", [[-1, 3, 0.25, 0]]),
        ("safety >= cost >= =1+1", [[1, -1, 0, 0], [0, 1, 0, -1]]),
        ("safety == cost", [[1, -1, 0, 0], [-1, 1, 0, 0]]),
        ("safety >= 0.25", [[0.75, -0.25, -0.25, -0.25]]),
        ([{"safety": 1, "cost": -2}, [0, 0, 1, -1]], [[1, -2, 0, 0], [0, 0, 1, -1]]),
    ],
)
def test_constraints_as_people_write_them(where, rows):
    assert constraint_rows(where, OBJECTIVES).tolist() == rows


@pytest.mark.parametrize(
    "text", ["safety", "safety >=", "speed >= cost", "safety * cost >= 1", "safety >= 2,5 cost"]
)
def test_a_bad_constraint_is_refused(text):
    with pytest.raises(ValueError, match="Cannot read the constraint"):
        constraint_rows(text, OBJECTIVES)


def test_constraints_that_no_weight_meets_are_refused_but_thirds_agree():
    result = mojax.payoff_set(np.eye(2), ["a", "b"])

    with pytest.raises(ValueError, match="No weight meets"):
        result.restrict(["a >= 2 b", "b >= 2 a"])
    assert result.restrict(["a >= b / 3", "3 a <= b"]).solutions == [1]
