"""Traces users' own code afresh for each run, making arguments of what it closes over. Host.

A cache keyed on the function would go stale when a global changes, as it does in a notebook, and
would hide a `vmap` over a closure. So programs are keyed on what the code traces to.
"""

import dataclasses
import hashlib
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core
from jax.tree_util import Partial

from mojax.bandits.arms import Arms, Custom
from mojax.bandits.environment import Environment
from mojax.pytree import frozen, static
from mojax.vectorise.keys import is_key

Record = Callable[[Any], Any] | None
PLAYING = ("init", "select", "update")
IDENTIFYING = (*PLAYING, "done", "recommend")


@dataclasses.dataclass(frozen=True)
class _Program:
    digest: bytes
    results: Any  # a tree structure
    jaxpr: Any = dataclasses.field(compare=False)


@frozen
class Hoisted:
    """A function as a pytree. Random keys come out of it as their raw words, and may go in so."""

    program: _Program = static()
    constants: list[Any]

    def __call__(self, *arguments: Any) -> Any:
        jaxpr, count = self.program.jaxpr, len(self.program.jaxpr.constvars)
        pairs = zip(
            jax.tree.leaves((self.constants, arguments)),
            (*jaxpr.constvars, *jaxpr.invars),
            strict=True,
        )
        inputs = [_as_type(value, variable.aval) for value, variable in pairs]
        results = jax.core.eval_jaxpr(jaxpr, inputs[:count], *inputs[count:])
        return jax.tree.unflatten(self.program.results, map(_as_words, results))


def _as_words(array: Any) -> Any:
    return jax.random.key_data(array) if is_key(jax.typeof(array)) else array


def _as_type(array: Any, like: Any) -> Any:
    if is_key(like):
        return jax.random.wrap_key_data(_as_words(array), dtype=like.dtype)
    return jnp.asarray(array, like.dtype)


def _hoist(function: Partial, *examples: Any) -> tuple[Hoisted, Any]:
    """Returns also the shapes of the results. Floats and arrays among the leaves stay arguments."""
    leaves, structure = jax.tree.flatten(function)
    free = {at: x for at, x in enumerate(leaves) if isinstance(x, float | np.ndarray | jax.Array)}

    def call(free: dict[int, Any], *arguments: Any) -> Any:
        return jax.tree.unflatten(structure, (dict(enumerate(leaves)) | free).values())(*arguments)

    closed, shapes = jax.make_jaxpr(call, return_shape=True)(free, *examples)
    digest = hashlib.blake2b(str(closed.jaxpr).encode())
    _add_values(digest, closed.jaxpr)
    program = _Program(digest.digest(), jax.tree.structure(shapes), closed.jaxpr)
    return Hoisted(program, list(map(_as_words, [*closed.consts, *free.values()]))), shapes


def _add_values(digest: Any, jaxpr: Any) -> None:
    """Adds the numbers that printing a jaxpr shortens or leaves out."""
    atoms = [*jaxpr.outvars, *(atom for equation in jaxpr.eqns for atom in equation.invars)]
    values = [atom.val for atom in atoms if isinstance(atom, core.Literal)]
    for equation in jaxpr.eqns:
        for parameter in jax.tree.leaves(equation.params):
            values += getattr(parameter, "consts", [])
        for inner in core.jaxprs_in_params(equation.params):
            _add_values(digest, inner)
    for value in values:
        digest.update(np.asarray(_as_words(value)).tobytes())


@frozen
class Verdict:
    """Stands for the record of an identification rule: its set, and whether it stopped."""


@frozen
class _HoistedPolicy:
    init: Hoisted
    select: Hoisted
    update: Hoisted
    done: Hoisted | None = None
    recommend: Hoisted | None = None
    stopped: Hoisted | None = None


def is_ours(instance: Any) -> bool:
    return type(instance).__module__.startswith("mojax.")


def hoist_arms(arms: Any) -> Any:
    if not isinstance(arms, Arms) or (is_ours(arms) and not isinstance(arms, Custom)):
        return arms
    sample, _ = _hoist(Partial(type(arms).sample, arms), jax.random.key(0), np.int32(0))
    return Custom.like(arms, sample)


def hoist_policy(
    policy: Any, arms: Environment, record: Any, methods: tuple[str, ...]
) -> tuple[Any, Any]:
    """Returns the policy and the record as pytrees."""

    def method(name: str) -> Partial:
        return Partial(lambda policy, *arguments: getattr(policy, name)(*arguments), policy)

    if is_ours(policy) and not callable(record):
        return policy, record
    init, state = _hoist(method("init"), arms.spec)
    if callable(record):
        record = _hoist(record if isinstance(record, Partial) else Partial(record), state)[0]
    if is_ours(policy):
        return policy, record
    select, selected = _hoist(method("select"), jax.random.key(0), state)
    is_pair = isinstance(selected, tuple) and len(selected) == 2
    arm_shape, reward_shape = arms.shapes()
    arm = getattr(selected[0], "arm", None) if is_pair else None
    if arm is None or arm.shape != arm_shape or not jnp.issubdtype(arm.dtype, jnp.integer):
        wanted = "a joint action and its weight" if arm_shape else "one integer arm"
        raise TypeError(
            f"`select` must return (Choice(arm), state), with {wanted}; got {selected}."
        )
    update, later = _hoist(method("update"), selected[1], selected[0], np.zeros(reward_shape))
    _check_state(state, later)
    tests = {}
    for name in ("done", "recommend", "stopped") if methods == IDENTIFYING else ():
        if hasattr(policy, name):
            tests[name], marks = _hoist(method(name), state)
            shape = (arms.spec.num_arms,) if name == "recommend" else ()
            if (getattr(marks, "shape", None), getattr(marks, "dtype", None)) != (shape, bool):
                raise TypeError(f"`{name}` must return booleans of shape {shape}; got {marks}.")
    return _HoistedPolicy(init, select, update, **tests), record


def _check_state(first: Any, later: Any) -> None:
    def describe(state: Any) -> Any:
        return jax.tree.map(lambda x: f"{x.dtype.name.rstrip('0123456789')}{list(x.shape)}", state)

    if jax.tree.flatten(describe(first)) != jax.tree.flatten(describe(later)):
        raise TypeError(
            f"A policy's state must keep its shapes and types. `init` gave {describe(first)}, "
            f"but `update` gave {describe(later)}."
        )
