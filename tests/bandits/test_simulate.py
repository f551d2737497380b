import _thread
import threading

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from mojax import bandits, loops

KEY, POLICY, ARMS = jax.random.key(0), bandits.ParetoUCB1Star(), bandits.six_arms()


class Fixed:
    """No subclass of `Policy`, and no pytree."""

    def __init__(self, arm, increment=1):
        self.arm, self.increment = arm, increment

    def init(self, spec):
        return {"calls": 0}

    def select(self, key, state):
        return bandits.Choice(self.arm), state

    def update(self, state, choice, reward):
        return {"calls": state["calls"] + self.increment}


@pytest.mark.parametrize(
    ("sizes", "spacing", "expected"),
    [
        ((10, 4), "linear", [2, 5, 7, 10]),
        ((3, 100), "linear", [1, 2, 3]),
        ((1e3, 4), "log", [1, 10, 100, 1000]),
        ((12, 8), "log", [1, 2, 3, 4, 5, 6, 8, 12]),
        ((50, 1), "log", [50]),
        ((700, 700), "log", range(1, 701)),
    ],
)
def test_checkpoints(sizes, spacing, expected):
    runs = bandits.simulate(KEY, POLICY, ARMS, sizes[0], 2, sizes[1], spacing=spacing)

    assert runs.steps.tolist() == runs.pulls[1].sum(1).tolist() == list(expected)


def test_other_sizes_means_and_parameters_compile_nothing(compilations):
    bandits.simulate(KEY, POLICY, ARMS, 10)
    arms, policy = bandits.Bernoulli(ARMS.means / 2), bandits.ParetoUCB1Star(exploration=1)
    compilations.clear()

    bandits.simulate(KEY, policy, arms, 1000, 300, 7)

    assert not compilations


def test_records_and_the_last_state_come_back():
    runs = bandits.simulate(
        KEY, POLICY, ARMS, 5000, 70, 5, record=lambda x: {"n": x.counts, "m": x.means}
    )

    np.testing.assert_array_equal(runs.records["n"], runs.pulls)
    np.testing.assert_array_equal(runs.state.counts, runs.pulls[:, -1])
    np.testing.assert_allclose(runs.state.means, runs.records["m"][:, -1], 1e-6)
    np.testing.assert_allclose(runs.state.means.mean(0), ARMS.means, atol=0.03)


def test_one_program_sweeps_means_and_parameters():
    means, explorations = np.stack([ARMS.means, ARMS.means[::-1]]), np.array([0.5, 2, 8])

    def run(means, exploration):
        policy = bandits.ParetoUCB1Star(exploration=exploration)
        runs = bandits.simulate(KEY, policy, bandits.Bernoulli(means), 400, 20, 4)
        return runs, runs.summary([1, 2])

    chex.clear_trace_counter()
    sweep = jax.jit(jax.vmap(jax.vmap(chex.assert_max_traces(run, 1), (None, 0)), (0, None)))
    sweep(means / 2, explorations + 1)
    runs, summaries = sweep(means, explorations)

    for at in np.ndindex(2, 3):
        alone, summary = run(means[at[0]], explorations[at[1]])
        np.testing.assert_array_equal(runs.pulls[at], alone.pulls)
        np.testing.assert_allclose(runs.regret()[at], alone.regret(), 1e-5)
        for name, estimate in summary.items():
            np.testing.assert_allclose([x[at] for x in summaries[name]], estimate, 1e-3, 1e-6)


def test_a_trace_turns_bad_numbers_into_nan():
    def run(mean, reward, exploration):
        policy = bandits.ParetoUCB1Star(exploration=exploration)
        arms = bandits.Custom(
            lambda key, arm: jnp.full(1, reward), jnp.array([[0.0], [mean]]), bounds=(0, 1)
        )
        return bandits.simulate(KEY, policy, arms, 10, num_checkpoints=1).regret()[0, 0]

    regrets = jax.vmap(run)(*jnp.array([[1, 1, 2], [1.5, 1, 2], [1, jnp.nan, 2], [1, 1, -1]]).T)

    assert np.isnan(regrets).tolist() == [False, True, True, True]


def test_a_plain_object_is_run_as_it_is_now():
    policy = Fixed(2)
    first = bandits.simulate(KEY, policy, ARMS, 9, 2, 1)
    policy.arm = 4

    assert first.pulls[0, 0].tolist() == [0, 0, 9, 0, 0, 0]
    assert first.state["calls"].tolist() == [9, 9]
    assert bandits.simulate(KEY, policy, ARMS, 9, 2, 1).pulls[0, 0, 4] == 9


def test_what_a_function_closes_over_is_read_at_each_run(compilations):
    def sample(key, arm):
        return jax.jit(lambda arm: jnp.asarray(inner)[arm])(arm) + outer[arm]

    def means():
        runs = bandits.simulate(KEY, POLICY, bandits.Custom(sample, [[0], [0]], std=1), 2)
        return runs.state.means[0, :, 0].tolist()

    inner, outer = np.array([[1.0], [2]]), jnp.array([[10.0], [20]])
    assert means() == [11, 22]
    outer = 2 * outer
    compilations.clear()
    assert means() == [21, 42]
    assert not compilations
    inner = 2 * inner
    assert means() == [22, 44]


