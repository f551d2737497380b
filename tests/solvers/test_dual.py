import jax
import numpy as np
import optax
import pytest

import mojax
from tests.problems import BOUNDED, ragged_problem, random_problem, relaxation

WEIGHT = np.array([0.2, 0.5, 0.3])
DENSE = random_problem(1, 40, 120, num_actions=4)  # where the fixed point stalls
slow = pytest.mark.slow


@pytest.fixture(autouse=True)
def _float64():
    with jax.enable_x64(True):
        yield


def excess(solver, problem):
    """Returns how far the bound is above the relaxation, which it can never be below."""
    above = float(solver.solve(problem.graph, WEIGHT).upper) - relaxation(problem, WEIGHT)
    assert above > -1e-7
    return above


@pytest.mark.slow
def test_the_smoothed_form_reaches_the_relaxation_where_the_fixed_point_stalls():
    assert excess(mojax.DualDecomposition(smooth=True, min_progress=0.0), DENSE) < 0.02
    assert excess(BOUNDED, DENSE) > 2


@slow
def test_it_reaches_the_relaxation_with_any_arity_and_forbidden_cells():
    solver = mojax.DualDecomposition(smooth=True, min_progress=0.0)
    problems = [ragged_problem(seed, 3, forbidden=0.2, scopes_seed=0) for seed in range(20)]
    problems = [problem for problem in problems if len(problem.vectors())]

    assert len(problems) > 10
    assert max(excess(solver, problem) for problem in problems) < 1e-3


@pytest.mark.slow
def test_the_default_step_is_indifferent_to_units():
    for scale in 1e-9, 1.0, 1e9:
        scaled = DENSE._replace(factors=[(s, scale * (t + 1000)) for s, t in DENSE.factors])

        upper = mojax.DualDecomposition().solve(scaled.graph, WEIGHT).upper / scale

        assert 0 < upper - 1000 * len(DENSE.factors) - relaxation(DENSE, WEIGHT) < 2


@pytest.mark.parametrize(
    ("optimizer", "smooth"),
    [
        pytest.param(optax.adam(optax.cosine_decay_schedule(0.1, 400)), False, id="adam"),
        pytest.param(optax.lbfgs(), True, id="lbfgs", marks=slow),
        pytest.param(
            optax.chain(optax.clip_by_global_norm(5.0), optax.sgd(0.01, 0.9)),
            False,
            id="chain",
            marks=slow,
        ),
    ],
)
def test_any_optax_optimiser_lowers_the_bound(optimizer, smooth):
    unshifted = sum((table @ WEIGHT).max() for _, table in DENSE.factors)

    above = excess(mojax.DualDecomposition(optimizer, smooth), DENSE)

    assert above < 0.1 * (unshifted - relaxation(DENSE, WEIGHT))


@slow
@pytest.mark.parametrize("rate", [-1.0, 1e300, np.nan])
def test_an_optimiser_that_diverges_leaves_a_true_bound(rate):
    assert excess(mojax.DualDecomposition(optax.sgd(rate)), DENSE) < 1000


def test_a_learning_rate_in_place_of_an_optimiser_is_refused():
    with pytest.raises(TypeError, match="optax"):
        mojax.DualDecomposition(0.1)
