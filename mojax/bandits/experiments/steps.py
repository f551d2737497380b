"""A policy's own functions, compiled to take one observation or a batch. Host, float64."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from mojax.bandits.driver.hoist import is_ours
from mojax.padding import pad_rows


def _ask(policy: Any, key: jax.Array, number: Any, state: Any, pending: Any) -> Any:
    ready, wants = state, ~policy.done(state) if hasattr(policy, "done") else True
    if hasattr(policy, "awaiting"):
        ready, wants = policy.awaiting(state, pending)
    choice, later = policy.select(jax.random.fold_in(key, number), ready)
    return wants, choice, _like(later, state)


def _tell(policy: Any, state: Any, choice: Any, reward: Any) -> Any:
    return _like(policy.update(state, choice, reward), state)


def _replay(
    policy: Any, key: jax.Array, first: Any, state: Any, count: Any, arms: Any, rewards: Any
) -> Any:
    """The policy selects as it would have, for what it draws besides the arm, and is overruled."""

    def step(index: jax.Array, state: Any) -> Any:
        choice, later = policy.select(jax.random.fold_in(key, first + index), state)
        return _tell(policy, _like(later, state), choice._replace(arm=arms[index]), rewards[index])

    return jax.lax.fori_loop(np.uint32(0), count, step, state)


def _like(new: Any, old: Any) -> Any:
    return jax.tree.map(
        lambda a, b: a if a.dtype == b.dtype else a.astype(b.dtype),
        jax.tree.map(jnp.asarray, new),
        old,
    )


def _call(policy: Any, name: str, *arguments: Any) -> Any:
    return jax.tree.map(jnp.asarray, getattr(policy, name)(*arguments))


STATIC: dict[Any, tuple[str, ...]] = {_ask: (), _tell: (), _replay: (), _call: ("name",)}
_SHARED = {each: jax.jit(each, static_argnames=names) for each, names in STATIC.items()}


class Steps:
    def __init__(self, policy: Any, key: jax.Array) -> None:
        self._key = key
        self._programs: dict[Any, Any] = {
            each: functools.partial(_SHARED[each], policy)
            if is_ours(policy)
            else jax.jit(functools.partial(each, policy), static_argnames=names)  # maybe no pytree
            for each, names in STATIC.items()
        }

    def _run(self, function: Any, *arguments: Any) -> Any:
        with jax.enable_x64(True):
            return self._programs[function](*arguments)

    def ask(self, number: int, state: Any, pending: np.ndarray) -> tuple[bool, Any, Any]:
        """Returns whether the policy wants a pull now, its choice, and its state."""
        wants, choice, state = self._run(_ask, self._key, np.uint32(number), state, pending)
        return bool(wants), jax.tree.map(np.asarray, choice), state

    def tell(self, state: Any, choice: Any, reward: np.ndarray) -> Any:
        return self._run(_tell, state, choice, reward)

    def replay(self, first: int, state: Any, arms: np.ndarray, rewards: np.ndarray) -> Any:
        size = next(
            size for size in (16, 2**12, 2**16, 2**20, 2**24, len(arms)) if size >= len(arms)
        )
        padded = (pad_rows(array, size=size) for array in (arms.astype(np.int32), rewards))
        return self._run(_replay, self._key, np.uint32(first), state, np.uint32(len(arms)), *padded)

    def call(self, name: str, *arguments: Any) -> Any:
        return self._run(_call, name, *arguments)
