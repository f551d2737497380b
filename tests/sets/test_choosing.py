import itertools

import numpy as np
import pytest
from scipy.optimize import linprog

import mojax
from tests.problems import BOUNDED, EXACT, one_agent, ragged_problem, some_weights

RESULTS = {
    "exact": lambda graph: mojax.coverage_set(graph, EXACT),
    "stopped": lambda graph: mojax.coverage_set(graph, EXACT, max_solves=7),
    "bounded": lambda graph: mojax.coverage_set(graph, BOUNDED),
    "region": lambda graph: mojax.coverage_set(graph, EXACT, where=[1, -1, 0]),
    "reduced": lambda graph: mojax.pareto_front(graph).reduce(3),
    "front": mojax.pareto_front,
    "rough front": lambda graph: mojax.pareto_front(graph, 1.5),
}


def questions(problem, seed):
    """Yields a weight, floors on the signed payoffs, and those as limits."""
    rng, vectors = np.random.default_rng(seed), problem.vectors()
    for weight in some_weights(3, 8, seed):
        floors = np.where(
            rng.random(3) < 0.5, np.quantile(vectors, rng.uniform(0.3, 1), 0), -np.inf
        )
        yield weight, floors, {k: problem.signs[k] * x for k, x in enumerate(floors) if x > -np.inf}


def attempt(function, *arguments, **options):
    try:
        return function(*arguments, **options)
    except mojax.NoSolutionError as error:
        return error


@pytest.mark.parametrize("kind", RESULTS)
@pytest.mark.parametrize("seed", range(3))
def test_a_choice_keeps_its_limits_and_its_bound_covers_all_joint_actions(kind, seed):
    problem = ragged_problem(seed, 3, scopes_seed=0)
    vectors, result = problem.vectors(), RESULTS[kind](problem.graph)
    signed = result.payoffs * problem.signs

    for weight, floors, limits in questions(problem, seed):
        decision = attempt(result.choose, weight, limits=limits)

        allowed, own = (each[(each >= floors).all(1)] for each in (vectors, signed))
        assert result.upper(weight) >= (vectors @ weight).max() - 1e-13
        if not len(own):
            assert not len(allowed) or type(decision) is mojax.NoSolutionError
            assert kind != "front" or type(decision) is mojax.InfeasibleError
            continue
        payoff = problem.payoff(list(decision.action.values()))
        np.testing.assert_allclose(payoff, list(decision.payoff.values()))
        assert (payoff * problem.signs >= floors - 1e-13).all()
        assert payoff * problem.signs @ weight == pytest.approx((own @ weight).max())
        assert (allowed @ weight).max() - (own @ weight).max() <= decision.loss + 1e-13
        assert decision.loss < 1e-9 or not (kind == "front" or (kind == "exact" and not limits))


@pytest.mark.parametrize("kind", RESULTS)
@pytest.mark.parametrize("seed", range(2))
def test_a_mixture_agrees_with_a_program_over_all_joint_actions(kind, seed):
    problem = ragged_problem(seed, 3, scopes_seed=0)
    vectors, result = problem.vectors(), RESULTS[kind](problem.graph)
    is_exact = kind in ("exact", "front")

    for weight, floors, limits in questions(problem, seed):
        mixture = attempt(result.mix, weight, limits=limits)

        bound = floors > -np.inf
        best = linprog(
            -vectors @ weight, -vectors.T[bound], -floors[bound], [[1] * len(vectors)], [1]
        )
        if isinstance(mixture, Exception):
            assert not best.success or not (is_exact or type(mixture) is mojax.InfeasibleError)
            assert not is_exact or type(mixture) is mojax.InfeasibleError
            continue
        actions = [list(action.values()) for action in mixture.actions]
        mean = mixture.probabilities @ problem.payoff(actions) * problem.signs
        assert sum(mixture.probabilities) == pytest.approx(1)
        assert len(actions) <= len(limits) + 1
        assert (mean >= floors - 1e-9).all()
        assert -best.fun - mean @ weight <= mixture.loss + 1e-9
        assert not is_exact or mixture.loss < 1e-8


