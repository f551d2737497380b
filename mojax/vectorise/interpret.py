"""`Vectorised`: a `vmap` that keeps the batch on the last axis of every value. Traced.

`jax.vmap` moves the batch to the front, turns `x[i]` into a gather and leaves small reductions to
XLA, so little of the result fills a vector register. Here a function's jaxpr is run by rules that
give elementwise operations across the lanes. A primitive with no rule goes through `jax.vmap`.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend import core

from mojax.compiling import materialise
from mojax.vectorise import indexing, keys, rules
from mojax.vectorise.fusion import Value, apply, count_uses
from mojax.vectorise.rules import Rule, count_lanes, where, with_lanes

APART = "computed_apart"
CALLS = {"jit", "closed_call", "custom_jvp_call", "custom_vjp_call", "remat2"}


def apart(function: Callable[..., Any], **options: Any) -> Any:
    """As `jax.jit`. Once vectorised, its arguments and results are also kept in memory.

    XLA would otherwise compute a cheap value again inside each operation that reads it.
    """

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        return function(*arguments, **keywords)

    call.__name__ = APART
    return jax.jit(call, **options)


class Vectorised:
    """A function of one trial, traced for `arguments` whose leaves end in an axis of lanes.

    A leaf with one lane is shared by all, and so is a result that depends only on such leaves.
    """

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        one = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[:-1], x.dtype), arguments)
        self._jaxpr, self.results = jax.make_jaxpr(function, return_shape=True)(*one)

    @property
    def is_native(self) -> bool:
        """Whether every primitive has a rule, so that `compiling.native` can compile it."""
        return _has_rules(self._jaxpr)

    def carrier(self, before: Any, carry: Any) -> Callable[[Any], Any]:
        """For a loop of `carry = function(*before, carry)`: gives `carry` the lanes it needs."""
        leaves, structure = jax.tree.flatten(carry)
        settle = _settle(self._jaxpr, jax.tree.leaves(before), leaves, ())
        return lambda carry: jax.tree.unflatten(structure, settle(jax.tree.leaves(carry)))

    def __call__(self, *arguments: Any) -> Any:
        results = _evaluate(self._jaxpr, *map(_to_words, jax.tree.leaves(arguments)))
        shapes, structure = jax.tree.flatten(self.results)
        return jax.tree.unflatten(structure, map(_from_words, results, shapes))


def _to_words(array: Any) -> Any:
    return jnp.swapaxes(jax.random.key_data(array), -1, -2) if keys.is_key(array) else array


def _from_words(array: Any, like: Any) -> Any:
    if not keys.is_key(like):
        return array
    return jax.random.wrap_key_data(jnp.swapaxes(array, -1, -2), dtype=like.dtype)


def _shared(constant: Any, like: Any) -> Any:
    if keys.is_key(like):
        return jax.random.key_data(constant)[..., None]
    if isinstance(constant, jax.Array):
        return constant[..., None]
    return np.asarray(constant, like.dtype)[..., None]


def _evaluate(closed: Any, *arguments: Any) -> list[Any]:
    return [value.array for value in _run(closed, [Value(array) for array in arguments])]


def _run(closed: Any, arguments: Sequence[Value]) -> list[Value]:
    jaxpr = getattr(closed, "jaxpr", closed)
    values = dict(zip(jaxpr.invars, arguments, strict=True))
    for variable, constant in zip(jaxpr.constvars, getattr(closed, "consts", ()), strict=True):
        values[variable] = Value(_shared(constant, variable.aval))

    def read(atom: Any) -> Value:
        return (
            Value(_shared(atom.val, atom.aval)) if isinstance(atom, core.Literal) else values[atom]
        )

    uses = count_uses(jaxpr)
    for equation in jaxpr.eqns:
        operands, params = list(map(read, equation.invars)), equation.params
        if equation.primitive.name in CALLS and params.get("name") != APART:
            results = _run(params.get("jaxpr") or params["call_jaxpr"], operands)
        else:
            results = apply(_find(equation) or _by_vmap, equation, operands)
        for variable, result in zip(equation.outvars, results, strict=True):
            values[variable] = result.used(uses[variable])
    return list(map(read, jaxpr.outvars))


def _find(equation: Any) -> Rule | None:
    name = equation.primitive.name
    if equation.invars and 0 in equation.invars[0].aval.shape:
        return None
    if name in ("iota", "iota_2x32_shape", "pad", "tile"):
        return _by_vmap
    if name in CALLS:
        return _call
    if function := keys.expand(equation):
        return lambda _, *operands: Vectorised(function, *operands)(*operands)
    control: dict[str, Rule] = {"while": _while, "scan": _scan, "cond": _cond}
    return (
        control.get(name) or rules.find(equation) or indexing.find(equation) or keys.find(equation)
    )


def _has_rules(closed: Any) -> bool:
    return all(
        _find(equation) and all(map(_has_rules, core.jaxprs_in_params(equation.params)))
        for equation in getattr(closed, "jaxpr", closed).eqns
    )


def _by_vmap(equation: Any, *operands: Any) -> list[Any]:
    def bind(*operands: Any) -> Any:
        params = equation.primitive.get_bind_params(equation.params)
        return jax.tree.leaves(equation.primitive.bind(*operands, **params))

    num_lanes = count_lanes(operands)
    axes = [-1 if operand.shape[-1] > 1 else None for operand in operands]
    typed = map(_from_words, operands, (atom.aval for atom in equation.invars))
    ready = [x if axis else x[..., 0] for x, axis in zip(typed, axes, strict=True)]
    if num_lanes == 1:
        return [_to_words(result[..., None]) for result in bind(*ready)]
    return list(map(_to_words, jax.vmap(bind, axes, -1)(*ready)))


def _call(equation: Any, *operands: Any) -> Any:
    return materialise(functools.partial(_evaluate, equation.params["jaxpr"]), *operands)


def _any(mask: jax.Array) -> jax.Array:
    return rules.reduce_axis(lax.bitwise_or, mask, 0)


def _lanes_of_results(closed: Any, lanes: Sequence[int]) -> list[int]:
    """Returns at least as many lanes as each result has, given those of the arguments."""
    known = dict(zip(closed.jaxpr.invars, lanes, strict=True))

    def most(atoms: Sequence[Any]) -> int:
        return max((known.get(atom, 1) for atom in atoms if isinstance(atom, core.Var)), default=1)

    for equation in closed.jaxpr.eqns:
        known.update(dict.fromkeys(equation.outvars, most(equation.invars)))
    return [most([atom]) for atom in closed.jaxpr.outvars]


def _settle(body: Any, before: Sequence[Any], carry: Sequence[Any], after: Sequence[Any]) -> Any:
    """Returns a function that gives a loop's carry the lanes that it will come to need."""
    lanes = [array.shape[-1] for array in (*before, *carry, *after)]
    carried = slice(len(before), len(before) + len(carry))
    for _ in carry:
        lanes[carried] = map(max, lanes[carried], _lanes_of_results(body, lanes))
    return lambda carry: list(map(with_lanes, carry, lanes[carried]))


