import _thread
import itertools
import sys
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest

import mojax
from mojax import meshes, progress
from mojax.coverage import lanes, reuse, search
from tests.problems import (
    BOUNDED,
    DIFFER,
    EXACT,
    SEARCH,
    TRIANGLE,
    assert_minimal,
    assert_same_vectors,
    in_turn,
    is_exact,
    one_agent,
    ragged_problem,
    solvers,
    some_weights,
    true_loss,
)

each_solver = solvers("ve", "wmb")


def check_against_brute_force(problem, solver, **options):
    vectors = problem.vectors()
    try:
        ccs = mojax.coverage_set(problem.graph, solver, **options)
    except mojax.NoSolutionError as error:
        proved = isinstance(error, mojax.InfeasibleError)
        assert not (proved and len(vectors))
        assert proved or not is_exact(solver)
        return None

    signed = ccs.payoffs * problem.signs
    np.testing.assert_allclose(ccs.payoffs, problem.payoff(ccs.actions), rtol=1e-15, atol=1e-14)
    assert np.isfinite(signed).all()
    assert true_loss(vectors, signed) <= ccs.epsilon
    weights = some_weights(len(problem.signs))
    sizes = (weights * np.abs(signed[ccs.best_index(weights)])).sum(1)
    loss = (weights @ vectors.T).max(1) - ccs.value(weights)
    if ccs.relative_epsilon < np.inf:
        assert (loss <= ccs.relative_epsilon * sizes + 1e-12 * np.abs(signed).max()).all()
    assert (ccs.history.upper >= (ccs.history.weight @ vectors.T).max(1)).all()
    assert ccs.num_solves <= options.get("max_solves", np.inf)
    if is_exact(solver) and "max_solves" not in options:
        assert ccs.status == "converged"
        assert ccs.relative_epsilon <= options.get("rtol", 0) or "atol" in options
    if ccs.status == "converged" and "atol" in options:
        assert ccs.epsilon <= options["atol"] + 1e-12 * np.abs(signed).max()
    return ccs


