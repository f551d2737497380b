"""One suite of properties, over every policy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from mojax import bandits
from mojax.bandits.driver import chunks
from tests.bandits import oracles

KEY, OTHER = jax.random.key(0), jax.random.key(1)
MEANS = bandits.six_arms().means
POLICIES = {
    "ucb1-star": bandits.ParetoUCB1Star(),
    "ucb1": bandits.ParetoUCB1(),
    "kl-ucb": bandits.ParetoKLUCB(),
    "thompson": bandits.ParetoThompson(),
    "linear": bandits.ScalarizedUCB1(),
    "chebyshev": bandits.ScalarizedUCB1("chebyshev"),
    "uniform": bandits.Uniform(),
    "gini": bandits.GeneralizedGini(),
}


@pytest.fixture(params=POLICIES.values(), ids=POLICIES)
def policy(request):
    return request.param


def pulls(policy, arms, key=KEY, num_steps=600, num_trials=512):
    return bandits.simulate(key, policy, arms, num_steps, num_trials, 1).pulls[:, -1]


def test_learners_pull_optimal_arms_ever_more(policy):
    runs = bandits.simulate(KEY, policy, bandits.six_arms(), 20_000, 64, 10)

    np.testing.assert_array_equal(runs.pulls.sum(2), np.tile(runs.steps, (64, 1)))
    assert (np.diff(runs.pulls, axis=1) >= 0).all()
    first, *_, last = np.diff(runs.regret().mean(0), prepend=0)
    if isinstance(policy, bandits.Uniform):
        np.testing.assert_allclose([first, last], 2000 * 0.4 / 6, 0.02)
    else:
        assert last < 0.75 * first


def test_identical_arms_are_pulled_alike(policy):
    # With no noise in the rewards, every choice is a tie.
    counts = pulls(policy, bandits.Bernoulli(np.tile([0.0, 1.0], (6, 1))), num_steps=20)

    oracles.assert_same_means(counts[:256], np.roll(counts[256:], 3, 1))
    assert counts.std(0).min() > 0


def test_the_order_of_the_arms_does_not_matter(policy):
    order = [3, 0, 5, 1, 2, 4]

    permuted = pulls(policy, bandits.Bernoulli(MEANS[order]), OTHER)

    oracles.assert_same_means(pulls(policy, bandits.six_arms())[:, order], permuted)


def test_a_trial_depends_only_on_the_key_and_its_index(policy, monkeypatch):
    many = bandits.simulate(KEY, policy, bandits.six_arms(), 900, 200, 3).pulls
    monkeypatch.setattr(chunks, "STRETCH", 1e-5)

    few = bandits.simulate(KEY, policy, bandits.six_arms(), 600, 70, 200).pulls

    np.testing.assert_array_equal(few[:, [99, 199]], many[:70, :2])
    assert len(np.unique(many[:, -1], axis=0)) > 190


def test_shifting_and_scaling_the_rewards_changes_nothing(policy):
    plain = pulls(policy, bandits.Gaussian(MEANS, [0.3, 0.3]))

    for means, std in [(MEANS + 10, [0.3, 0.3]), (MEANS * [100, 0.01], [30, 0.003])]:
        oracles.assert_same_means(plain, pulls(policy, bandits.Gaussian(means, std), OTHER))


@pytest.mark.slow
def test_negating_and_minimising_changes_nothing(policy):
    for arms, mirrored in [
        (bandits.Gaussian(MEANS, 0.3), bandits.Gaussian(MEANS * [1, -1], 0.3, minimize=[1])),
        (bandits.Gaussian(MEANS, 0.3), bandits.Gaussian(-MEANS - 1e9, 0.3, minimize=[0, 1])),
        (bandits.Bernoulli(MEANS), bandits.Bernoulli(1 - MEANS, minimize=[0, 1])),
    ]:
        oracles.assert_same_means(pulls(policy, arms), pulls(policy, mirrored, OTHER))


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(1, 1), (6, 2), (40, 3), (150, 2)], ids=str)
def test_the_simulator_runs_what_a_user_calls_step_by_step(policy, shape):
    arms = bandits.Bernoulli(np.random.default_rng(0).random(shape))

    def step(state, key):
        to_select, to_sample = jax.random.split(key)
        choice, state = policy.select(to_select, state)
        return policy.update(state, choice, arms.sample(to_sample, choice.arm)), choice.arm

    def trial(keys):
        return jnp.bincount(jax.lax.scan(step, policy.init(arms.spec), keys)[1], length=shape[0])

    by_hand = jax.jit(jax.vmap(trial))(jax.random.split(OTHER, (128, 800)))

    oracles.assert_same_means(pulls(policy, arms, KEY, 800, 128), np.asarray(by_hand))


@pytest.mark.slow
def test_jit_gives_the_same_trials(policy):
    def run(key, policy, arms):
        return bandits.simulate(key, policy, arms, 300, 70, 3).pulls

    arguments = KEY, policy, bandits.six_arms()
    np.testing.assert_array_equal(jax.jit(run)(*arguments), run(*arguments))


def ucb1(rng, t, counts, wins):
    """Auer, Cesa-Bianchi and Fischer's, with ties broken at random."""
    tried = np.maximum(counts, 1)
    index = np.where(counts, wins[..., 0] / tried + np.sqrt(2 * np.log(t) / tried), np.inf)
    return oracles.pick(rng, index == index.max(1, keepdims=True))


