"""Array code that serves both NumPy on the host and JAX under a trace."""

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


def accurate_sum(terms: Any) -> Any:
    """Sums the first axis with an error of at most `sum_error(...) * sum(abs(terms))`.

    The leading bits of the terms lie on a grid coarse enough to add exactly in any order, so
    only the small remainders round. Infinite terms and gradients pass through as in `sum`.
    """
    xp = namespace(terms)
    info = xp.finfo(terms.dtype)
    finite = xp.where(xp.isfinite(terms), terms, 0)
    if xp is jnp:
        finite = jax.lax.stop_gradient(finite)
    _, exponent = xp.frexp(xp.abs(finite).sum(0))
    grid = xp.maximum(xp.ldexp(xp.ones((), terms.dtype), exponent - info.nmant + 1), info.tiny)
    leading = xp.rint(finite / grid) * grid
    return leading.sum(0) + (terms - leading).sum(0)


def sum_error(num_terms: int, dtype: Any) -> float:
    """Returns the relative error of `accurate_sum`: one rounding, and that of the remainders."""
    eps = float(np.finfo(dtype).eps)
    return eps + (num_terms * eps) ** 2
