import itertools

import jax
import numpy as np
import pytest

import mojax
from tests.problems import EXACT, assert_same_vectors, true_loss, undominated

CLEAN = """small 3 3 5 20
2 3 3
0 2 0
1 0 1 1
1 4
-2 1 2 0 2
0 1 3
2 2 20
2 2 1 7 -1
2 0 1 1 1
1 2 0
"""


def cost(a, b, c):
    shared = {(0, 1): 3, (2, 2): np.inf}
    return 2 + (4 if a else 1) + shared.get((b, c), 0) + shared.get((c, b), 0) + ((a, b) != (1, 2))


def read(tmp_path, text, *others, **options):
    (tmp_path / "cost.wcsp").write_text(text, "utf-8")
    return mojax.read(*others, tmp_path / "cost.wcsp", **options)


ACTIONS = list(itertools.product(range(2), range(3), range(3)))


@pytest.mark.parametrize(
    "text", [CLEAN, "\ufeff\n" + CLEAN.replace("\n", " \r\n\r\n"), "\t".join(CLEAN.split())]
)
def test_defaults_constants_and_shared_tables(tmp_path, text):
    graph = read(tmp_path, text)

    assert mojax.payoff(graph, ACTIONS).ravel().tolist() == [cost(*each) for each in ACTIONS]
    assert (graph.objectives.minimized, graph.ceilings) == ((True,), None)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1 2 0\n", "1 2\n", "ends early, in the tuples of function 4"),
        ("1 2 0\n", "1 2 0 9", "goes on after the last function"),
        ("1 2 0\n", "2 2 0\n", "from 0 to 1 for a tuple of function 4"),
        ("0 1 3", "0 1 -3", "for a cost of function 2; got '-3'"),
        ("0 1 3", "0 1 3.5", "for a cost of function 2; got '3.5'"),
        ("7 -1", "7 -2", "reuses table 2, but 1 are shared"),
        ("2 2 1 7", "2 0 1 7", "shared table of another shape"),
        ("2 0 1 1 1\n1 2 0", "2 0 1 -1 salldiff var 5", "global function 'salldiff'"),
        ("2 3 3\n", "2 -3 3\n", "interval variable"),
        ("2 3 3\n", "2 99999 99999\n", "table cells; the limit is"),
        ("5 20", "5 top", "for `top`; got 'top'"),
        ("2 0 1 1 1", "2 0 0 1 1", "repeats a variable"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, old, new, message):
    with pytest.raises(ValueError, match=rf"cost\.wcsp: .*{message}"):
        read(tmp_path, CLEAN.replace(old, new))


def two_costs(top):
    return f"total 2 2 2 {top}  2 2  1 0 3 0  1 1 3 0"


@pytest.mark.parametrize("top", [5, 6])
def test_a_total_of_top_or_more_is_never_feasible(tmp_path, top):
    graph = read(tmp_path, two_costs(top))

    assert mojax.payoff(graph, [0, 0]) == np.inf
    solution = jax.jit(EXACT.solve)(graph, np.array([2.0]))
    assert (solution.status, solution.lower) == (mojax.SolutionStatus.INFEASIBLE, -np.inf)
    for solve in mojax.coverage_set, mojax.pareto_front:
        with pytest.raises(mojax.InfeasibleError, match="top"):
            solve(graph)
    with pytest.raises(ValueError, match="without_ceilings"):
        mojax.soft_value(graph, [1.0])
    assert mojax.coverage_set(graph.without_ceilings()).payoffs == 6


def test_a_total_just_below_top_is_feasible(tmp_path):
    graph = read(tmp_path, "total 2 2 2 7  2 2  1 0 3 1 1 6  1 1 3 0")

    assert graph.ceilings == (7,)
    assert EXACT.solve(graph, [1.0]).payoff == mojax.coverage_set(graph).payoffs == 6


@pytest.mark.parametrize("seed", range(4))
def test_a_ceiling_that_cuts_into_the_set_is_kept_to(tmp_path, seed):
    rng = np.random.default_rng(seed)
    gains, costs = rng.uniform(1, 9, 8), rng.integers(1, 10, 8)
    scopes = " ".join(f"1 {k}" for k in range(8))
    tables = " ".join(f"2 0 {gain}" for gain in gains)
    (tmp_path / "gain.LG").write_text(f"MARKOV 8 {'2 ' * 8} 8 {scopes} {tables}")
    functions = " ".join(f"1 {k} 0 1 1 {each}" for k, each in enumerate(costs))
    graph = read(tmp_path, f"knapsack 8 2 8 17 {'2 ' * 8} {functions}", tmp_path / "gain.LG")
    chosen = np.array(list(itertools.product([0, 1], repeat=8)))
    vectors = np.column_stack([chosen @ gains, -chosen @ costs])[chosen @ costs < 17]

    default, named = mojax.coverage_set(graph), mojax.coverage_set(graph, EXACT)

    assert (default.status, named.status) == ("converged", "solver_limit")
    assert true_loss(vectors, default.payoffs * [1, -1]) <= default.epsilon < 1e-9
    assert true_loss(vectors, named.payoffs * [1, -1]) <= named.epsilon
    assert max(default.payoffs[:, 1].max(), named.payoffs[:, 1].max()) < 17
    assert_same_vectors(mojax.pareto_front(graph).payoffs * [1, -1], undominated(vectors), 1e-12)
    assert EXACT.solve(graph, [1.0, 0.0]).status == mojax.SolutionStatus.NONE_FOUND


def test_resuming_under_a_ceiling_loses_nothing(tmp_path):
    (tmp_path / "a.wcsp").write_text("a 2 2 2 10  2 2  1 0 0 1 1 6  1 1 0 1 1 6")
    graph = read(tmp_path, "b 2 2 2 10  2 2  1 0 0 1 0 4  1 1 0 1 0 4", tmp_path / "a.wcsp")

    for limit in None, 60:
        ccs = mojax.coverage_set(graph, checkpoint=tmp_path / "run.npz", time_limit=limit)

        assert (ccs.status, ccs.payoffs.tolist()) == ("converged", [[0, 8], [6, 4]])


@pytest.mark.parametrize("evidence", ["2 0 1 2 0", "1\r\n2 2 0 0 1\r\n", {0: 1, 2: 0}])
def test_evidence_leaves_only_the_observed_actions(tmp_path, evidence):
    if isinstance(evidence, str):
        (tmp_path / "seen.evid").write_text(evidence)
        evidence = tmp_path / "seen.evid"

    graph = read(tmp_path, CLEAN, evidence=evidence)

    expected = [cost(a, b, c) if (a, c) == (1, 0) else np.inf for a, b, c in ACTIONS]
    assert mojax.payoff(graph, ACTIONS).ravel().tolist() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 5 0", "the agents are 0 to 2"),
        ("1 0 2", "its actions are 0 to 1"),
        ("2 0 1 0 0", "also the action 1"),
        ("2 0 1 2", "one sample"),
        ("2 1 0 1 1 0 0", "goes on after"),
        ("3 0 1", "ends early"),
    ],
)
def test_bad_evidence_is_refused(tmp_path, text, message):
    (tmp_path / "seen.evid").write_text(text)

    with pytest.raises(ValueError, match=message):
        read(tmp_path, CLEAN, evidence=tmp_path / "seen.evid")
