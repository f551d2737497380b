import dataclasses
import json
import pickle
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import mojax
from mojax import archive, bandits
from tests.problems import EXACT, ragged_problem

VERSION_1 = Path(__file__).with_name("version_1.npz")


def plant():
    factors = [
        (["pump"], [[0, 0], [5, 3]]),
        ([[("fan", 1)]], [[[0, 0], [2, 0.5], [3, 2]]]),
        (["pump", ("fan", 1)], np.where(np.arange(12).reshape(2, 3, 2) == 11, np.inf, 0)),
    ]
    actions = {"pump": ["off", "on"], ("fan", 1): 3}
    return mojax.from_factors(actions, factors, ["cooling", "noise"], "noise")


def everything():
    """What `version_1.npz` was made from."""
    graph, ols = plant(), mojax.LinearSupport(2, "bounded", objectives=["a", "b"], rtol=0.01)
    ols.tell(ols.ask(), [[3, 0], [0, 3]], [3.5, 3], ["first", {"x": np.arange(2)}])
    ols.ask()
    ccs = mojax.coverage_set(graph, EXACT, max_solves=2)
    return {
        "graph": graph,
        "ccs": ccs,
        "front": mojax.pareto_front(graph),
        "shortlist": mojax.pareto_front(graph).restrict("cooling >= noise"),
        "ols": ols,
        "coverage": ols.result(),
        "runs": bandits.simulate(
            jax.random.key(0), bandits.ParetoUCB1Star(), bandits.six_arms(), 20, 2, 2
        ),
        "found": bandits.identify(
            jax.random.key(0), bandits.APE(max_samples=9), bandits.six_arms()
        ),
        "team": bandits.simulate(
            jax.random.key(0), bandits.GraphThompson(), bandits.NoisyGraph(graph), 4
        ),
        "solvers": [
            mojax.BranchAndBound(2),
            mojax.WeightedMiniBucket(3),
            mojax.DualDecomposition(),
        ],
    }


def experiments():
    """Likewise. Each has five observations, and one pull pending."""
    policies = [
        bandits.ParetoUCB1Star(),
        bandits.ParetoUCB1(),
        bandits.ParetoKLUCB(),
        bandits.ParetoThompson(),
        bandits.ScalarizedUCB1(),
        bandits.GeneralizedGini(),
        bandits.Uniform(),
        bandits.APE(),
    ]
    policies += [
        rule(30)
        for rule in (
            bandits.UniformAllocation,
            bandits.SuccessiveRejects,
            bandits.SuccessiveHalving,
        )
    ]
    runs = [bandits.Experiment(policy, ["a", "b", "c"], 2, bounds=(0, 1)) for policy in policies]
    runs.append(bandits.GraphExperiment(bandits.GraphThompson(), plant(), std=1))
    for run in runs:
        go_on(run)
        run.ask()
    return runs


def go_on(run):
    rng, asked = np.random.default_rng(0), []
    for _ in range(5):
        asked.append(run.ask())
        run.tell(asked[-1], rng.random(2 if isinstance(run, bandits.Experiment) else (3, 2)))
    return asked


def again(tmp_path, value):
    mojax.save(tmp_path / "value.npz", value)
    return mojax.load(tmp_path / "value.npz")


def assert_same(first, second):
    leaves, trees = zip(*map(jax.tree.flatten, (first, second)), strict=True)
    assert trees[0] == trees[1]
    np.testing.assert_equal(*leaves)


@pytest.mark.slow
def test_everything_comes_back_whole(tmp_path):
    saved = everything()

    loaded = again(tmp_path, saved)

    for each in saved, loaded:
        each["ols"] = each["ols"].result().payoffs
        each["coverage"] = vars(each["coverage"]) | {"message": ""}
    assert_same(saved, loaded)