def _while(equation: Any, *operands: Any) -> Any:
    test, body = equation.params["cond_jaxpr"], equation.params["body_jaxpr"]
    first = equation.params["cond_nconsts"]
    second = first + equation.params["body_nconsts"]
    for_test, for_body, carry = operands[:first], operands[first:second], list(operands[second:])
    settle = _settle(body, for_body, carry, ())
    (num_lanes,) = _lanes_of_results(test, [x.shape[-1] for x in (*for_test, *settle(carry))])
    if num_lanes > 1:
        settle = _settle(body, for_body, [with_lanes(x, count_lanes(operands)) for x in carry], ())

    def step(carry: list[Any]) -> list[Any]:
        new = _evaluate(body, *for_body, *carry)
        if num_lanes > 1:  # a lane that is done keeps its values
            (is_active,) = _evaluate(test, *for_test, *carry)
            new = [where(is_active, *pair) for pair in zip(new, carry, strict=True)]
        return settle(new)

    return lax.while_loop(lambda x: _any(*_evaluate(test, *for_test, *x)), step, settle(carry))


def _scan(equation: Any, *operands: Any) -> Any:
    body = equation.params["jaxpr"]

    def count_unstacked(outer: Sequence[Any], inner: Sequence[Any]) -> int:
        return sum(a.aval.ndim == b.aval.ndim for a, b in zip(outer, inner, strict=True))

    num_carried = count_unstacked(equation.outvars, body.jaxpr.outvars)
    end = count_unstacked(equation.invars, body.jaxpr.invars)
    constants, carry = operands[: end - num_carried], operands[end - num_carried : end]
    settle = _settle(body, constants, carry, operands[end:])

    def step(carry: list[Any], rows: Any) -> tuple[list[Any], list[Any]]:
        results = _evaluate(body, *constants, *carry, *rows)
        return settle(results[:num_carried]), results[num_carried:]

    options = {name: equation.params[name] for name in ("length", "reverse", "unroll")}
    carry, stacked = lax.scan(step, settle(carry), operands[end:], **options)
    return [*carry, *stacked]


def _cond(equation: Any, which: Any, *operands: Any) -> Any:
    """Runs only the branches that some lane takes."""
    num_lanes, branches = count_lanes([which, *operands]), equation.params["branches"]

    def run(branch: Any) -> list[Any]:
        return [with_lanes(result, num_lanes) for result in _evaluate(branch, *operands)]

    def run_each() -> list[Any]:
        results = run(branches[0])
        for number, branch in enumerate(branches[1:], 1):
            results = list(map(functools.partial(where, which == number), run(branch), results))
        return results

    alone = [functools.partial(run, branch) for branch in branches]
    if len(which) == 1:
        return lax.switch(which[0], alone)
    return lax.cond(_any(which != 0), run_each, alone[0])
