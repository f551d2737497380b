"""Regrets from independent simulators, within sampling error."""

import jax
import numpy as np
import pytest

from mojax import bandits


def check(policy, arms, num_steps, num_trials, mean, deviation, count):
    runs = bandits.simulate(jax.random.key(0), policy, arms, num_steps, num_trials)
    regret = runs.regret()

    share = np.sqrt(1 / count + 1 / num_trials)
    assert abs(regret[:, -1].mean() - mean) < 3.5 * deviation * share
    assert regret[:, -1].std() == pytest.approx(deviation, rel=0.03 + 3 * share)
    bound = bandits.ucb1_bound(arms, runs.steps, getattr(policy, "num_optimal", 1))
    assert (regret.mean(0) < bound).all()


def test_six_arms():
    check(bandits.ParetoUCB1Star(), bandits.six_arms(), 8000, 8192, 139.3, 18, 20_000)


@pytest.mark.slow
def test_drugan_and_nowe():
    check(bandits.ParetoUCB1Star(), bandits.drugan_nowe(), 10**5, 2048, 1858, 90, 600)


@pytest.mark.slow
@pytest.mark.parametrize("row", [0, 1])
def test_guan_and_xu(data, row):
    instances, results = (
        np.loadtxt(data / "bandits" / f"guan_xu_{name}.csv", delimiter=",", skiprows=1)
        for name in ("instances", "results")
    )
    *name, horizon, count, mean, deviation, _, _ = results[row]
    arms = bandits.Bernoulli(instances[(instances[:, :2] == name).all(1), 3:])

    check(bandits.ParetoUCB1(num_optimal=80), arms, horizon, 128, mean, deviation, count)
