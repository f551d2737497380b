import itertools

import numpy as np
import pytest

import mojax
from tests.problems import one_agent, ragged_problem


@pytest.mark.parametrize(
    ("suffix", "atol"), [(".LG", 1e-14), (".uai.gz", 1e-13), (".LG.bz2", 1e-14)]
)
def test_a_written_graph_reads_back_as_the_same_problem(tmp_path, suffix, atol):
    problem = ragged_problem(3, 3, forbidden=0.05)
    mask = np.ones((7, 4), bool)
    mask[problem.actions.index(4), 2] = False
    paths = [tmp_path / f"{name}{suffix}" for name in "abc"]

    mojax.write(problem.graph.with_mask(mask), *paths)

    actions = np.array(list(itertools.product(*map(range, problem.actions))))
    found = mojax.payoff(mojax.read(*paths, minimize=np.flatnonzero(problem.signs < 0)), actions)
    expected = problem.payoff(actions)
    allowed = np.isfinite(expected).all(1) & mask[range(7), actions].all(1)
    assert 0 < allowed.sum() < len(allowed)
    np.testing.assert_array_equal(np.isfinite(found).all(1), allowed)
    np.testing.assert_allclose(found[allowed], expected[allowed], rtol=0, atol=atol)


def test_toulbar2_finds_the_same_optimum_in_a_written_file(tmp_path):
    toulbar2 = pytest.importorskip("pytoulbar2")
    graph = mojax.random_graph(0, 12, num_objectives=1, num_actions=3)
    mojax.write(graph, tmp_path / "model.uai")

    network = toulbar2.CFN(resolution=7)
    network.Read(str(tmp_path / "model.uai"))

    assert network.Solve()[0] == mojax.pareto_front(graph).actions[0].tolist()


def test_a_refused_write_replaces_no_file(tmp_path):
    (tmp_path / "a.uai").write_text("earlier")

    with pytest.raises(ValueError, match=r"Write a \.LG file"):
        mojax.write(one_agent([[1, 900]]), tmp_path / "a.uai", tmp_path / "b.uai")
    with pytest.raises(ValueError, match="a different path for each"):
        mojax.write(one_agent([[1, 9]]), tmp_path / "a.uai", tmp_path / "a.uai")

    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
