"""Plain definitions to test against."""

import numpy as np
from scipy import stats


def front(vectors, strict=False):
    def dominates(a, b):
        return (a > b).all(-1) if strict else (a >= b).all(-1) & (a > b).any(-1)

    return ~dominates(vectors[..., None, :, :], vectors[..., :, None, :]).any(-1)


def pick(rng, allowed):
    return (allowed * rng.uniform(1, 2, allowed.shape)).argmax(-1)


def play(choose, means, num_steps, num_trials):
    """Bernoulli trials. `choose(rng, t, counts [trial, arm], wins [trial, arm, objective])`."""
    rng, trials = np.random.default_rng(0), np.arange(num_trials)
    counts, wins = np.zeros((num_trials, len(means))), np.zeros((num_trials, *means.shape))
    for t in range(1, num_steps + 1):
        arms = choose(rng, t, counts, wins)
        counts[trials, arms] += 1
        wins[trials, arms] += rng.random(means[arms].shape) < means[arms]
    return counts


def assert_same_means(first, second):
    """Each column of two independent samples, within 4.5 standard errors."""
    error = np.hypot(stats.sem(first), stats.sem(second))
    np.testing.assert_array_less(abs(first.mean(0) - second.mean(0)), 4.5 * error + 1e-9)
