"""Decides which values are kept in memory. Traced.

On a CPU, XLA computes a value again in each operation that reads it, and for each row that it is
broadcast to, unless it comes from a division or the like. A random draw that five updates read
would be drawn dozens of times. So each value carries what it would cost to repeat.
"""

import collections
import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend import core

from mojax.compiling import on_cpu, once
from mojax.vectorise.rules import ELEMENTWISE, Rule

MAX_REPEATED = 16  # operations
FREE = """bitcast_convert_type broadcast_in_dim iota random_unwrap random_wrap reshape slice split
    squeeze transpose unstack"""
COSTS = {
    **dict.fromkeys([*ELEMENTWISE.split(), "select_n", "concatenate", "stack"], 1),
    **dict.fromkeys(FREE.split(), 0),
}
STORED = {"jit", "while", "scan", "cond"}  # their results are in memory


@dataclasses.dataclass
class Value:
    array: Any
    work: frozenset[object] = frozenset()  # a token for each operation since values in memory

    def limit(self, most: int) -> "Value":
        """Keeps the value in memory if it costs more than `most`."""
        has_lanes = isinstance(self.array, jax.core.Tracer) and self.array.shape[-1] > 1
        if len(self.work) > most and has_lanes and on_cpu() and not jnp.iscomplexobj(self.array):
            self.array, self.work = once(self.array), frozenset()
        return self

    def used(self, times: int) -> "Value":
        # Two computations of a float can round differently, and then `x == x.max()` holds nowhere.
        is_float = jnp.issubdtype(self.array.dtype, jnp.floating)
        return self.limit(1 if is_float else MAX_REPEATED) if times > 1 else self


def count_uses(jaxpr: Any) -> collections.Counter[Any]:
    readers = [jaxpr.outvars, *(equation.invars for equation in jaxpr.eqns)]
    variables = ({atom for atom in atoms if isinstance(atom, core.Var)} for atoms in readers)
    return collections.Counter(variable for group in variables for variable in group)


def apply(rule: Rule, equation: Any, operands: Sequence[Value]) -> list[Value]:
    name, size = equation.primitive.name, max((x.aval.size for x in equation.outvars), default=0)
    for atom, operand in zip(equation.invars, operands, strict=True):
        is_broadcast = atom.aval.size < size and name not in ("concatenate", "stack", *STORED)
        if is_broadcast or name in ("argmax", "argmin"):
            operand.limit(1)
    arrays = rule(equation, *(operand.array for operand in operands))
    work = frozenset(object() for _ in range(COSTS.get(name, MAX_REPEATED + 1)))
    work = work.union(*(operand.work for operand in operands if operand.array.shape[-1] > 1))
    arrays = arrays if isinstance(arrays, list | tuple) else [arrays]
    return [Value(array, frozenset() if name in STORED else work) for array in arrays]
