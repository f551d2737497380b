"""Steers how XLA compiles a kernel. Traced.

On a CPU, XLA normally dispatches each operation apart and passes them between threads, which
costs more than a small operation does. `native` has it emit a whole solve as one machine-code
function. A kernel can then walk index arrays as a C program would, and its program does not
depend on them. Such a function cannot scatter, sort, multiply matrices or reduce large float
arrays: use `loops`. Other back ends ignore the hint.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental.xla_metadata import set_xla_metadata


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


@functools.cache
def tuned_jit(function: Callable[..., Any], level: int = 1, **options: Any) -> Callable[..., Any]:
    """As `jax.jit`, for a kernel that only the host calls. No back end is started before then.

    LLVM's `level` 3 moves tests out of loops, but unrolls short loops over lanes into scalar code.
    """
    tuning = {"xla_cpu_prefer_vector_width": 512, "xla_backend_optimization_level": level}
    plain = jax.jit(function, **options)
    tuned = jax.jit(function, compiler_options=tuning, **options)
    return lambda *arguments: (tuned if on_cpu() else plain)(*arguments)


def _call(function: Callable[..., Any], inputs: Any, carry: Any, **attributes: str) -> Any:
    # XLA aborts the process if such a call has a parameter that nothing uses. So a witness reads
    # every input, and a barrier keeps constant arguments from being folded into the body.
    def call(inputs: Any, carry: Any) -> Any:
        firsts = [leaf[(0,) * leaf.ndim] != 0 for leaf in jax.tree.leaves(inputs) if leaf.size]
        return function(*inputs, *carry), functools.reduce(jnp.logical_xor, firsts)

    outputs, witness = jax.jit(call)(*lax.optimization_barrier((inputs, carry)))
    # The attributes land on the operation that made the value, which is the call.
    witness = set_xla_metadata(witness, inlineable="false", **attributes)
    return lax.optimization_barrier((outputs, witness))[0]


def native(function: Callable[..., Any], *inputs: Any, carry: Any = None) -> Any:
    """Calls `function` as one CPU kernel.

    `carry`, if given, is its last argument and is updated in place. It must pass whole through
    a loop.
    """
    carried = () if carry is None else (carry,)
    if not on_cpu():
        return function(*inputs, *carried)
    return _call(function, inputs, carried, xla_cpu_small_call="true")


def materialise(function: Callable[..., Any], *inputs: Any) -> Any:
    """Calls `function`, and keeps its work from being fused into what uses its results.

    When two writes in a loop body each take in a read of the other's array, XLA copies both
    arrays at every turn. JAX 0.10 drops an `optimization_barrier` too early to prevent that.
    """
    return _call(function, inputs, ()) if on_cpu() else lax.optimization_barrier(function(*inputs))


def once(array: jax.Array) -> jax.Array:
    """Returns `array`, and keeps XLA from computing it again in each operation that reads it.

    On a CPU, XLA repeats any amount of cheap work, but never a division. This one is by a 1 that
    only LLVM sees through, so it takes no time.
    """
    if not on_cpu():
        return lax.optimization_barrier(array)
    if array.dtype == bool:
        return once(array.astype(jnp.int32)) != 0
    # A 1 that did not depend on the array would be moved out of loops, and out of LLVM's sight.
    bits = lax.bitcast_convert_type(array, jnp.dtype(f"uint{8 * array.dtype.itemsize}"))
    one = lax.full((), 1, bits.dtype)
    bits = lax.div(bits, lax.bitwise_and(lax.bitwise_or(bits, one), one))
    return lax.bitcast_convert_type(bits, array.dtype)
