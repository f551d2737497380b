import jax
import numpy as np
import pandas as pd
import pytest

import mojax
from mojax import bandits
from tests.bandits.test_identification import FirstToWin

ARMS, OBJECTIVES = ["Drug A", "=b", 0.5, 7], ["gain", "harm"]
MEANS = dict(zip(ARMS, [[0.8, 0.6], [0.5, 0.2], [0.3, 0.7], [0.2, 0.5]], strict=True))
QUICK = [bandits.ScalarizedUCB1(), bandits.APE(), bandits.SuccessiveRejects(150)]
OTHERS = [
    bandits.ParetoUCB1Star(),
    bandits.ParetoUCB1(),
    bandits.ParetoKLUCB(),
    bandits.ParetoThompson(),
]
OTHERS += [
    bandits.Uniform(),
    bandits.GeneralizedGini(),
    bandits.SuccessiveHalving(150),
    bandits.UniformAllocation(150),
]
each_policy = pytest.mark.parametrize(
    "policy", [*QUICK, *(pytest.param(x, marks=pytest.mark.slow) for x in OTHERS)], ids=type
)


def start(policy):
    return bandits.Experiment(policy, ARMS, OBJECTIVES, bounds=(0, 1), minimize="harm", seed=3)


def play(run, num_rounds, seed):
    """Asks in batches, and tells some of what is pending, in any order. Returns what was asked."""
    rng, asked = np.random.default_rng(seed), []
    for _ in range(num_rounds):
        asked += run.ask_many(3)
        arms = [run.pending[k] for k in rng.permutation(len(run.pending))[: rng.integers(7)]]
        run.tell_many(arms, [rng.random(2) < MEANS[arm] for arm in arms])
    return asked


@each_policy
def test_saving_and_loading_changes_no_later_choice(tmp_path, policy):
    run = start(policy)
    play(run, 15, 0)
    run.ask()
    run.save(tmp_path / "run.npz")

    loaded = mojax.load(tmp_path / "run.npz")

    assert loaded.pending == run.pending != []
    assert play(loaded, 25, 1) == play(run, 25, 1)
    np.testing.assert_equal(
        *(list(map(np.asarray, jax.tree.leaves(x.state))) for x in (loaded, run))
    )
    assert repr(loaded) == repr(run)


@each_policy
def test_a_replayed_history_gives_the_same_knowledge(tmp_path, policy):
    run = start(policy)
    play(run, 40, 0)
    run.to_csv(tmp_path / "history.csv")

    for table in tmp_path / "history.csv", run.to_pandas():
        again = start(policy)
        again.replay(table)

        np.testing.assert_array_equal(again.means, run.means)
        assert again.pareto_set == run.pareto_set
        learnt = getattr(again.state, "averages", again.state)
        assert (
            isinstance(policy, bandits.Uniform)
            or learnt.counts.reshape(-1, 4).sum(0).tolist() == run.counts.tolist()
        )


def test_a_budget_counts_pending_pulls_and_phases_wait_for_their_rewards():
    run, sizes = start(bandits.SuccessiveRejects(150)), []
    rng = np.random.default_rng(0)

    while arms := run.ask_many(1000):
        assert (run.ask(), run.done) == (None, False)
        run.cancel(arms[0])
        assert run.ask_many(5) == arms[:1]
        run.tell_many(arms, [MEANS[arm] + rng.uniform(-0.1, 0.1, 2) for arm in arms])
        sizes.append(len(arms))

    assert sizes == [4 * 24, 3 * (31 - 24), 2 * (47 - 31)]
    assert (run.stopped, run.pareto_set) == (True, ["Drug A", "=b"])


def test_a_late_reward_goes_to_the_weight_that_asked_for_it():
    run = start(bandits.ScalarizedUCB1())
    arms = run.ask_many(30)
    choices = [choice for waiting in run._pending.values() for choice in waiting]

    run.tell_many(arms[::-1], np.zeros((30, 2)))

    expected = np.zeros((11, 4))
    np.add.at(expected, tuple(np.array([(x.memo, x.arm) for x in choices]).T), 1)
    np.testing.assert_array_equal(run.state.counts, expected)


def test_a_policy_of_your_own_is_given_again_after_loading(tmp_path):
    run = start(FirstToWin())
    first = run.ask()
    run.save(tmp_path / "run.npz")
    loaded = mojax.load(tmp_path / "run.npz")

    with pytest.raises(ValueError, match=r"use\(policy\)"):
        loaded.ask()
    with pytest.raises(ValueError, match="another state"):
        loaded.use(bandits.APE())
    loaded.use(FirstToWin())

    assert loaded.ask() == run.ask()
    loaded.tell(first, {"harm": 1, "gain": 1})
    assert (loaded.done, loaded.pareto_set, loaded.ask()) == (True, [first], None)


def test_a_new_rule_judges_the_history_afresh():
    run, rng = bandits.Experiment(bandits.APE(0.5), 2, 2, std=1), np.random.default_rng(0)
    while (arm := run.ask()) is not None:
        run.tell(arm, rng.normal(arm, size=2))

    run.use(bandits.APE(1e-9))

    assert not run.done
    assert run.state.averages.counts.tolist() == run.counts.tolist()


def test_awkward_names_survive_a_history(tmp_path):
    arms, path = ["# 1", "3.1", "3.10", "b;c"], tmp_path / "history.csv"
    run, again = (bandits.Experiment(QUICK[0], arms, ["x"], std=1) for _ in "ab")
    run.tell_many(arms, [1, 2, 3, 4])
    run.to_csv(path)

    again.replay(path)

    assert again.means.tolist() == run.means.tolist()
    for row, message in ("# 1,5", "a comment or a row"), ("3.100,5", "No arm is '3.100'"):
        path.write_text(f"arm,x\n{row}")
        with pytest.raises(ValueError, match=message):
            again.replay(path)


def test_a_history_as_a_person_types_it(tmp_path):
    text = "\ufeffDay; Harm ;ARM;gain\r\n\r\nMon;0,25;drug  a;1\r\nTue;0;0,50;50%\r\n"
    (tmp_path / "history.csv").write_bytes(text.encode())
    run = start(QUICK[0])

    run.replay(tmp_path / "history.csv")

    np.testing.assert_equal(run.means[[0, 2]], [[1, 0.25], [0.5, 0]])
    assert run.pareto_set == ARMS


@pytest.mark.parametrize(
    ("arm", "reward", "message"),
    [("c", [0, 0], "No arm is 'c'"), (7, [0, np.nan], "NaN"), (7, [0, 2], "outside its bounds")],
)
def test_a_bad_observation_changes_nothing(arm, reward, message):
    run = start(QUICK[0])
    good = run.ask()

    with pytest.raises(ValueError, match=message):
        run.tell_many([good, arm], [[1, 0], reward])
    with pytest.raises(ValueError, match=f"Row 1: .*{message}"):
        run.replay(pd.DataFrame([[good, 1, 0], [arm, *reward]], columns=["arm", *OBJECTIVES]))

    assert (run.pending, run.num_observations, run.state.counts.sum()) == ([good], 0, 0)
