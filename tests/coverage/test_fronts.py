import itertools

import numpy as np
import pytest

import mojax
from mojax.coverage.fronts import schedule, tables
from tests.problems import (
    DIFFER,
    TRIANGLE,
    assert_same_vectors,
    one_agent,
    ragged_problem,
    random_problem,
    undominated,
)

KINDS = ["real", "negative", "ties", "penalties"]


@pytest.fixture(params=["as it is", "in pieces, by sweeps"])
def _any_schedule(request, monkeypatch):
    if request.param != "as it is":
        monkeypatch.setattr(tables, "BATCH", 8)
        monkeypatch.setattr(tables, "CHUNK", 16)
        monkeypatch.setattr(schedule, "VECTORS_PER_SWEEP", 10)


@pytest.mark.usefixtures("_any_schedule")
@pytest.mark.parametrize("seed", range(20))
def test_the_front_agrees_with_brute_force(seed):
    problem = ragged_problem(seed, 1 + seed % 5, KINDS[seed % 4], forbidden=0.05 * (seed % 3))
    vectors = problem.vectors()
    if not len(vectors):
        with pytest.raises(mojax.InfeasibleError):
            mojax.pareto_front(problem.graph)
        return

    front = mojax.pareto_front(problem.graph)

    expected = undominated(vectors.round(9) if KINDS[seed % 4] == "ties" else vectors)
    assert_same_vectors(front.payoffs * problem.signs, expected, 1e-6)
    np.testing.assert_allclose(problem.payoff(front.actions), front.payoffs, 1e-14, 1e-14)


@pytest.mark.usefixtures("_any_schedule")
@pytest.mark.parametrize("epsilon", [0.5, 3, [8, 0, 2]])
def test_every_payoff_is_within_epsilon_of_a_smaller_front(epsilon):
    problem = random_problem(1, 13)
    exact = undominated(problem.vectors())

    front = mojax.pareto_front(problem.graph, epsilon)

    assert (front.payoffs + front.tolerance >= exact[:, None]).all(-1).any(1).all()
    np.testing.assert_allclose(front.tolerance, np.broadcast_to(epsilon, 3), atol=1e-9)
    assert len(front) < len(exact)
    np.testing.assert_allclose(problem.payoff(front.actions), front.payoffs)


def test_components_and_masks():
    rng = np.random.default_rng(0)
    scopes = [(0, 1), (2, 3), (5,)]
    graph = mojax.from_factors([3] * 6, [(s, rng.random((*[3] * len(s), 2))) for s in scopes])
    mask = np.arange(3) != np.arange(6)[:, None]
    actions = [a for a in itertools.product(range(3), repeat=6) if mask[range(6), a].all()]

    front = mojax.pareto_front(graph.with_mask(mask))

    assert_same_vectors(front.payoffs, undominated(mojax.payoff(graph, actions)), 1e-12)
    assert mask[range(6), front.actions].all()


def test_the_front_holds_the_coverage_set_of_a_graph_too_large_to_enumerate():
    graph = mojax.random_graph(2, 40, num_objectives=2)

    front, ccs = mojax.pareto_front(graph), mojax.coverage_set(graph)

    assert_same_vectors(front.payoffs[front.regions().shares > 0], ccs.payoffs, 1e-9)
    assert len(front) > len(ccs)


def test_rounding_makes_no_second_vector():
    assert len(mojax.pareto_front(one_agent([[0.1 + 0.2, 0.3], [0.3, 0.1 + 0.2]]))) == 1


def test_an_infeasible_graph_is_proved_so():
    with pytest.raises(mojax.InfeasibleError):
        mojax.pareto_front(mojax.from_factors([2] * 3, [(pair, DIFFER) for pair in TRIANGLE]))


def test_too_much_memory_is_refused():
    powers = [((k,), [[0, 0], [2.0**k, -(2.0**k)]]) for k in range(40)]

    with pytest.raises(mojax.TooWideError, match="Set `epsilon`"):
        mojax.pareto_front(mojax.from_factors([2] * 40, powers), max_memory=2**23)
    with pytest.raises(mojax.TooWideError, match="too wide"):
        mojax.pareto_front(mojax.random_graph(0, 40, 780))
    with pytest.raises(ValueError, match="`epsilon` must be"):
        mojax.pareto_front(one_agent([[1, 2]]), -1)
