"""Decides which values are kept in memory. Traced.

On a CPU, XLA computes a value again in each operation that reads it, and for each row that it is
broadcast to, unless it comes from a division or the like. A random draw that five updates read
would be drawn dozens of times. So each value carries what it would cost to repeat.
"""

import collections
import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend import core

from mojax.loops import on_cpu
from mojax.vectorise.rules import ELEMENTWISE, Rule

MAX_REPEATED, MAX_BROADCAST = 16, 1  # operations
COSTS = {
    **dict.fromkeys([*ELEMENTWISE.split(), "select_n", "concatenate", "stack"], 1),
    **dict.fromkeys("broadcast_in_dim reshape squeeze slice transpose unstack".split(), 0),
    **dict.fromkeys("bitcast_convert_type random_wrap random_unwrap iota".split(), 0),
}
STORED = {"jit", "pjit", "while", "scan", "cond"}  # their results are in memory


@dataclasses.dataclass
class Value:
    array: Any
    work: frozenset[object] = frozenset()  # a token for each operation since values in memory

    def limit(self, most: int) -> "Value":
        """Keeps the value in memory if it costs more than `most`."""
        has_lanes = isinstance(self.array, jax.core.Tracer) and self.array.shape[-1] > 1
        if len(self.work) > most and has_lanes and on_cpu() and not jnp.iscomplexobj(self.array):
            self.array, self.work = _divide_by_one(self.array), frozenset()
        return self

    def used(self, times: int) -> "Value":
        return self.limit(MAX_REPEATED) if times > 1 else self


@functools.partial(jax.jit, inline=True)
def _divide_by_one(array: jax.Array) -> jax.Array:
    """XLA takes this for a division, and LLVM then removes it."""
    if array.dtype == bool:
        return _divide_by_one(array.astype(jnp.int32)) != 0
    # A 1 that did not depend on the array would be moved out of loops, and out of LLVM's sight.
    bits = lax.bitcast_convert_type(array, jnp.dtype(f"uint{8 * array.dtype.itemsize}"))
    return lax.bitcast_convert_type(lax.div(bits, (bits | 1) & 1), array.dtype)


def count_uses(jaxpr: Any) -> collections.Counter[Any]:
    readers = [jaxpr.outvars, *(equation.invars for equation in jaxpr.eqns)]
    variables = ({atom for atom in atoms if isinstance(atom, core.Var)} for atoms in readers)
    return collections.Counter(variable for group in variables for variable in group)


def apply(rule: Rule, equation: Any, operands: Sequence[Value]) -> list[Value]:
    name, size = equation.primitive.name, max((x.aval.size for x in equation.outvars), default=0)
    for atom, operand in zip(equation.invars, operands, strict=True):
        if atom.aval.size < size and name not in ("concatenate", "stack", *STORED):
            operand.limit(MAX_BROADCAST)
    arrays = rule(equation, *(operand.array for operand in operands))
    work = frozenset(object() for _ in range(COSTS.get(name, MAX_REPEATED + 1)))
    work = work.union(*(operand.work for operand in operands if operand.array.shape[-1] > 1))
    arrays = arrays if isinstance(arrays, list | tuple) else [arrays]
    return [Value(array, frozenset() if name in STORED else work) for array in arrays]
