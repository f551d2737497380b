import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import mojax
from mojax import bandits, meshes
from tests import datasets
from tests.bandits import oracles

KEY = jax.random.key(0)
MEANS = bandits.six_arms().means
BUDGETED = [bandits.UniformAllocation, bandits.SuccessiveRejects, bandits.SuccessiveHalving]


def leads(means):
    """M(i, j), infinite where i is j."""
    return (means[:, None] - means).max(-1) + np.diag(np.full(len(means), np.inf))


def ape_margins(means, counts, radius, tolerance):
    """As the rule is stated, from all pairs. Returns each arm's z, and each one's best rival."""
    b, raised = radius(counts), (means[:, None] + tolerance - means).max(-1) + leads(0 * means)
    keep, drop = (raised - b).min(1) - b, (-leads(means) - b).max(1) - b
    return np.where(oracles.front(means), keep, np.maximum(keep, drop)), (raised - b).argmin(1)


@pytest.mark.parametrize(
    ("size", "tolerance"), [(7, 0), (7, 0.8), pytest.param(40, 1, marks=pytest.mark.slow)]
)
def test_ape_makes_the_choices_of_the_stated_rule(size, tolerance):
    rng = np.random.default_rng(size)
    truth, std = rng.normal(size=(size, 3)) * 4, np.array([1, 2, 0.5])
    run = bandits.Experiment(bandits.APE(0.1, tolerance=tolerance * std), size, 3, std=std)

    def radius(n):
        return np.sqrt((n + 4) * (np.log(1 + n / 4) + 2 * np.log(3 * size / 0.1))) / n

    while True:
        if run.counts.all():
            margins, rivals = ape_margins(run.means / std, run.counts, radius, tolerance)
            assert run.done == (margins.min() >= 0)
            if run.done:
                break
            # Both arms of a pair may be the least decided.
            firsts = np.flatnonzero(margins < margins.min() + 1e-4)
            pairs = np.column_stack([firsts, rivals[firsts]])
            allowed = pairs[run.counts[pairs] == run.counts[pairs].min(1, keepdims=True)]
        else:
            allowed = np.flatnonzero(run.counts == 0)
        arm = run.ask()
        assert arm in allowed
        run.tell(arm, (truth[arm] + rng.normal(size=3)) * std)

    assert run.num_observations > 5 * size
    assert set(np.flatnonzero(oracles.front(truth))) <= set(run.pareto_set)


def test_the_radii_are_as_stated():
    spec, n = bandits.six_arms().spec, np.array([1.0, 30, 1e6])
    expected = {
        "union": np.sqrt(2 * np.log(4 * 12 * n**2 / 0.01) / n),
        "authors": np.sqrt((2 * np.log(100) + 3 * np.log(np.log(100)) + np.log(1 + np.log(n))) / n),
    }

    for name, radii in expected.items():
        np.testing.assert_allclose(bandits.APE(radius=name).radius_at(n, spec), radii, 1e-5)


def test_the_default_radius_holds_at_all_times_and_is_not_loose():
    n, spec = np.arange(1, 3001), bandits.Gaussian([[0.0]], 1).spec
    means = np.random.default_rng(0).normal(size=(3000, len(n))).cumsum(1) / n

    crossed = (abs(means) > np.asarray(bandits.APE(0.2).radius_at(n, spec))).any(1).mean()

    assert 0.08 < crossed < 0.2