def check_family(solver, num_objectives, scopes_seed, first_seed):
    stops = [{}, {"max_solves": 2}, {"max_solves": 9}, {"rtol": 0.05}, {"atol": 0.2}]
    families = itertools.product(["real", "negative", "ties", "penalties"], [0, 0.2])
    for seed, (kind, forbidden) in enumerate(families, first_seed):
        problem = ragged_problem(seed, num_objectives, kind, forbidden, scopes_seed)
        for options in (stops[0], stops[1 + seed % 4], stops[1 + seed // 2 % 4]):
            ccs = check_against_brute_force(problem, solver, **options)
        if ccs is not None and kind != "penalties":
            assert_minimal(ccs.payoffs * problem.signs)


@each_solver
@pytest.mark.parametrize("num_objectives", range(1, 6))
def test_the_set_and_its_epsilon_agree_with_brute_force(solver, num_objectives):
    check_family(solver, num_objectives, scopes_seed=0, first_seed=10 * num_objectives)


@pytest.mark.slow
@in_turn("seed", range(1, 26))
def test_more_structures_agree_with_brute_force(solver, seed):
    check_family(solver, 1 + seed % 5, scopes_seed=seed, first_seed=100 * seed)


@pytest.mark.parametrize("rule", ["barycentric", "nearest", None])
def test_mini_buckets_cover_the_exact_set_of_a_large_graph(rule):
    graph = mojax.random_graph(3, 140, 190)  # narrow, but large enough to start in float32
    exact = mojax.coverage_set(graph, EXACT)

    ccs = mojax.coverage_set(graph, BOUNDED, reuse=rule)

    weights = np.vstack([exact.history.weight, ccs.history.weight])
    loss = exact.value(weights) - ccs.value(weights)
    assert -1e-9 < loss.min() <= loss.max() <= ccs.epsilon
    assert ccs.relative_epsilon < 0.01
    assert (ccs.history.upper >= exact.value(ccs.history.weight)).all()
    assert np.isnan(ccs.history.reuse_distance).all() == (rule is None)


@pytest.mark.slow
def test_a_run_that_starts_in_float32_still_ends_exact():
    tree = mojax.random_graph(0, 200, 199, num_objectives=2)

    ccs = mojax.coverage_set(tree, BOUNDED)

    assert (ccs.status, ccs.relative_epsilon) == ("converged", 0)
    assert_same_vectors(ccs.payoffs, mojax.coverage_set(tree, EXACT).payoffs)


def test_reuse_saves_steps():
    graph = mojax.random_graph(3, 140, 190)

    mixed, nearest, cold = (
        mojax.coverage_set(graph, BOUNDED, reuse=rule).history.steps.sum()
        for rule in ("barycentric", "nearest", None)
    )

    assert mixed < nearest < cold


def test_the_history_gives_the_distance_to_the_reused_weight():
    history = mojax.coverage_set(mojax.random_graph(0, 12), BOUNDED, reuse="nearest").history

    for index in np.flatnonzero(history.round > 0):
        earlier = history.weight[history.round < history.round[index]]
        nearest = np.linalg.norm(earlier - history.weight[index], axis=1).min()
        assert history.reuse_distance[index] == pytest.approx(nearest, abs=1e-12)
    assert history.round.max() > 1


@pytest.mark.parametrize("rule", ["barycentric", "nearest"])
def test_a_full_store_of_warm_starts_only_costs_time(monkeypatch, rule):
    monkeypatch.setattr(reuse, "MAX_BYTES", 4000)

    ccs = check_against_brute_force(ragged_problem(1, 3, scopes_seed=0), BOUNDED, reuse=rule)

    assert (
        ccs.num_solves
        > 4000
        // BOUNDED.cold_start(
            BOUNDED.plan(ragged_problem(1, 3, scopes_seed=0).graph.structure)
        ).nbytes
        * 2
    )


@each_solver
def test_stopping_after_two_solves_keeps_a_true_epsilon(solver):
    ccs = mojax.coverage_set(one_agent([(0, 3), (3, 0), (2, 2.5)]), solver, max_solves=2)

    assert 0.75 <= ccs.epsilon < np.inf
    assert ccs.status == "max_solves"
    assert "raise `max_solves`" in ccs.message


@each_solver
def test_stopping_before_the_extremes_gives_an_infinite_epsilon(solver):
    ccs = mojax.coverage_set(one_agent([(0, 3), (3, 0), (2, 2.5)]), solver, max_solves=1)

    assert (len(ccs), ccs.epsilon, ccs.relative_epsilon) == (1, np.inf, np.inf)


@each_solver
def test_a_time_limit_still_gives_a_certified_set(solver):
    ccs = check_against_brute_force(
        ragged_problem(1, 3, scopes_seed=0), solver, time_limit=0, max_solves=999
    )

    assert (ccs.status, ccs.num_solves) == ("time_limit", 3)


@each_solver
@pytest.mark.parametrize("where", ["solving", "geometry"])
def test_ctrl_c_returns_what_is_known(monkeypatch, solver, where):
    module, name = (lanes, "run_block") if where == "solving" else (search, "update_corners")
    real, calls = getattr(module, name), itertools.count()

    def interrupt_the_second(*arguments):
        if next(calls) == 1:
            _thread.interrupt_main()
        return real(*arguments)

    monkeypatch.setattr(module, name, interrupt_the_second)

    ccs = check_against_brute_force(ragged_problem(1, 3, scopes_seed=0), solver, max_solves=999)

    assert ccs.status == "interrupted"
    assert 1e-3 < ccs.epsilon < np.inf


def test_a_graph_with_no_factors_has_one_vector():
    ccs = mojax.coverage_set(mojax.from_factors([2, 2], [], objectives=["a", "b"]))

    assert ccs.payoffs.tolist() == [[0, 0]]


def test_a_frustrated_triangle_ends_at_the_solvers_limit():
    table = np.array([[0.0, 1.0], [1.0, 0.0]])[..., None]
    graph = mojax.from_factors([2] * 3, [(scope, table) for scope in TRIANGLE])

    ccs = mojax.coverage_set(graph, mojax.WeightedMiniBucket(i_bound=1))

    assert (ccs.status, ccs.payoffs.tolist()) == ("solver_limit", [[2]])
    assert ccs.history.upper[-1] == pytest.approx(3)
    assert ccs.epsilon == pytest.approx(1)


@pytest.mark.parametrize("size", [1, 2])
def test_none_exists_is_said_only_where_it_is_proved(size):
    graph = mojax.from_factors([2] * 3, [(scope, np.tile(DIFFER, size)) for scope in TRIANGLE])

    with pytest.raises(mojax.InfeasibleError, match="none exists"):
        mojax.coverage_set(graph)
    with pytest.raises(mojax.NoSolutionError, match="none found") as raised:
        mojax.coverage_set(graph, BOUNDED)
    assert not isinstance(raised.value, mojax.InfeasibleError)


@pytest.mark.parametrize("solver", [None, BOUNDED], ids=["default", "wmb"])
def test_a_graph_of_ties_gives_one_vector_at_once(solver):
    scopes = list(itertools.combinations(range(40), 2))
    graph = mojax.from_factors([2] * 40, [(scopes, np.full((len(scopes), 2, 2, 3), 0.1))])

    ccs = mojax.coverage_set(graph, solver)

    assert (len(ccs), ccs.status, ccs.num_solves) == (1, "converged", 3)


@pytest.mark.slow
@each_solver
def test_answers_do_not_depend_on_earlier_runs_threads_or_cores(monkeypatch, solver):
    first, second = mojax.random_graph(3, 140, 190), mojax.random_graph(4, 40)

    def solve(graph):
        ccs = mojax.coverage_set(graph, solver)
        return ccs.payoffs.tobytes(), ccs.actions.tobytes(), ccs.epsilon, ccs.num_solves

    expected = [solve(first), solve(second)]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(solve, [first, second, first])) == [*expected, expected[0]]
    for cores in (1, 5):
        monkeypatch.setattr(meshes, "num_cores", lambda cores=cores: cores)
        # A search shares its lanes among other weights then, and may take other steps.
        assert solve(first)[:2] == expected[0][:2]
        assert isinstance(solver, mojax.BranchAndBound) or solve(first) == expected[0]
    assert not jax.config.jax_enable_x64


