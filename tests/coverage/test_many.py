import _thread
import itertools

import numpy as np
import pytest

import mojax
from mojax.coverage import lanes
from tests.problems import DIFFER, TRIANGLE, is_exact, ragged_problem, solvers, true_loss

PROBLEMS = [ragged_problem(seed, 3, forbidden=0.05, scopes_seed=seed // 5) for seed in range(6)]
PROBLEMS.insert(2, ragged_problem(9, 2, "ties", scopes_seed=0))


def check(results):
    for problem, ccs in zip(PROBLEMS, results, strict=True):
        np.testing.assert_allclose(ccs.payoffs, problem.payoff(ccs.actions), atol=1e-13)
        assert true_loss(problem.vectors(), ccs.payoffs * problem.signs) <= ccs.epsilon < np.inf


@solvers("ve")
def test_each_graph_gets_its_own_set(solver):
    graphs = [problem.graph for problem in PROBLEMS]

    results = mojax.coverage_sets(iter(graphs), solver)

    check(results)
    for graph, ccs in zip(graphs, results, strict=True) if is_exact(solver) else ():
        assert (ccs.status, ccs.solver) == ("converged", solver)
        np.testing.assert_allclose(ccs.payoffs, mojax.coverage_set(graph).payoffs, atol=1e-13)


@pytest.mark.parametrize("stop", [{"time_limit": 0}, {"max_solves": 5}, {"rtol": 0.1}], ids=str)
def test_every_graph_is_certified_however_the_run_stops(stop):
    results = mojax.coverage_sets([problem.graph for problem in PROBLEMS], **stop)

    check(results)
    assert max(ccs.epsilon for ccs in results) > 1e-3


def test_ctrl_c_leaves_every_graph_with_a_certificate(monkeypatch):
    real, calls = lanes.run_block, itertools.count()

    def interrupt_the_second(*arguments):
        if next(calls) == 1:
            _thread.interrupt_main()
        return real(*arguments)

    monkeypatch.setattr(lanes, "run_block", interrupt_the_second)

    results = mojax.coverage_sets([problem.graph for problem in PROBLEMS])

    check(results)
    assert {ccs.status for ccs in results[:3]} == {"interrupted"}


def test_graphs_of_one_structure_share_batches(monkeypatch):
    real, calls, graph = lanes.run_block, [], mojax.random_graph(0, 8)
    monkeypatch.setattr(lanes, "run_block", lambda *a: calls.append(1) or real(*a))
    tables = np.random.default_rng(0).random((16, *graph.table_shapes[0]))

    results = mojax.coverage_sets(map(graph.with_tables, tables), max_solves=4)

    assert len(calls) == 2
    assert [ccs.num_solves for ccs in results] == [4] * 16


def test_an_infeasible_graph_is_named_and_the_others_are_kept():
    good, bad = (
        mojax.from_factors([2] * 3, [(scope, table) for scope in TRIANGLE])
        for table in (np.ones((2, 2, 1)), DIFFER)
    )

    with pytest.raises(mojax.InfeasibleError, match=r"Graph 1: .*none exists") as raised:
        mojax.coverage_sets([good, bad, good])

    assert [ccs and ccs.payoffs.item() for ccs in raised.value.results] == [3, None, 3]


def test_no_graphs_give_no_sets_and_one_bare_graph_is_refused():
    assert mojax.coverage_sets([]) == []
    with pytest.raises(TypeError, match="list of graphs"):
        mojax.coverage_sets(mojax.random_graph(0, 5))
