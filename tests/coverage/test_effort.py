"""The default's choices on graphs that are hard, judged by steps and bounds and never by time."""

import numpy as np
import pytest

import mojax
from mojax.coverage import effort, rounds
from mojax.solvers.search import solver as search
from tests.problems import EXACT, SEARCH, assert_same_vectors


@pytest.fixture
def _small_allowance(monkeypatch):
    real = search.BranchAndBound.capacity
    monkeypatch.setattr(effort, "BLOCKS_PER_SECOND", 0)
    monkeypatch.setattr(
        search.BranchAndBound, "capacity", lambda *arguments: real(*arguments)._replace(steps=1)
    )


@pytest.mark.slow
@pytest.mark.usefixtures("_small_allowance")
@pytest.mark.parametrize("time_limit", [None, 1e6])
def test_a_run_that_turns_rough_still_ends_exact(time_limit):
    graph = mojax.random_graph(0, 20, 120)

    ccs = mojax.coverage_set(graph, SEARCH, time_limit=time_limit)

    assert (ccs.history.upper > 1.01 * ccs.history.lower).sum() > 3
    assert (ccs.status, ccs.relative_epsilon) == ("converged", 0)
    assert_same_vectors(ccs.payoffs, mojax.coverage_set(graph, EXACT).payoffs)


@pytest.mark.usefixtures("_small_allowance")
def test_all_weights_are_covered_before_any_is_solved_in_full():
    graph = mojax.random_graph(0, 150, num_actions=5)  # one exact solve takes millions of steps

    ccs = mojax.coverage_set(graph, time_limit=1e6, max_solves=150)

    assert ccs.relative_epsilon < 0.04
    assert ccs.history.steps.max() < 2000


@pytest.mark.usefixtures("_small_allowance")
def test_an_infeasible_graph_is_proved_so_however_small_the_first_allowance():
    scopes = np.column_stack(np.triu_indices(7, 1))
    tables = np.where(np.eye(6), -np.inf, 0)[..., None] + np.zeros((len(scopes), 6, 6, 2))

    with pytest.raises(mojax.InfeasibleError):
        mojax.coverage_set(mojax.from_factors([6] * 7, [(scopes, tables)]), SEARCH)


@pytest.mark.usefixtures("_small_allowance")
def test_the_default_turns_to_elimination_where_search_is_slower(monkeypatch):
    monkeypatch.setattr(rounds, "choose_solver", lambda *_: SEARCH)
    scopes = np.column_stack(np.triu_indices(16, 1))
    cuts = np.random.default_rng(0).random((120, 1, 1, 2)) * (1 - np.eye(2))[..., None]
    graph = mojax.from_factors([2] * 16, [(scopes, cuts)])

    ccs = mojax.coverage_set(graph)

    assert (ccs.solver, ccs.status) == (EXACT, "converged")
    assert ccs.history.steps.max() > 1
    assert_same_vectors(ccs.payoffs, mojax.coverage_set(graph, EXACT).payoffs)
