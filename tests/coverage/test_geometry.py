"""Lists of vectors, each as a one-agent graph and as an oracle, in every order."""

import itertools

import numpy as np
import pytest
from scipy.spatial import QhullError

import mojax
from mojax.sets import frame, hull
from mojax.sets.corners import find_corners, update_corners
from tests.problems import (
    BOUNDED,
    EXACT,
    Problem,
    assert_minimal,
    assert_same_vectors,
    one_agent,
    run_oracle,
    some_weights,
    true_loss,
)

THREE = np.array([(0, 1), (1, 0), (0.6, 0.6)])


def told_at_once(vectors, **options):
    """Every vector is seen, whether or not any weight would select it."""
    ols = mojax.LinearSupport(vectors.shape[1], "heuristic", **options)
    ols.tell(np.ones(vectors.shape), vectors)
    return ols.result()


def results(vectors, **options):
    vectors = np.array(vectors, float)
    orders = list(itertools.permutations(range(len(vectors))))
    for order in orders[:: max(len(orders) // 12, 1)]:
        shuffled = vectors[list(order)]
        certified = [run_oracle(shuffled, **options), run_oracle(shuffled, 1, **options)]
        certified += [
            mojax.coverage_set(one_agent(shuffled, **options), s) for s in (EXACT, BOUNDED)
        ]
        assert all(result.status == "converged" for result in certified)
        yield from certified
        yield told_at_once(shuffled, **options)


@pytest.mark.parametrize(
    ("needed", "others"),
    [
        ([(0, 10), (10, 0)], [(4, 4)]),
        ([(0, 2), (2, 0)], [(1, 1)]),
        ([(0, 3, 7), (3, 0, 7), (2, 2, 7)], [(1, 1, 7)]),
        ([(0, 3, 0), (3, 0, 3), (2, 2, 2)], [(1, 1, 1)]),
        ([(2, 0, 0), (0, 2, 0), (0, 0, 2)], [(1, 1, 0), (1, 0, 1), (0, 1, 1)]),
        ([(4, 4, 1), (0, 3, 4)], [(3, 4, 1)]),
        ([(0, 1), (1e9, 0), (6e8, 0.6)], []),
        (THREE.tolist(), [(-1e9, -1e9)]),
        (THREE.tolist(), [(1, -1e18)]),
        ([*THREE.tolist(), (2, -1e15)], []),
        ([*THREE.tolist(), (2, -1e30), (-1e18, 3)], [(0.5, 0.5), (1.5, -5e29)]),
        ([(-1, -4), (-4, -1), (-2, -2)], []),
        ([(3, 4)], []),
        ([(0, 0, 0)], [(0, 0, 0)]),
        ([(5,)], [(1,), (4,)]),
    ],
    ids=str,
)
def test_exactly_the_needed_vectors_are_kept(needed, others):
    for result in results(needed + others):
        assert_same_vectors(result.payoffs, needed)
        assert result.epsilon >= 0


def test_vectors_that_differ_by_rounding_are_one():
    assert {len(result) for result in results([(0.1 + 0.2, 0.3), (0.3, 0.1 + 0.2)])} == {1}


@pytest.mark.parametrize(
    ("scale", "shift"),
    [
        *((scale, 0) for scale in itertools.product([1e-9, 1, 1e9], repeat=2)),
        (1, 1e9),
        (1, (0, -1e9)),
    ],
    ids=str,
)
def test_units_do_not_matter(scale, shift):
    vectors = THREE * scale + shift
    for result in results(vectors):
        assert_same_vectors(result.payoffs, vectors)


def test_a_tiny_gain_is_kept_or_covered():
    for result in results([(1, 0), (0, 1), (0.5 + 1e-9, 0.5 + 1e-9)]):
        assert len(result) == 3 or (len(result) == 2 and result.epsilon >= (0.5 + 1e-9) - 0.5)


def test_costs_are_reported_as_given():
    for result in results([(5, 2), (5, 3), (1, 0)], minimize=[1]):
        assert result.payoffs.tolist() == [[5, 2], [1, 0]]
        assert result.value([1, 3]) == 1


def test_an_objective_that_varies_only_by_cancellation_is_constant():
    first = [[0.1, 1.0], [0.3, 0.0]]
    second = np.full((2, 2, 2), -np.inf)
    second[0, 0], second[1, 1] = (-0.1, 0), (-0.1 - 0.2 + 1e-16, 0)

    ccs = mojax.coverage_set(mojax.from_factors([2, 2], [((0,), first), ((0, 1), second)]))

    assert ccs.actions.tolist() == [[0, 0]]


def lattice(seed, size, count):
    """Whole numbers near a sphere: many ties, and many planes through one corner."""
    points = np.abs(np.random.default_rng(seed).normal(size=(count, size)))
    return np.round(6 * points / np.linalg.norm(points, axis=1, keepdims=True))


@pytest.mark.parametrize("size", range(2, 7))
def test_degenerate_sets_are_minimal_and_complete_in_any_units(size):
    vectors = lattice(size, size, 60)
    plain = run_oracle(vectors)
    assert true_loss(vectors, plain.payoffs) < 1e-9
    assert_minimal(plain.payoffs)

    rng = np.random.default_rng(0)
    for _ in range(4):
        scale = 10 ** rng.uniform(-9, 9, size)
        result = run_oracle((vectors + rng.uniform(-1e4, 1e4, size)) * scale)
        assert result.status == "converged"
        assert_same_vectors(vectors[result.solutions], plain.payoffs)


@pytest.mark.parametrize("size", [2, 3, 4])
@pytest.mark.parametrize("ties", [False, True])
def test_updating_a_hull_agrees_with_building_it_afresh(size, ties):
    rng, exact = np.random.default_rng(size), np.zeros(size)
    points = np.abs(rng.normal(size=(300, size)))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    if ties:  # sums of segments, as independent agents give
        segments = rng.normal(size=(24 if size < 4 else 10, size))
        points = rng.permutation(np.unique((points @ segments.T > 0) @ segments, axis=0))
    start = len(points) * 2 // 3
    kept, corners = find_corners(points[:start], exact)
    current = points[kept]
    for new in np.array_split(points[start:], max((len(points) - start) // 2, 1)):
        current = np.vstack([current, new])
        kept, corners = update_corners(current, corners, exact)
        current = current[kept]

    kept, expected = find_corners(points, exact)
    assert_same_vectors(current, points[kept])
    assert_same_vectors(corners.weights, expected.weights, atol=1e-8)


@pytest.mark.parametrize("size", [2, 3, 4, 5])
def test_cutting_one_vector_at_a_time_agrees_with_qhull(size, monkeypatch):
    # Eighths tie exactly. Cutting would split a corner whose ties hold only up to rounding.
    vectors, exact = lattice(size, size, 80) / 8 + 1, np.zeros(size)
    kept, expected = find_corners(vectors, exact)
    monkeypatch.setattr(frame, "MAX_SPAN", 0.5)

    found, corners = find_corners(vectors, exact)

    assert_same_vectors(vectors[found], vectors[kept])
    assert_same_vectors(corners.weights, expected.weights, atol=1e-9)


@pytest.mark.parametrize("size", [2, 3, 4])
@pytest.mark.parametrize("penalty", [1e9, 1e20])
def test_needed_penalties_do_not_hide_small_payoffs(size, penalty):
    rng = np.random.default_rng(size)
    weights = some_weights(size, 3000)
    weights = np.vstack([weights, weights * penalty ** -rng.uniform(0, 1.5, weights.shape)])
    for _ in range(4):
        tables = rng.uniform(0, 1e-3, (7, 2, 2, size)) - penalty * (
            rng.random((7, 2, 2, size)) < 0.04
        )
        factors = [((agent, (agent + 1) % 7), table) for agent, table in enumerate(tables)]
        problem = Problem([2] * 7, factors, np.ones(size))

        ccs = mojax.coverage_set(problem.graph)

        assert (ccs.status, ccs.relative_epsilon) == ("converged", 0)
        np.testing.assert_allclose(
            ccs.value(weights), (weights @ problem.vectors().T).max(1), rtol=1e-9
        )


@pytest.mark.parametrize("seed", range(12))
def test_the_certificate_holds_when_each_objective_has_its_own_penalty(seed):
    rng, size = np.random.default_rng(seed), 4 + seed % 2
    penalties = 10.0 ** rng.choice([6, 9, 12, 15, 20], size)
    tables = rng.random((6, 2, 2, size)) - penalties * (rng.random((6, 2, 2, size)) < 0.05)
    factors = [((agent, (agent + 1) % 6), table) for agent, table in enumerate(tables)]
    problem = Problem([2] * 6, factors, np.ones(size))
    weights = some_weights(size, 3000)
    weights = np.vstack([weights, weights * penalties ** -rng.uniform(0, 1.5, weights.shape)])

    ccs = mojax.coverage_set(problem.graph)

    loss = (weights @ problem.vectors().T).max(1) - ccs.value(weights)
    sizes = (weights * np.abs(ccs.payoffs[ccs.best_index(weights)])).sum(1)
    assert ccs.status == "converged"
    assert (loss <= 1e-9 * sizes).all()


def test_the_certificate_survives_qhull_refusing_to_merge(monkeypatch):
    real = hull.HalfspaceIntersection

    def only_joggled(*arguments, qhull_options):
        if qhull_options != "QJ":
            raise QhullError("wide facet")
        return real(*arguments, qhull_options=qhull_options)

    monkeypatch.setattr(hull, "HalfspaceIntersection", only_joggled)
    vectors, weights = lattice(0, 4, 60), some_weights(4)

    result = run_oracle(vectors)

    assert ((weights @ vectors.T).max(1) - result.value(weights)).max() <= result.epsilon < 1e-5
    assert_minimal(result.payoffs)
