import numpy as np
import pytest

import mojax


def test_a_mine_yields_by_its_workers():
    graph = mojax.mining_day(3, 4, reach=(4, 4), workers=(2, 2), bonus=1.5)
    rng = np.random.default_rng(3)  # with one choice each, reaches and crews draw nothing
    rates = rng.uniform(0, 10, (7, 2))

    # Three villages go to mine 2, and the last to mine 6.
    np.testing.assert_allclose(
        mojax.payoff(graph, [2, 1, 0, 3]), 6 * 1.5**6 * rates[2] + 2 * 1.5**2 * rates[6]
    )


def test_the_defaults_give_two_to_four_mines_and_two_to_five_workers():
    graph = mojax.mining_day(0, 1000, bonus=1.0)
    per_village = mojax.payoff(graph, np.zeros(1000, int)) / 1000

    assert set(graph.num_actions) == {2, 3, 4}
    assert 1000 <= graph.num_factors <= 1003
    np.testing.assert_allclose(per_village, 3.5 * 5, rtol=0.06)


def test_the_default_solver_is_exact_on_it():
    graph = mojax.mining_day(0, 7)
    payoffs = mojax.payoff(graph, list(np.ndindex(*graph.num_actions)))
    weights = np.random.default_rng(0).dirichlet([1, 1], 1000)

    ccs = mojax.coverage_set(graph)

    np.testing.assert_allclose(ccs.value(weights), (weights @ payoffs.T).max(1))


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"num_villages": 0}, "num_villages"),
        ({"reach": (3, 2)}, "reach"),
        ({"workers": 3}, "workers"),
        ({"bonus": np.nan}, "bonus"),
        ({"reach": (2, 50)}, "limit"),
    ],
)
def test_bad_options_are_refused(option, message):
    with pytest.raises(ValueError, match=message):
        mojax.mining_day(**option)