def test_the_best_action_under_a_limit_may_lie_outside_the_coverage_set():
    graph = one_agent([[0, 0], [10, 10], [4, 5]], objectives=["power", "load"], minimize="load")
    ccs, front = mojax.coverage_set(graph), mojax.pareto_front(graph)

    rough, best = (each.choose("power", limits={"load": 6}) for each in (ccs, front))

    assert (rough.payoff, rough.loss) == ({"power": 0, "load": 0}, pytest.approx(6))
    assert (best.action, best.loss) == ({0: 2}, pytest.approx(0, abs=1e-9))
    assert ccs.mix("power", limits={"load": 6}).probabilities == pytest.approx([0.6, 0.4])
    with pytest.raises(mojax.InfeasibleError, match="the least load is 0"):
        ccs.choose("power", limits={"load": -1})


def test_choices_do_not_depend_on_units():
    options = np.random.default_rng(0).normal(size=(60, 3))
    plain, mixed = (
        mojax.payoff_set(options),
        mojax.payoff_set(options * [1e9, 1, 1e-9] + [0, 1e4, 0]),
    )

    assert plain.choose().index == mixed.choose().index
    assert plain.choose(importance=[3, 1, 2]).index == mixed.choose(importance=[3, 1, 2]).index
    assert plain.next_pair() == mixed.next_pair()
    assert plain.reduce(4).solutions == mixed.reduce(4).solutions
    assert plain.mix(limits={2: 1}).indices == mixed.mix(limits={2: 1e-9}).indices
    np.testing.assert_allclose(plain.regions().shares, mixed.regions().shares, atol=1e-9)


def test_an_objective_that_only_rounding_varies_decides_nothing():
    options = [[10, 0, 0.1 + 0.2], [0, 10, 0.3], [6, 6, 0.3]]

    for result in mojax.payoff_set(options), mojax.coverage_set(one_agent(options)):
        assert result.choose().payoff["objective_0"] == result.reduce(1).payoffs[0, 0] == 6
        assert result.weight_for([1, 1, 1]).tolist() == [0.1, 0.1, 0]
        assert result.choose().loss < 1e-12


def test_importance_means_the_same_in_each_call_on_a_narrowed_set():
    narrowed = mojax.payoff_set([[10, 0], [9, 6], [7, 9], [0, 10]]).prefer(1, 2)

    assert narrowed.ranges.tolist() == [1, 6]
    assert narrowed.weight_for([2, 1]).tolist() == [0.2, 0.1]
    assert narrowed.best_index([0.2, 0.1]) == narrowed.choose(importance=[2, 1]).index


def test_a_weight_with_zeros_does_not_choose_a_dominated_tie():
    for options in itertools.permutations([[3, 1], [3, 2], [0, 5]]):
        assert list(mojax.payoff_set(options).choose([1, 0]).payoff.values()) == [3, 2]


def test_a_heuristic_oracle_promises_nothing():
    ols = mojax.LinearSupport(2, "heuristic")
    ols.tell(np.eye(2), [[1, 0], [0, 1]], solutions=["a", "b"])

    decision = ols.result().choose([2, 1])

    assert (decision.action, decision.loss) == ("a", np.inf)
    assert ols.result().reduce(1).epsilon == ols.result().mix(limits={0: 0.5}).loss == np.inf


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weight": "speed"}, "No objective is 'speed'"),
        ({"weight": [1, -1]}, "non-negative"),
        ({"weight": [0, 0]}, "positive weight"),
        ({"weight": [1, 1, 1]}, "a number for each of the objectives"),
        ({"weight": [1, 1], "importance": [1, 1]}, "not both"),
        ({"limits": {0: np.nan}}, "finite number"),
    ],
)
def test_a_bad_question_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        mojax.payoff_set(np.eye(2)).choose(**options)
