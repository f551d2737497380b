import math

import jax
import numpy as np
import pytest

from mojax.arrays import accurate_sum, sum_error


@pytest.mark.parametrize("traced", [False, True])
def test_accurate_sum_keeps_to_its_stated_error(traced):
    terms = np.random.default_rng(0).uniform(0, 1, (2000, 50)).astype(np.float32)
    exact = np.array([math.fsum(column) for column in terms.T.tolist()])
    allowed = sum_error(len(terms), np.float32) * exact

    total = (jax.jit(accurate_sum) if traced else accurate_sum)(terms)

    assert (np.abs(total - exact) <= allowed).all()
    assert (np.abs(terms.cumsum(0)[-1] - exact) > allowed).any(), "a plain sum would not"
