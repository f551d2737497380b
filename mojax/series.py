"""Elementary functions in few vector operations, where XLA's own take too many. Traced."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp


def polynomial(coefficients: Any, x: Any) -> Any:
    """From the constant term up."""
    return functools.reduce(lambda total, term: total * x + term, coefficients[::-1])


def log_ratio(a: jax.Array, b: jax.Array, difference: jax.Array | None = None) -> jax.Array:
    """Returns `ln(a / b)` for positive, finite, normal floats, with a relative error under 1e-6.

    Give the `difference` a - b if it is known more precisely than they are.
    """
    digits, integer = jnp.finfo(a.dtype).nmant, f"int{8 * a.dtype.itemsize}"
    # A float's bits are nearly its logarithm, so this takes out the nearest power of two.
    power = (a.view(integer) - b.view(integer) + (1 << digits - 1)) >> digits
    near = (b.view(integer) + (power << digits)).view(a.dtype)
    s = (a - near if difference is None else jnp.where(power == 0, difference, a - near)) / (
        a + near
    )
    return s * polynomial([2, 2 / 3, 2 / 5, 2 / 7], s * s) + power.astype(a.dtype) * math.log(2)