def thompson(prior):
    def choose(rng, t, counts, wins):
        return oracles.pick(
            rng, oracles.front(rng.beta(prior + wins, prior + counts[..., None] - wins))
        )

    return choose


def gaussian_thompson(rng, t, counts, wins):
    tried = np.maximum(counts, 1)[..., None]
    drawn = np.where(counts[..., None], rng.normal(wins / tried, 0.5 / np.sqrt(tried)), np.inf)
    return oracles.pick(rng, oracles.front(drawn))


@pytest.mark.parametrize(
    ("policy", "choose", "means"),
    [
        (bandits.ParetoUCB1Star(), ucb1, MEANS[:, :1]),
        (bandits.ParetoThompson(), thompson(1), MEANS),
        (bandits.ParetoThompson(prior=0.2), thompson(0.2), MEANS),
        (bandits.ParetoThompson("gaussian"), gaussian_thompson, MEANS),
    ],
    ids=["UCB1* is UCB1 with one objective", "beta", "small prior", "gaussian"],
)
def test_pulls_match_a_plain_implementation(policy, choose, means):
    ours = pulls(policy, bandits.Bernoulli(means), KEY, 150, 2048)

    oracles.assert_same_means(ours, oracles.play(choose, means, 150, 2048))


def test_strict_dominance_keeps_pulling_a_weakly_dominated_arm():
    arms = bandits.Gaussian([[0.3, 1], [0.3, 0]], 0)

    assert (pulls(bandits.ParetoUCB1Star(), arms)[:, 1] == 1).all()
    assert pulls(bandits.ParetoUCB1Star(strict=True), arms)[:, 1].mean() == pytest.approx(300, 0.02)


def test_only_chebyshev_finds_an_optimal_arm_inside_the_hull():
    arms = bandits.Gaussian([[1, 0], [0.4, 0.4], [0, 1], *[[0, 0]] * 3], [0.02, 0.02])

    linear, chebyshev = (
        pulls(POLICIES[name], arms)[:, 1].mean() for name in ("linear", "chebyshev")
    )

    assert linear < 30
    assert chebyshev > 300


@pytest.mark.parametrize("name", ["linear", "chebyshev"])
@pytest.mark.parametrize(
    "costs", [[5e3, 1e3, 6e3, 9e3, 9e3, 9e3], [7] * 6], ids=["known", "constant"]
)
def test_default_weights_suit_an_objective_without_noise(name, costs):
    means = np.column_stack([[1, 0.8, 0.1, 0, 0, 0], np.negative(costs)])

    counts = pulls(
        POLICIES[name], bandits.Gaussian(means, [0.1, 0]), num_steps=20_000, num_trials=8
    )

    assert counts[:, 2:].max() < 40
    assert (counts[:, 1].min() > 5000) == (costs[1] < costs[0])
