import pytest

from tests.problems import in_turn
from tests.solvers.test_properties import check_family


@pytest.mark.slow
@in_turn("scopes_seed", range(10, 25))
def test_bounds_enclose_the_optimum_on_more_structures(solver, x64, scopes_seed):
    check_family(solver, 1 + scopes_seed % 5, scopes_seed, num_seeds=10)
