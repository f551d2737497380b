import jax
import numpy as np
import pytest
from scipy import special, stats

from mojax.bandits import draws

KEYS = jax.random.split(jax.random.key(0), 100_000)


def test_gamma_quantiles_are_within_their_stated_error():
    z, shape = np.meshgrid(np.linspace(-6.6, 6.6, 200), np.geomspace(1, 1e8, 300))

    logs = np.asarray(jax.jit(draws.log_gamma)(z, shape**-0.5), float)

    assert abs(special.gammainc(shape, shape * np.exp(logs)) - special.ndtr(z)).max() < 5e-5


def assert_independent_and_uniform(ranks):
    assert min(stats.kstest(column, "uniform").pvalue for column in ranks.T) > 1e-4
    for stride in range(1, ranks.shape[1] // 3 + 1):
        # Triples in even steps are where a weak mixer would show.
        cells = (ranks[:, : 3 * stride : stride] * 8).astype(int) @ [1, 8, 64]
        assert stats.chisquare(np.bincount(cells, minlength=512)).pvalue > 1e-4


def test_beta_draws_follow_their_distributions():
    alpha, beta = np.array([[1, 1], [1, 40], [2.5, 1], [0.5, 0.5], [0.1, 3], [3e6, 1e6], [7, 9]]).T

    values = jax.jit(jax.vmap(lambda key: draws.beta(key, alpha, beta)))(KEYS)

    assert_independent_and_uniform(special.betainc(alpha, beta, np.asarray(values, float)))


@pytest.mark.parametrize("shape", [(3, 2), (3,)])
def test_normal_draws_are_normal(shape):
    values = jax.jit(jax.vmap(lambda key: draws.normal(key, shape)))(KEYS)

    assert_independent_and_uniform(special.ndtr(np.asarray(values, float).reshape(len(KEYS), -1)))
