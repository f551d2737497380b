import subprocess
import sys

import numpy as np
import pytest

import mojax
from mojax.coverage.timeline import timeline
from tests.problems import BOUNDED, EXACT, SEARCH, assert_same_vectors

GRAPH = mojax.random_graph(0, 30)


@pytest.mark.parametrize("where", [None, ["objective_0 <= 0.6", "objective_1 <= 0.6"]])
@pytest.mark.parametrize("stop", [{"max_solves": 2}, {"max_solves": 30}, {"rtol": 0.01}])
def test_a_resumed_run_repeats_no_solve(tmp_path, where, stop):
    first = mojax.coverage_set(GRAPH, EXACT, where=where, **stop)
    first.save(tmp_path / "run.npz")

    resumed = mojax.coverage_set(GRAPH, EXACT, resume=tmp_path / "run.npz")

    whole = mojax.coverage_set(GRAPH, EXACT, where=where)
    assert (resumed.status, len(first) < len(whole)) == ("converged", True)
    assert_same_vectors(resumed.payoffs, whole.payoffs)
    old, new = np.split(resumed.history.weight, [first.num_solves])
    np.testing.assert_array_equal(old, first.history.weight)
    assert where or np.abs(old - new[:, None]).max(-1).min() > 1e-9
    assert resumed.num_solves == len(old) + len(new) < 1.1 * whole.num_solves
    assert mojax.coverage_set(GRAPH, EXACT, resume=resumed).num_solves == resumed.num_solves
    assert (np.diff(resumed.history.seconds) >= 0).all()


@pytest.mark.parametrize("where", [None, "objective_0 >= objective_1"])
def test_the_timeline_has_the_epsilon_of_a_run_stopped_at_each_round(where):
    ccs = mojax.coverage_set(GRAPH, EXACT, where=where)

    counts = np.cumsum(np.bincount(ccs.history.round))
    stopped = [mojax.coverage_set(GRAPH, EXACT, where=where, max_solves=k).epsilon for k in counts]
    np.testing.assert_allclose(timeline(ccs).epsilon, stopped, atol=1e-9)


@pytest.mark.slow
def test_a_stronger_solver_goes_on_where_a_weaker_one_stalled():
    rough = mojax.coverage_set(GRAPH, BOUNDED)

    exact = mojax.coverage_set(GRAPH, SEARCH, resume=rough.reduce(3))

    assert (rough.status, exact.status) == ("solver_limit", "converged")
    assert_same_vectors(exact.payoffs, mojax.coverage_set(GRAPH, EXACT).payoffs, 1e-9)
    assert exact.num_solves - rough.num_solves < rough.num_solves


def test_a_checkpoint_of_another_graph_is_refused_and_kept(tmp_path):
    path, changed = tmp_path / "run.npz", GRAPH.tables[0].copy()
    changed[0, 0, 0, 0] += 1e-9
    mojax.coverage_set(GRAPH, EXACT, max_solves=5, checkpoint=path)
    saved = path.read_bytes()

    for other in GRAPH.with_tables(changed), GRAPH.with_mask(np.eye(30, 2) == 0):
        with pytest.raises(ValueError, match="another graph"):
            mojax.coverage_set(other, checkpoint=path)
    with pytest.raises(ValueError, match="other weights"):
        mojax.coverage_set(GRAPH, checkpoint=path, where=[1, -1, 0])

    assert path.read_bytes() == saved


def test_a_checkpoint_that_is_further_along_wins(tmp_path):
    whole = mojax.coverage_set(GRAPH, EXACT, checkpoint=tmp_path / "run.npz")
    early = mojax.coverage_set(GRAPH, EXACT, max_solves=4)

    mojax.coverage_set(GRAPH, EXACT, resume=early, checkpoint=tmp_path / "run.npz", max_solves=2)

    assert len(mojax.load(tmp_path / "run.npz")) == len(whole)


KILLED = """
import os, signal, sys
import numpy as np
import mojax

savez, calls = np.savez, []

def die_halfway(stream, **arrays):
    savez(stream, **arrays)
    calls.append(None)
    if len(calls) == 4:
        stream.truncate(stream.tell() // 2)
        os.kill(os.getpid(), signal.SIGKILL)

np.savez = die_halfway
mojax.coverage_set(mojax.random_graph(0, 30), checkpoint=sys.argv[1], checkpoint_every=0)
"""


def test_a_process_killed_during_a_checkpoint_resumes_to_the_same_set(tmp_path):
    path = tmp_path / "run.npz"
    assert subprocess.run([sys.executable, "-c", KILLED, path]).returncode == -9

    earlier, resumed = mojax.load(path), mojax.coverage_set(GRAPH, checkpoint=path)

    assert (earlier.status, earlier.history.round.max()) == ("interrupted", 2)
    assert_same_vectors(resumed.payoffs, mojax.coverage_set(GRAPH).payoffs)
    assert mojax.load(path).status == "converged"


def test_linear_support_continues_from_a_file_to_a_tighter_tolerance(tmp_path):
    options = np.abs(np.random.default_rng(0).normal(size=(60, 3)))
    options *= [1, -1, 1] / np.linalg.norm(options, axis=1, keepdims=True)
    ols, told = mojax.LinearSupport(3, "exact", minimize=1, atol=0.05), []

    def run():
        while len(weights := ols.ask()):
            best = (weights @ np.abs(options).T).argmax(1)
            ols.tell(weights, options[best], solutions=[{"row": k} for k in best])
            told.extend(map(tuple, weights))

    run()
    ols.set_tolerance()
    lost = ols.ask(5)
    ols.save(tmp_path / "ols.npz")
    ols = mojax.load(tmp_path / "ols.npz")
    run()

    result = ols.result()
    assert (result.status, len(result), result.num_solves) == ("converged", 60, len(set(told)))
    assert set(map(tuple, lost)) < set(told)
    np.testing.assert_array_equal(options[[x["row"] for x in result.solutions]], result.payoffs)