def test_vmap_reaches_closures_and_plain_objects():
    def run(arm, reward):
        arms = bandits.Custom(lambda key, arm: jnp.full(1, reward), [[0], [0]], std=1)
        last = Fixed(arm)
        last.init, last.update = lambda spec: 0.0, lambda state, choice, reward: reward[0]
        runs = bandits.simulate(KEY, last, arms, 3, 1, 1, record=lambda state: state + arm)
        return runs.pulls[0, 0], runs.records[0, 0]

    pulls, records = jax.vmap(run)(jnp.array([0, 1]), jnp.array([5.0, 7.0]))

    assert (pulls.tolist(), records.tolist()) == ([[3, 0], [0, 3]], [5, 8])


def test_a_state_may_hold_a_key_and_integers_of_any_width():
    class Keeper(bandits.Policy):
        def __init__(self, seed):
            self.key = jax.random.key(seed)

        def init(self, spec):
            return self.key, jnp.int32(0)

        def select(self, key, state):
            return bandits.Choice(jax.random.randint(state[0], (), 0, 2)), (key, state[1])

        def update(self, state, choice, reward):
            return state[0], state[1] + choice.arm

    runs = bandits.simulate(KEY, Keeper(1), bandits.Gaussian([[1e6], [1e6]], 1), 100, 8)

    assert runs.state[1].tolist() == runs.pulls[:, -1, 1].tolist()
    assert 40 < runs.state[1].mean() < 60


def test_a_subclass_may_change_a_default_without_an_annotation():
    class Greedy(bandits.ParetoUCB1Star):
        exploration = 0.1

    assert Greedy().exploration == 0.1


def test_a_policy_may_use_any_jax_operation():
    class SecondLeastPulled(bandits.AveragingPolicy):
        rank: int = 1

        def select(self, key, state):
            return bandits.Choice(
                jnp.argsort(state.counts, stable=True)[: self.rank + 1][-1]
            ), state

    runs = bandits.simulate(KEY, SecondLeastPulled(), ARMS, 50, 3, 1)

    assert runs.pulls[:, 0].tolist() == [[0, 10, 10, 10, 10, 10]] * 3


@pytest.mark.slow
def test_the_form_for_other_devices_gives_the_same_trials(monkeypatch):
    expected = bandits.simulate(KEY, POLICY, ARMS, 300, 100).pulls
    monkeypatch.setattr(loops.jax, "default_backend", lambda: "gpu")
    jax.clear_caches()

    try:
        np.testing.assert_array_equal(bandits.simulate(KEY, POLICY, ARMS, 300, 100).pulls, expected)
    finally:
        jax.clear_caches()


def test_progress_counts_pulls(capsys):
    bandits.simulate(KEY, POLICY, ARMS, 1000, 100)
    assert not capsys.readouterr().err

    bandits.simulate(KEY, POLICY, ARMS, 1000, 100, progress=True)
    assert "100k/100k pulls" in capsys.readouterr().err


def test_ctrl_c_stops_every_thread():
    bandits.simulate(KEY, POLICY, ARMS, 1)
    before, timer = threading.active_count(), threading.Timer(0.3, _thread.interrupt_main)
    timer.start()

    with pytest.raises(KeyboardInterrupt):
        bandits.simulate(KEY, POLICY, ARMS, 10**9, 1000)

    timer.join()
    assert threading.active_count() == before


def rarely_nan(key, arm):
    return jnp.where((arm == 1) & (jax.random.uniform(key, (1,)) < 0.01), jnp.nan, 0)


@pytest.mark.parametrize(
    ("change", "text"),
    [
        (
            {"arms": bandits.Custom(rarely_nan, [[0], [0]], std=1), "num_steps": 10**9},
            "Arm 1 .*NaN",
        ),
        ({"arms": bandits.Custom(rarely_nan, [[0, 0]], std=1)}, "each of the 2 objectives"),
        ({"arms": ARMS.means}, "`arms` must be arms"),
        ({"policy": Fixed(6)}, "outside 0 to 5"),
        ({"policy": Fixed(1.0)}, "one integer arm"),
        ({"policy": Fixed(0, 0.5)}, r"`init` gave .*int.*`update` gave .*float"),
        ({"policy": bandits.ParetoUCB1Star}, "Expected an instance"),
        ({"key": 0}, "`key` must be one JAX key"),
        ({"num_steps": 0}, "`num_steps` must be a whole number"),
        ({"num_steps": 2**31}, "`num_steps` must be a whole number"),
        ({"num_trials": 2.5}, "`num_trials` must be a whole number"),
        ({"num_trials": 10**6, "num_steps": 10**6, "num_checkpoints": 10**6}, "the limit is 8 GiB"),
        ({"spacing": "cubic"}, "`spacing` must be one of"),
    ],
)
def test_bad_input_is_named(change, text):
    with pytest.raises((ValueError, TypeError), match=text):
        bandits.simulate(**{"key": KEY, "policy": POLICY, "arms": ARMS, "num_steps": 10} | change)


@pytest.mark.slow
def test_counts_means_and_regret_stay_right_past_float32s_integers():
    num_steps, arms = 2**24 + 2**21 + 1, bandits.Gaussian([[0.7, 10.1], [0.2, 9.1]], 0.01)

    runs = bandits.simulate(KEY, POLICY, arms, num_steps, 2, 2)

    assert runs.state.counts.tolist() == runs.pulls[:, -1].tolist() == [[num_steps - 1, 1]] * 2
    np.testing.assert_allclose(runs.state.means[:, 0], [[0.7, 10.1]] * 2, atol=2e-5)
    assert bandits.regret([1, num_steps], [[1], [0]]) == num_steps
