import itertools

import jax
import numpy as np
import optax
import pytest
from scipy.optimize import linprog

from mojax import bandits
from mojax.bandits.gini import _project

KEY = jax.random.key(0)


def best_welfare(means, weights):
    """The ordered average is the least over all orders of the weights."""
    orders = np.array(list(itertools.permutations(weights))) @ means.T
    rows, costs = np.column_stack([-orders, np.ones(len(orders))]), [0] * len(means) + [-1]
    return -linprog(costs, rows, np.zeros(len(rows)), [[1] * len(means) + [0]], [1]).fun


@pytest.mark.parametrize("weights", [None, [1, 0, 0], [1, 1, 1]])
def test_the_mean_reward_nears_the_best_mixture(weights):
    arms = bandits.Bernoulli(np.random.default_rng(1).random((7, 3)))
    policy, prices = bandits.GeneralizedGini(weights), np.array(weights or [4, 2, 1])

    runs = bandits.simulate(KEY, policy, arms, 40_000, 64, 10)

    prices = prices / prices.sum()
    welfare = np.sort(runs.pulls @ arms.means / runs.steps[:, None]) @ prices
    regret = best_welfare(arms.means, prices) - welfare
    np.testing.assert_allclose(policy.regret(arms, runs.pulls), regret, atol=1e-9)
    assert regret.mean(0)[-1] < min(0.01, regret.mean(0)[0] / 2)
    assert runs.state.shares.min() >= 0.999 * 2 / 200 / 7


def test_it_mixes_two_unfair_arms_whatever_the_units():
    means = np.array([[3.0, 0.0], [0.0, 1.0], [0.5, 0.5]])
    policy = bandits.GeneralizedGini([1, 0], reference=[100, 0], unit=[1000, 1])
    arms = bandits.Gaussian(means * [1000, -1] + [100, 0], [500, 0.5], minimize=1)

    pulls = bandits.simulate(KEY, policy, arms, 50_000, 64, 1).pulls[:, 0]

    np.testing.assert_allclose(pulls.mean(0) / 50_000, [0.25, 0.75, 0], atol=0.03)


def test_the_projection_agrees_with_optax():
    points = np.random.default_rng(0).normal(size=(50, 6)).round(1).astype(np.float32)

    expected = jax.vmap(lambda x: optax.projections.projection_simplex(x, 0.7))(points)

    np.testing.assert_allclose(jax.vmap(_project, (0, None))(points, 0.7), expected, atol=1e-6)


def test_weights_that_would_favour_the_best_objective_are_refused():
    with pytest.raises(ValueError, match="not increasing"):
        bandits.GeneralizedGini([1, 2])
