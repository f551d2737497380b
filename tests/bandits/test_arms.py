import jax
import numpy as np
import pytest

from mojax import bandits

KEYS = jax.random.split(jax.random.key(0), 40_000)


def rewards(arms, arm):
    return np.asarray(jax.jit(jax.vmap(arms.sample, (0, None)))(KEYS, arm), float)


def test_bernoulli_objectives_are_independent():
    drawn = rewards(bandits.Bernoulli([[0.5] * 4, [0, 0.2, 0.7, 1]]), 1)

    np.testing.assert_allclose(drawn.mean(0), [0, 0.2, 0.7, 1], 0.04)
    np.testing.assert_allclose(np.cov(drawn.T), np.diag([0, 0.16, 0.21, 0]), atol=0.005)


@pytest.mark.parametrize(
    ("options", "covariance", "scale"),
    [
        ({"std": 2}, [[4, 0], [0, 4]], [4, 4]),
        ({"std": [[5, 1], [1, 3]]}, [[1, 0], [0, 9]], [10, 6]),
        ({"covariance": [[4, -3], [-3, 9]]}, [[4, -3], [-3, 9]], [4, 6]),
        (
            {"covariance": [np.eye(2), [[1e8, 1e2], [1e2, 1e-4]]]},
            [[1e8, 1e2], [1e2, 1e-4]],
            [2e4, 2],
        ),
    ],
)
def test_gaussian_rewards_have_the_given_covariance(options, covariance, scale):
    arms, units = bandits.Gaussian([[0, 0], [3, -1]], **options), np.sqrt(np.diag(covariance))

    drawn = rewards(arms, 1)

    np.testing.assert_allclose((drawn.mean(0) - [3, -1]) / units, 0, atol=0.02)
    np.testing.assert_allclose(
        (np.cov(drawn.T) - covariance) / np.outer(units, units), 0, atol=0.03
    )
    np.testing.assert_allclose(arms.spec.scale, scale)


def test_recorded_rewards_are_resampled_in_whole_rows():
    records = [[[9, 9]], [[1, 20], [2, 30], [6, 10]]]
    arms = bandits.Recorded(records, objectives=["gain", "cost"], minimize="cost")

    rows, counts = np.unique(rewards(arms, 1), axis=0, return_counts=True)

    assert rows.tolist() == records[1]
    np.testing.assert_allclose(counts, len(KEYS) / 3, 0.03)
    assert arms.oriented_means.tolist() == [[9, -9], [3, -20]]
    assert (arms.spec.low.tolist(), arms.spec.scale.tolist()) == ([1, -30], [8, 21])


def test_recorded_coins_behave_as_bernoulli_arms_in_other_units():
    coins = bandits.six_arms()
    records = [5 + 100 * (np.arange(20)[:, None] < 20 * mean - 0.5) for mean in coins.means]

    runs = bandits.simulate(KEYS[0], bandits.ParetoUCB1Star(), bandits.Recorded(records), 2000, 512)

    np.testing.assert_allclose(runs.means, 5 + 100 * coins.means)
    expected = bandits.simulate(KEYS[1], bandits.ParetoUCB1Star(), coins, 2000, 512).regret()
    assert runs.regret()[:, -1].mean() == pytest.approx(100 * expected[:, -1].mean(), 0.05)


@pytest.mark.parametrize(
    ("make", "text"),
    [
        (lambda: bandits.Bernoulli([[0.5, 1.2]]), r"from 0 to 1 .* got 1.2 at \[0, 1\]"),
        (lambda: bandits.Bernoulli([0.5, 0.2]), r"\[arm, objective\]"),
        (lambda: bandits.Bernoulli([[0.5], [0.2, 0.1]]), "rows of one length"),
        (lambda: bandits.Bernoulli(np.zeros((20_000, 1))), "limit is 16,384 arms"),
        (lambda: bandits.Gaussian([[np.nan]], 1), "finite; got nan"),
        (lambda: bandits.Gaussian([[0, 0]]), "either `std` or `covariance`"),
        (lambda: bandits.Gaussian([[0, 0]], [1, 1, 1]), "does not fit"),
        (lambda: bandits.Gaussian([[0, 0]], -1), "`std` must be at least 0"),
        (lambda: bandits.Gaussian([[0, 0]], covariance=[[1, 2], [2, 1]]), "semi-definite"),
        (lambda: bandits.Recorded([[[1, 2]], [[1]]]), r"`rewards\[1\]` has shape"),
        (lambda: bandits.Recorded([[[1, np.nan]]]), r"`rewards\[0\]` must be finite"),
        (lambda: bandits.Custom(print, [[2]], bounds=(0, 1)), "within `bounds`"),
        (lambda: bandits.Custom(print, [[2]]), "either `bounds` or `std`"),
    ],
)
def test_bad_input_is_named(make, text):
    with pytest.raises(ValueError, match=text):
        make()