def test_the_result_says_which_solver_was_chosen():
    narrow, wide = (mojax.coverage_set(mojax.random_graph(0, n), max_solves=5) for n in (30, 400))

    assert (narrow.solver, wide.solver) == (EXACT, SEARCH)
    assert "BranchAndBound" in repr(wide)


def test_graphs_of_one_size_share_a_program(compilations):
    mojax.coverage_set(mojax.random_graph(0, 150), BOUNDED, max_solves=50)
    compilations.clear()

    for seed in range(1, 8):
        mojax.coverage_set(mojax.random_graph(seed, 150), BOUNDED, max_solves=50)

    assert not compilations


def test_lookups_answer_in_the_users_terms():
    table = [[0.0, 0.0], [4000.0, 0.1], [5000.0, 0.5]]
    graph = mojax.from_factors(
        {"pump": ["off", "low", "high"]}, [(["pump"], table)], ["watts", "wear"], ["wear"]
    )

    ccs = mojax.coverage_set(graph)

    assert ccs.ranges.tolist() == [5000, 0.5]
    assert ccs.named(ccs.best_action([1, 1])) == {"pump": "high"}
    assert ccs.named(ccs.best_action(ccs.weight_for([1, 1]))) == {"pump": "low"}
    assert ccs.value([[2, 10], [0, 1]]).tolist() == [9995, 0]


@pytest.mark.parametrize(
    ("wanted", "notebook", "shown"),
    [(True, False, True), (None, True, True), (None, False, False), (False, True, False)],
)
def test_progress_shows_the_live_epsilon_where_someone_is_watching(
    capsys, monkeypatch, wanted, notebook, shown
):
    monkeypatch.setattr(progress, "DELAY", 0)
    if notebook:
        monkeypatch.setitem(sys.modules, "ipykernel", sys)

    mojax.coverage_set(mojax.random_graph(0, 12), progress=wanted)

    lines = capsys.readouterr().err.split("\r")
    assert (len({line.split("epsilon")[1] for line in lines if "epsilon" in line}) > 3) == shown


@pytest.mark.parametrize(
    "option",
    [{"time_limit": -1}, {"max_solves": 0}, {"reuse": "all"}, {"rtol": np.nan}, {"atol": [1, 2]}],
)
def test_bad_options_are_refused(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        mojax.coverage_set(mojax.random_graph(0, 5), **option)


def test_tables_that_came_out_of_a_trace_are_checked():
    graph = jax.jit(lambda table: mojax.from_factors([2], [((0,), table)]))(
        np.array([[1.0], [np.nan]])
    )

    with pytest.raises(ValueError, match="NaN"):
        mojax.coverage_set(graph)


def test_lookups_work_under_jit_even_beside_a_large_constant():
    vectors = np.array([(0, 3), (3, 0), (2, 2.5)]) * [1, -1] + 1e12
    ccs, weights = mojax.coverage_set(one_agent(vectors, minimize=1)), some_weights(2)

    def look_up(ccs, weight):
        return ccs.best_action(weight), ccs.value(weight), ccs.weight_for(weight)

    passed = jax.jit(jax.vmap(look_up, (None, 0)))(ccs, weights)
    closed = jax.jit(lambda weights: look_up(ccs, weights))(weights)

    for action, value, weight in passed, closed:
        np.testing.assert_array_equal(action, ccs.best_action(weights))
        np.testing.assert_allclose(value, ccs.value(weights), atol=1e6)
        np.testing.assert_allclose(weight, weights / 3, rtol=1e-6)
    assert len(np.unique(passed[0])) == 3
