"""Array code that serves both NumPy on the host and JAX under a trace."""

from collections.abc import Callable
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

Array: TypeAlias = np.ndarray | jax.Array


def is_traced(tree: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def namespace(tree: Any) -> Any:
    """Returns `jax.numpy` if any leaf is traced, else NumPy, which keeps float64."""
    return jnp if is_traced(tree) else np


def as_bytes(array: np.ndarray) -> np.ndarray:
    """Returns each row of floats as one item, to sort or, after `tolist`, to hash."""
    rows = np.ascontiguousarray(array + 0.0)  # -0.0 becomes 0.0
    return rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel()


def accurate_sum(terms: Any, add: Callable[[Any], Any] = lambda array: array.sum(0)) -> Any:
    """Sums the first axis with an error of at most `sum_error(...) * sum(abs(terms))`.

    Adding and removing a large number rounds the terms to a grid on which they add exactly, in
    any order. Only the small remainders then round. Infinities and gradients pass as in `sum`.
    """
    xp = namespace(terms)
    finite = xp.where(xp.isfinite(terms), terms, 0)
    if xp is jnp:
        finite = jax.lax.stop_gradient(finite)
    large = 4 * add(xp.abs(finite))
    leading = (finite + large) - large
    return add(leading) + add(terms - leading)


def sum_error(num_terms: int, dtype: Any) -> float:
    """Returns the relative error of `accurate_sum`: one rounding, and that of the remainders."""
    eps = float(np.finfo(dtype).eps)
    return eps + 3 * (num_terms * eps) ** 2
