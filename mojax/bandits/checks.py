"""Checks of users' numbers. Under a trace, where nothing can be raised, bad ones become NaN."""

import operator
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np

from mojax.arrays import is_traced

MAX_ARMS, MAX_MEANS = 2**14, 2**18


def numbers(
    name: str, value: Any, expected: str = "finite", holds: Callable[[Any], Any] = lambda _: True
) -> Any:
    """Returns `value` as floats, in float64 unless it is traced."""
    if is_traced(value):
        traced = jnp.asarray(value, float)
        return jnp.where(jnp.isfinite(traced) & holds(traced), traced, jnp.nan)
    try:
        array = np.array(value, np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"`{name}` must be numbers, in rows of one length.") from None
    wrong = np.argwhere(np.atleast_1d(~(np.isfinite(array) & holds(array))))
    if len(wrong):
        place = wrong[0][: array.ndim].tolist()
        where = f" at {place}" if place else ""
        raise ValueError(f"`{name}` must be {expected}; got {array[tuple(place)]}{where}.")
    return array


def parameter(policy: Any, name: str, expected: str, holds: Callable[[Any], Any]) -> None:
    """Checks one of a policy's fields, and makes it a float, so that 1 and 1.0 share a program."""
    value = numbers(name, getattr(policy, name), expected, holds)
    if value.ndim:
        raise ValueError(f"`{name}` must be one number. To try several, use `jax.vmap`.")
    vars(policy)[name] = value if is_traced(value) else float(value)


def means(value: Any, *condition: Any) -> Any:
    array = numbers("means", value, *condition)
    if array.ndim != 2 or not array.size:
        raise ValueError(
            f"`means` must be [arm, objective]; got shape {array.shape}. "
            "For one objective, pass `means[:, None]`."
        )
    if len(array) > MAX_ARMS or array.size > MAX_MEANS:
        raise ValueError(
            f"The limit is {MAX_ARMS:,} arms and {MAX_MEANS:,} means; got shape {array.shape}."
        )
    return array


def weights(value: Any) -> Any:
    """Returns one weight or several as [weight, objective]."""
    array = numbers("weights", value, "at least 0", lambda x: x >= 0)
    if array.ndim not in (1, 2) or not array.size:
        raise ValueError(f"`weights` must be [weight, objective]; got shape {array.shape}.")
    array = array.reshape(-1, array.shape[-1])
    numbers("weights", array.sum(1), "above 0 in some objective", lambda x: x > 0)
    return array


def fitted(name: str, array: Any, shape: tuple[int, ...]) -> Any:
    """Returns `array` broadcast to `shape`."""
    try:
        return array.__array_namespace__().broadcast_to(array, shape)
    except ValueError:
        raise ValueError(f"`{name}` has shape {array.shape}, which does not fit {shape}.") from None


def count(name: str, value: Any, most: int) -> int:
    """Returns a whole number from 1 to `most`. A float such as 1e5 will do."""
    if is_traced(value):
        raise ValueError(
            f"`{name}` sets shapes, so it cannot be traced. Make it a static argument."
        )
    is_whole = hasattr(value, "__index__") or (isinstance(value, float) and value.is_integer())
    if not is_whole or np.ndim(value) or not 1 <= value <= most:
        raise ValueError(f"`{name}` must be a whole number from 1 to {most:,}; got {value!r}.")
    return int(value) if isinstance(value, float) else operator.index(value)


def one_of(name: str, value: Any, *options: Any) -> None:
    if value not in options:
        raise ValueError(f"`{name}` must be one of {', '.join(map(repr, options))}; got {value!r}.")


def one_run(array: Any, num_axes: int) -> None:
    if np.ndim(array) != num_axes:
        raise ValueError("These results have axes from `vmap`. Export one run at a time.")