def test_a_file_of_version_1_opens_and_its_runs_go_on():
    loaded = mojax.load(VERSION_1)

    assert_same(loaded["graph"], plant())
    assert loaded["ccs"].status == mojax.Status.MAX_SOLVES
    resumed = mojax.coverage_set(plant(), EXACT, resume=loaded["ccs"])
    assert resumed.payoffs.tolist() == [[7, 3.5], [2, 0.5], [0, 0]]
    assert loaded["front"].choose("cooling", limits={"noise": 2}).action == {
        "pump": "off",
        ("fan", 1): 2,
    }
    assert loaded["shortlist"].payoffs.tolist() == [[7, 3.5]]
    assert loaded["ols"].ask().tolist() == [[0.5, 0.5]]
    assert loaded["coverage"].best_solution([0, 1])["x"].tolist() == [0, 1]
    assert loaded["runs"].pulls.sum(-1).tolist() == [[10, 20]] * 2
    assert (loaded["runs"].state.counts == loaded["runs"].pulls[:, -1]).all()
    assert loaded["solvers"][1] == mojax.WeightedMiniBucket(3)
    assert (loaded["found"].num_samples, loaded["found"].stopped) == (9, False)
    assert loaded["team"].posterior_graph().labels == plant().labels


@pytest.mark.slow
def test_experiments_of_version_1_go_on_as_new_ones_do():
    loaded = mojax.load(VERSION_1.with_name("version_1_experiments.npz"))

    assert list(map(go_on, loaded)) == list(map(go_on, experiments()))


@pytest.mark.parametrize("seed", range(3))
def test_a_ragged_graph_with_a_mask_and_ceilings_is_the_same_problem(tmp_path, seed):
    graph = ragged_problem(seed, 2, forbidden=0.1).graph.with_mask(np.eye(7, 4, 1) == 0)
    graph = dataclasses.replace(graph, ceilings=(np.inf, 9.0))

    assert_same(again(tmp_path, graph), graph)


class Own(NamedTuple):
    count: int


def test_users_values_keep_their_types_and_their_classes_become_named_tuples(tmp_path):
    plain = {(1, "a"): [None, True, -np.inf, 2**70, "é\0"], 2.5: [np.ones(2), np.zeros(2)]}
    arrays = jnp.ones(2, jnp.bfloat16), jax.random.key(3), Own(4)

    loaded, (half, key, own) = again(tmp_path, (plain, arrays))

    assert repr(loaded) == repr(plain)
    assert (half.dtype, half.tolist(), key, repr(own)) == (
        jnp.bfloat16,
        [1, 1],
        arrays[1],
        "Own(count=4)",
    )


def test_an_optimiser_is_saved_as_its_description(tmp_path):
    ccs = dataclasses.replace(
        mojax.coverage_set(plant()), solver=mojax.DualDecomposition(optax.sgd(1))
    )

    assert again(tmp_path, ccs).solver.startswith("DualDecomposition(")


def test_what_needs_code_is_refused_and_the_earlier_file_stays(tmp_path):
    again(tmp_path, "earlier")

    with pytest.raises(TypeError, match="holds no code"):
        again(tmp_path, {"policy": print})

    assert [mojax.load(path) for path in tmp_path.iterdir()] == ["earlier"]


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def write_archive(path, version, **arrays):
    header = json.dumps({"format": "mojax", "version": version, "value": {"array": "a"}})
    np.savez(path, header=np.frombuffer(header.encode(), np.uint8), **arrays)


def test_loading_runs_no_code(tmp_path):
    write_archive(tmp_path / "a.npz", 1, a=np.array([Touch(tmp_path / "ran")]))
    (tmp_path / "b.npz").write_bytes(pickle.dumps(Touch(tmp_path / "ran")))

    for name in "a.npz", "b.npz":
        with pytest.raises(ValueError, match=f"Cannot load .*{name}"):
            mojax.load(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_a_later_version_and_a_file_past_the_limit_are_refused(tmp_path, monkeypatch):
    write_archive(tmp_path / "a.npz", 2)

    with pytest.raises(ValueError, match="Upgrade mojax"):
        mojax.load(tmp_path / "a.npz")
    monkeypatch.setattr(archive, "MAX_BYTES", 100)
    with pytest.raises(ValueError, match="the limit is 100"):
        mojax.load(VERSION_1)
