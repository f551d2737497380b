import jax
import numpy as np
import pytest
from scipy import stats

from mojax import bandits
from tests.bandits import oracles

KEYS = jax.random.split(jax.random.key(0), 4000)


def assert_uniform(arms, allowed):
    counts = np.bincount(arms, minlength=len(allowed))
    np.testing.assert_array_equal(counts > 0, allowed)
    assert allowed.sum() == 1 or stats.chisquare(counts[allowed]).pvalue > 1e-4


@pytest.mark.parametrize(
    ("shape", "strict"),
    [
        ((1, 2), False),
        ((7, 1), False),
        ((32, 2), False),
        ((9, 3), True),
        ((33, 2), True),
        ((200, 4), False),
    ],
)
def test_it_picks_uniformly_among_the_undominated(shape, strict):
    picks = jax.jit(jax.vmap(lambda *a: bandits.pick_undominated(*a, strict=strict), (0, None)))
    rng = np.random.default_rng(0)
    for values in ([-1, -0.0, 0.0, 1], [-np.inf, -1e30, 2, np.inf], rng.normal(size=50)):
        index = rng.choice(values, shape).astype(np.float32)

        assert_uniform(picks(KEYS, index), oracles.front(index, strict))


@pytest.mark.parametrize("size", [5, 65, 1100])
def test_pick_is_uniform_among_the_allowed(size):
    allowed = np.random.default_rng(size).random(size) < 20 / size
    allowed[[0, 1, -1]] = True, False, True

    assert_uniform(jax.vmap(bandits.pick, (0, None))(KEYS, allowed), allowed)
