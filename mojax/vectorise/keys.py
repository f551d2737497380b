"""How `jax.random` runs with the lanes last, to the same bits as anywhere else. Traced."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.random import threefry_prng_impl

from mojax.vectorise.rules import Rule, align

IMPLEMENTATION = "threefry2x32"


def is_key(array: Any) -> bool:
    return jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key)


def as_key(words: Any) -> jax.Array:
    return jax.random.wrap_key_data(words, impl=IMPLEMENTATION)


def threefry(key0: Any, key1: Any, x0: Any, x1: Any) -> tuple[jax.Array, jax.Array]:
    """Threefry-2x32 with 20 rounds (Salmon et al. 2011), on arrays of one shape.

    JAX's own is a loop on a CPU, which XLA cannot fuse.
    """
    add, full = jax.lax.add, np.uint32
    keys = key0, key1, jax.lax.bitwise_xor(jax.lax.bitwise_xor(key0, key1), full(0x1BD11BDA))
    x0, x1 = add(x0, key0), add(x1, key1)
    for group in range(1, 6):
        for turn in (13, 15, 26, 6) if group % 2 else (17, 29, 16, 24):
            x0 = add(x0, x1)
            turned = jax.lax.bitwise_or(
                jax.lax.shift_left(x1, full(turn)), jax.lax.shift_right_logical(x1, full(32 - turn))
            )
            x1 = jax.lax.bitwise_xor(x0, turned)
        x0, x1 = add(x0, keys[group % 3]), add(add(x1, keys[(group + 1) % 3]), full(group))
    return x0, x1


def find(equation: Any) -> Rule | None:
    if equation.primitive.name == "threefry2x32":
        return lambda _, *operands: jax.jit(threefry)(*align(*operands))
    if equation.primitive.name in ("random_wrap", "random_unwrap", "random_clone"):
        return lambda _, words: words
    return None


def expand(equation: Any) -> Callable[..., Any] | None:
    """Returns a function of one key's words that does what the equation does."""
    params, generator = equation.params, threefry_prng_impl
    functions: dict[str, Callable[..., Any]] = {
        "random_bits": lambda key: generator.random_bits(key, params["bit_width"], params["shape"]),
        "random_split": lambda key: generator.split(key, params["shape"]),
        "random_fold_in": generator.fold_in,
    }
    if equation.primitive.name not in functions or params.get("num_streams", 1) != 1:
        return None
    key = jax.eval_shape(as_key, jax.ShapeDtypeStruct((2,), jnp.uint32))
    operands = [operand.aval for operand in equation.invars]
    is_one = operands[0].dtype == key.dtype and not any(operand.shape for operand in operands)
    return functions[equation.primitive.name] if is_one else None