CLOSE = [[0.6, 0.3], [0.3, 0.6], [0.5, 0.2], [0.45, 0.45]]
INSTANCES = {
    "easy": (bandits.Gaussian(np.multiply(CLOSE, 10), 1), None),
    "near ties": (bandits.Gaussian([[1, 0], [0.99, -0.01], [0, 1], [0.5, -0.6]], 1), 0.4),
    "correlated": (
        bandits.Gaussian(np.multiply(CLOSE, 6), covariance=[[1, 0.95], [0.95, 1]]),
        None,
    ),
    "opposed": (bandits.Gaussian(np.multiply(CLOSE, 6), covariance=[[1, -1], [-1, 1]]), None),
    "bernoulli": (bandits.Bernoulli(np.clip(np.multiply(CLOSE, 2) - 0.3, 0, 1)), None),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", INSTANCES)
def test_the_error_rate_is_at_most_delta(name):
    arms, tolerance = INSTANCES[name]

    found = bandits.identify(KEY, bandits.APE(0.05, tolerance=tolerance), arms, 4000)

    truth = oracles.front(arms.means)
    is_near = [
        oracles.front(arms.means + (tolerance or 0) * np.eye(4)[:, [k]])[k] for k in range(4)
    ]
    is_right = ((found.pareto_set >= truth) & (found.pareto_set <= is_near)).all(1)
    assert found.stopped.all()
    assert is_right.mean() >= 0.95
    np.testing.assert_array_equal(found.correct(), is_right)


def test_a_tie_hits_the_cap_and_says_so():
    arms = bandits.Gaussian([[1, 0], [1, 0], [0, 9], [-9, -9]], 1)

    found = bandits.identify(KEY, bandits.APE(max_samples=700), arms, 200)

    assert not found.stopped.any()
    assert (found.num_samples == 700).all()
    assert (found.pareto_set[:, 2:] == [True, False]).all()
    assert found.summary()["capped"].mean == 1
    assert found.summary()["error"].mean > 0.3 > found.summary()["stopped_wrong"].mean == 0


def test_a_trial_depends_only_on_the_key_and_its_index(monkeypatch):
    arms, rule = INSTANCES["easy"][0], bandits.APE(0.05)
    many = bandits.identify(KEY, rule, arms, 300)
    monkeypatch.setattr(meshes, "num_cores", lambda: 3)

    few = bandits.identify(KEY, rule, arms, 70)
    swept = jax.jit(jax.vmap(lambda x: bandits.identify(KEY, bandits.APE(x), arms, 5)))(
        jnp.array([0.05, 1e-6])
    )

    assert many.num_samples.std() > 5
    np.testing.assert_array_equal(few.pulls, many.pulls[:70])
    np.testing.assert_array_equal(many.state.averages.counts, many.pulls)
    np.testing.assert_array_equal(swept.pulls[0], many.pulls[:5])
    assert swept.num_samples[1].mean() > swept.num_samples[0].mean()
    assert swept.correct().all()


def eliminate(rewards, budget, halving):
    """The stated rules, on each arm's stream of rewards [arm, pull, objective]."""
    size = len(rewards)
    active, accepted, pulls, n = list(range(size)), [], np.zeros(size, int), 0
    while len(active) > 1:
        if halving:
            n += budget // (len(active) * math.ceil(math.log2(size)))
        else:
            n = math.ceil((budget - size) / ((0.5 + sum(1 / np.arange(2, size + 1))) * len(active)))
        pulls[active], big = n, leads(rewards[active, :n].mean(1))
        behind = -big.min(1)
        gaps = np.minimum(big, np.maximum(big.T, 0) + np.maximum(behind, 0)).min(1)
        order = np.lexsort([behind > 0, np.where(behind > 0, behind, gaps).round(12)])
        count = -(-len(active) // 2) if halving else len(active) - 1
        accepted += [active[k] for k in order[count:] if behind[k] < 0]
        active = [active[k] for k in order[:count]]
    return sorted(accepted + active), pulls


@pytest.mark.parametrize("rule", BUDGETED[1:])
def test_fixed_budget_rules_make_the_stated_eliminations(rule):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        # With a few optimal arms among many, two of them seldom share the largest gap.
        rewards = (
            rng.normal(size=(9, 1, 1)) * 2
            + rng.normal(size=(9, 1, 2)) / 2
            + rng.normal(size=(9, 200, 2))
        )
        run = bandits.Experiment(rule(200), 9, 2, std=1)

        while (arm := run.ask()) is not None:
            run.tell(arm, rewards[arm, run.counts[arm]])

        chosen, pulls = eliminate(rewards, 200, rule is bandits.SuccessiveHalving)
        assert (run.pareto_set, sorted(run.counts)) == (chosen, sorted(pulls))
        np.testing.assert_array_equal(
            run.counts[~oracles.front(run.means)], pulls[~oracles.front(run.means)]
        )


@pytest.mark.parametrize("rule", BUDGETED)
def test_no_rule_exceeds_its_budget_and_the_error_falls(rule):
    errors = []
    for budget in 6, 7, 17, 200, 1000, 4000:
        found = bandits.identify(KEY, rule(budget), bandits.six_arms(), 512)

        assert found.stopped.all()
        assert budget - 12 <= found.num_samples.min() <= found.num_samples.max() <= budget
        errors.append(found.summary()["error"].mean)

    assert errors[2] > errors[3] > errors[4] > errors[5] < 0.02


@pytest.mark.parametrize(
    "rule", [bandits.APE(max_samples=9), bandits.SuccessiveHalving(30)], ids=type
)
def test_ties_are_broken_uniformly(rule):
    found = bandits.identify(KEY, rule, bandits.Bernoulli(np.tile([0.0, 1.0], (6, 1))), 2000)

    oracles.assert_same_means(found.pulls[:1000], np.roll(found.pulls[1000:], 1, 1))
    assert found.pulls.std(0).min() > 0


@pytest.mark.slow
@pytest.mark.parametrize("rule", [bandits.APE(), bandits.SuccessiveRejects(300)], ids=type)
def test_units_directions_and_a_single_arm(rule):
    plain = bandits.identify(KEY, rule, bandits.Gaussian(MEANS, 0.2), 512)
    moved = bandits.Gaussian(MEANS * [1e4, -1e-3] + [0, 50], [2e3, 2e-4], minimize=1)

    oracles.assert_same_means(
        plain.pulls, bandits.identify(jax.random.key(1), rule, moved, 512).pulls
    )
    lone = bandits.identify(KEY, rule, bandits.Gaussian([[1.0]], 1))
    assert (lone.pareto_set.all(), lone.stopped.all()) == (True, True)
    exact = bandits.identify(KEY, rule, bandits.Gaussian(MEANS, 0))
    assert (exact.correct().all(), exact.stopped.all()) == (True, True)


class FirstToWin(bandits.Rule):
    def init(self, spec):
        return jnp.zeros(spec.num_arms, bool)

    def select(self, key, state):
        return bandits.Choice(bandits.pick(key, ~state | state.all())), state

    def update(self, state, choice, reward):
        return state.at[choice.arm].set(reward.min() > 0)

    def done(self, state):
        return state.any()

    def recommend(self, state):
        return state


def test_a_rule_of_your_own_ends_at_once_when_it_is_done(tmp_path):
    found = bandits.identify(KEY, FirstToWin(), bandits.six_arms(), 5000)
    found.save(tmp_path / "found.npz")

    assert (found.pareto_set.sum(1) == 1).all()
    mean, error = mojax.load(tmp_path / "found.npz").summary()["num_samples"]
    assert abs(mean - 1 / MEANS.prod(1).mean()) < 4 * error


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bandits.APE(1), "`delta` must be between 0 and 1"),
        (lambda: bandits.APE(tolerance=-1), "`tolerance` must be at least 0"),
        (lambda: bandits.SuccessiveRejects(2.5), "`budget` must be a whole number"),
        (
            lambda: bandits.identify(KEY, bandits.SuccessiveRejects(5), bandits.six_arms()),
            "each of 6 arms",
        ),
        (lambda: bandits.identify(KEY, bandits.Uniform(), bandits.six_arms()), "done, recommend"),
        (
            lambda: bandits.identify(
                KEY, bandits.APE(), bandits.Custom(lambda *_: jnp.full(2, jnp.nan), MEANS, std=1)
            ),
            "bad reward",
        ),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.slow
@pytest.mark.parametrize(("delta", "published"), [(0.01, 32_300), (0.001, 43_200)])
def test_covboost_takes_the_published_number_of_samples(data, delta, published):
    found = bandits.identify(
        KEY, bandits.APE(delta, radius="authors"), datasets.covboost(data / "bandits"), 1000
    )

    assert found.num_samples.mean() == pytest.approx(published, rel=0.1)
    assert np.flatnonzero(found.pareto_set.mean(0) > 0.99).tolist() == [8, 18]
