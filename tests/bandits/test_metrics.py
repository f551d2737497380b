import jax
import numpy as np
import pytest
from scipy import stats

from mojax import bandits, pareto
from tests.bandits import oracles

ARMS = bandits.six_arms()
PULLS = np.array([[10, 20, 30, 1, 2, 3], [5, 0, 0, 0, 0, 5]])


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("shape", [(1, 1), (12, 2), (1500, 3)])
def test_the_pareto_set_keeps_duplicates_at_every_size(shape, strict):
    means = np.random.default_rng(0).choice([-1, -0.0, 0.0, 1, 1 + 1e-12], shape)

    np.testing.assert_array_equal(
        bandits.pareto_set(means, strict=strict), oracles.front(means, strict)
    )
    traced = jax.jit(pareto.undominated, static_argnames="strict")(means, strict=strict)
    np.testing.assert_array_equal(traced, oracles.front(means.astype(np.float32), strict))


def test_a_gap_is_the_least_lift_that_ends_strict_dominance():
    means = np.random.default_rng(0).normal(size=(30, 3))

    for mean, gap in zip(means, bandits.gaps(means), strict=True):
        assert not (means > mean + gap + 1e-9).all(1).any()
        assert gap == 0 or (means > mean + gap - 1e-9).all(1).any()


@pytest.mark.parametrize("transform", [lambda f: f, jax.jit], ids=["host", "traced"])
@pytest.mark.parametrize(
    ("metric", "extra", "expected"),
    [
        (bandits.regret, (), [0.8, 0.5]),
        (bandits.optimal_share, (), [60 / 66, 0.5]),
        (bandits.unfairness, (), [np.var([10, 20, 30]), np.var([5, 0, 0])]),
        (bandits.entropy, (), [stats.entropy([1, 2, 3], base=3), 0]),
        (bandits.scalarized_regret, ([2.0, 0.0],), [8 + 30 + 0.6 + 1.6 + 3.6, 6]),
        (bandits.scalarized_regret, ([1.0, 1.0], [0.0, 0.0]), [3 + 9 + 0.15 + 0.8 + 1.2, 3.5]),
        (bandits.scalarized_regret, ([[2.0, 0.0], [0.0, 1.0]], [0.0, 0.0]), [43.8, 4]),
    ],
)
def test_metrics_by_hand(metric, extra, expected, transform):
    np.testing.assert_allclose(transform(metric)(PULLS, ARMS.means, *extra), expected, 1e-5)


def test_a_summary_has_standard_errors_and_follows_minimised_objectives():
    arms = bandits.Gaussian(ARMS.means * [1, -1], 1, minimize=[1])
    runs = bandits.Runs(PULLS[:, None], [66], None, None, [True] * 2, arms.means, arms.objectives)

    summary = runs.summary([2, 0])

    np.testing.assert_allclose(summary["regret"], [[0.65], [stats.sem([0.8, 0.5])]])
    np.testing.assert_allclose(summary["scalarized_regret"].mean, 24.9)
    expected = bandits.scalarized_regret(PULLS, ARMS.means, [1, 1], [0, 0.1])
    np.testing.assert_allclose(runs.scalarized_regret([1, 1], [0, -0.1])[:, 0], expected)
    assert "0.65 ± 0.15" in repr(runs)


def test_the_bounds_are_the_published_formulas_in_the_arms_units():
    def formula(constant):
        return 8 * np.log(np.array([10, 8000]) * constant**0.25) * 25 + (1 + np.pi**2 / 3) * 0.4

    larger = bandits.Gaussian(7 - 100 * ARMS.means, 50, minimize=[0, 1])

    np.testing.assert_allclose(bandits.ucb1_star_bound(ARMS, [10, 8000]), formula(2))
    np.testing.assert_allclose(bandits.ucb1_bound(ARMS, [10, 8000], 3), formula(6))
    np.testing.assert_allclose(bandits.ucb1_bound(larger, [10, 8000]), 100 * formula(12))


@pytest.mark.parametrize("std", [[0, 0], [0, 2], [5, 0.01], [0.3, 0.3]])
def test_the_bound_holds_whatever_the_scales(std):
    arms = bandits.Gaussian(ARMS.means, std)

    runs = bandits.simulate(
        jax.random.key(0), bandits.ParetoUCB1Star(), arms, 30_000, 64, spacing="log"
    )

    assert (runs.regret().mean(0) <= bandits.ucb1_star_bound(arms, runs.steps)).all()
