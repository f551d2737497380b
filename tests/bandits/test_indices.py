"""Exact values on small states."""

import jax
import numpy as np
import pytest
from scipy import optimize, special

from mojax import bandits
from mojax.bandits.ucb import kl_upper

HISTORY = [(0, [1, 0]), (0, [1, 1]), (1, [0, 1]), (0, [0, 0]), (1, [1, 1])]
MEANS, COUNTS = np.array([[2 / 3, 1 / 3], [1 / 2, 1]]), np.array([[3], [2]])
COINS = bandits.Bernoulli(np.full((3, 2), 0.5))


def after(policy, arms, history=HISTORY, memo=None):
    state = policy.init(arms.spec)
    for arm, reward in history:
        state = policy.update(state, bandits.Choice(arm, memo), reward)
    return state


def kl_root(p, level):
    def excess(q):
        return special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q) - level

    return (
        optimize.brentq(excess, p, 1 - 1e-15, xtol=1e-15)
        if excess(1 - 1e-15) > 0 and p < 1
        else 1.0
    )


@pytest.mark.parametrize(
    ("policy", "constant"),
    [(bandits.ParetoUCB1Star(), 2), (bandits.ParetoUCB1(), 6), (bandits.ParetoUCB1(80), 160)],
    ids=repr,
)
def test_pareto_ucb(policy, constant):
    index = policy.index(after(policy, COINS))

    np.testing.assert_allclose(
        index[:2], MEANS + np.sqrt(2 * np.log(6 * constant**0.25) / COUNTS), 1e-6
    )
    assert (index[2] == np.inf).all()


@pytest.mark.parametrize(
    ("policy", "level"),
    [(bandits.ParetoUCB1Star(), 8 * np.log(6 * 2**0.25)), (bandits.ParetoKLUCB(), 2 * np.log(6))],
    ids=["UCB1*", "KL-UCB"],
)
def test_the_bonus_follows_each_objectives_scale_and_direction(policy, level):
    arms = bandits.Gaussian(np.zeros((3, 2)), [3, 0.1], minimize=[1])

    index = policy.index(after(policy, arms))[:2]

    np.testing.assert_allclose(index, MEANS * [1, -1] + [3, 0.1] * np.sqrt(level / COUNTS), 1e-6)


def test_the_index_of_an_idle_arm_keeps_growing():
    policy = bandits.ParetoUCB1Star()
    state = after(policy, COINS)

    for t in (10, 10**4, 2**24, 2**31 - 2):
        index = policy.index(state._replace(num_pulls=np.int32(t - 1)))
        np.testing.assert_allclose(index[1], MEANS[1] + np.sqrt(np.log(t * 2**0.25)), 1e-6)


def test_kl_ucb():
    policy = bandits.ParetoKLUCB()

    index = policy.index(after(policy, COINS))

    np.testing.assert_allclose(index[:2], np.vectorize(kl_root)(MEANS, np.log(6) / COUNTS), 1e-3)
    assert (index[2] == np.inf).all()


def test_the_kl_bound_is_within_its_stated_error(x64):
    edge = np.geomspace(1e-7, 0.5, 25)
    grid = np.meshgrid(np.r_[0, edge, 1 - edge, 1], np.r_[0, np.geomspace(1e-9, 100, 45)])
    p, level = (axis.astype(np.float32).astype(float) for axis in grid)
    exact = np.where(level > 0, np.vectorize(kl_root)(p, level + 1e-12), p)

    np.testing.assert_array_less(
        abs(jax.jit(kl_upper)(p, level) - exact), 2e-3 * (exact - p) + 3e-7
    )


@pytest.mark.parametrize(
    ("options", "weight", "values"),
    [
        ({}, [0.25, 0.75], MEANS @ [0.25, 0.75]),
        ({"scalarization": "chebyshev", "reference": [0.1, 0]}, [3, 2], [2 / 3, 1.2]),
        ({"scalarization": "chebyshev", "reference": [0.1, 0]}, [0, 2], [2 / 3, 2]),
        ({"scalarization": "chebyshev"}, [0.5, 0.5], [0.025, 0.025]),
    ],
)
def test_scalarized_ucb(options, weight, values):
    policy = bandits.ScalarizedUCB1(weights=[[1, 1], weight], **options)
    state = after(policy, COINS, memo=1)

    expected = values + sum(weight) * np.sqrt(2 * np.log(6) / COUNTS[:, 0])
    np.testing.assert_allclose(policy.index(state, 1), [*expected, np.inf], 1e-6)
    assert (policy.index(state, 0) == np.inf).all()


@pytest.mark.parametrize(("size", "count"), [(1, 1), (2, 11), (3, 15), (5, 15), (8, 9)])
def test_default_weights_cover_the_scaled_objectives(size, count):
    std = np.arange(1.0, size + 1)

    weights = bandits.ScalarizedUCB1().weights_for(bandits.Gaussian(np.zeros((2, size)), std).spec)

    assert len(np.unique(weights, axis=0)) == len(weights) == count
    np.testing.assert_allclose([weights @ (2 * std)], 1, 1e-6)
    np.testing.assert_allclose(weights.max(0) * 2 * std, 1, 1e-6)


@pytest.mark.parametrize(
    ("make", "text"),
    [
        (lambda: bandits.ParetoThompson(prior=0), "`prior` must be above 0"),
        (lambda: bandits.ParetoThompson("gamma"), "`posterior` must be one of"),
        (lambda: after(bandits.ParetoThompson("beta"), bandits.Gaussian([[0, 0]], 1)), "bounded"),
        (lambda: bandits.ParetoUCB1(0.5), "`num_optimal` must be at least 1"),
        (lambda: bandits.ParetoKLUCB(exploration=[1, 2]), "one number"),
        (lambda: bandits.ScalarizedUCB1(weights=[[1, -1]]), r"at least 0; got -1.0 at \[0, 1\]"),
        (lambda: bandits.ScalarizedUCB1(weights=[[0, 0]]), "above 0 in some objective"),
        (lambda: after(bandits.ScalarizedUCB1(weights=[1, 1, 1]), COINS), "3 objectives"),
        (lambda: after(bandits.ParetoUCB1Star(), COINS, [(0, [np.nan, 0])]), "NaN"),
        (lambda: after(bandits.ParetoUCB1Star(), COINS, [(0, [2, 0])]), "outside its bounds"),
        (lambda: after(bandits.ParetoUCB1Star(), COINS, [(0, [1])]), "2 objectives"),
        (lambda: after(bandits.ParetoUCB1Star(), COINS, [(3, [1, 0])]), "from 0 to 2"),
    ],
)
def test_bad_input_is_named(make, text):
    with pytest.raises(ValueError, match=text):
        make()
