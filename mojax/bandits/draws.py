"""Normal and Beta draws for a whole table of posteriors at each step. Traced, for one trial.

`jax.random.beta` is hundreds of times too slow for that. Here one call of the generator gives an
entry all that it needs.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.random import threefry2x32_p

from mojax.vectorise.interpret import apart

GROUP = 16  # entries that share one retry at a time


def _seed(key: jax.Array) -> jax.Array:
    words = jax.random.key_data(key)
    return words if words.shape == (2,) else jax.random.bits(key, (2,), jnp.uint32)


def _words(seed: jax.Array, entry: jax.Array, attempt: Any) -> list[jax.Array]:
    # `split` and `bits` count from 0, so the high bit keeps this stream apart from theirs.
    counter = jnp.asarray(attempt, jnp.uint32) | jnp.uint32(2**31)
    return threefry2x32_p.bind(*jnp.broadcast_arrays(*seed, counter, entry.astype(jnp.uint32)))


def _uniform(bits: jax.Array, count: int) -> jax.Array:
    """Maps `count` bits into (0, 1)."""
    return (bits.astype(jnp.int32).astype(float) + 0.5) * 2.0**-count


def _normals(first: jax.Array, second: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Box and Muller's pair, from the top 23 and 20 bits of two words."""
    radius = jnp.sqrt(-2 * jnp.log(_uniform(first >> 9, 23)))
    # XLA does not vectorise sines. This is the series for a quarter of the angle, doubled twice.
    angle = (_uniform(second >> 12, 20) - 0.5) * (math.pi / 2)
    square = angle * angle
    sine = angle * (
        1 + square * (-1 / 6 + square * (1 / 120 + square * (-1 / 5040 + square / 362880)))
    )
    cosine = 1 - 2 * sine * sine  # of half the angle
    across = (
        4
        * sine
        * cosine
        * (1 + square * (-1 / 2 + square * (1 / 24 + square * (-1 / 720 + square / 40320))))
    )
    return radius * (2 * cosine * cosine - 1), radius * across


def normal(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    """Returns standard normal draws."""
    size = math.prod(shape)
    words = apart(_words)(_seed(key), jnp.arange(-(-size // 2)), 0)
    return jnp.concatenate(apart(_normals)(*words))[:size].reshape(shape)


def _propose(words: list[jax.Array], shapes: Any, *, exact: bool) -> jax.Array:
    """Returns a ratio of gamma draws by Marsaglia and Tsang's method, or -1 if it is refused.

    Without `exact`, a cheap bound refuses a little too often.
    """
    chance = _uniform((words[0] & 0xFF) << 12 | words[1] & 0xFFF, 20)
    roots, sizes, risk, least, log_density = [], [], 0.0, 1.0, 0.0
    for z, shape in zip(_normals(*words), shapes, strict=True):
        size = shape - 1 / 3
        t = z / jnp.sqrt(9 * size)
        roots.append(1 + t)
        sizes.append(size)
        risk, least = risk + (z * t) ** 2 / 12, jnp.where(1 + t < least, 1 + t, least)
        log_density += 3 * size * (jnp.log1p(t) - t * (1 - t * (1 / 2 - t / 3)))
    accepted = chance * least > risk
    if exact:
        accepted |= jnp.log1p(-chance) < log_density
    return jnp.where(accepted, sizes[0] * roots[0] ** 3 / (sizes[1] * roots[1] ** 3), -1)


def _gamma_ratio(seed: jax.Array, shapes: list[jax.Array]) -> jax.Array:
    """For shapes [row, group] of at least 1. Each group retries its refused rows in turn."""
    num_rows, num_groups = shapes[0].shape
    rows, groups = jnp.arange(num_rows, dtype=jnp.int32)[:, None], jnp.arange(num_groups)
    words = _words(seed, rows * num_groups + groups, 0)
    ratios = apart(_propose, static_argnames="exact")(words, shapes, exact=False)

    def retry(carry: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        # Attempt 0 repeats the first proposal, now with the exact test.
        ratios, pending, attempt = carry
        bit = pending & -pending
        row = 31 - lax.clz(bit)
        own = [jnp.where(rows == row, shape, 0).sum(0) for shape in shapes]
        words = _words(seed, row * num_groups + groups, attempt)
        ratio = apart(_propose, static_argnames="exact")(words, own, exact=True)
        is_done = (ratio >= 0) | (attempt > 100)  # only a NaN shape is refused so often
        ratios = jnp.where(rows == row, ratio, ratios)
        return (
            ratios,
            jnp.where(is_done, pending ^ bit, pending),
            jnp.where(is_done, 0, attempt + 1),
        )

    pending = jnp.where(ratios < 0, 1 << rows, 0).sum(0, dtype=jnp.int32)
    carry = ratios, pending, jnp.zeros_like(pending)
    return lax.while_loop(lambda carry: (carry[1] != 0).any(), retry, carry)[0]


def beta_odds(key: jax.Array, alpha: jax.Array, beta: jax.Array, least: Any) -> jax.Array:
    """Returns `x / (1 - x)` for draws x from Beta(alpha, beta). No parameter is below `least`."""
    seed, size = _seed(key), alpha.size
    num_groups = -(-size // GROUP)
    grid = -(-size // num_groups), num_groups

    def arrange(shape: jax.Array) -> jax.Array:
        shape = jnp.where(shape < 1, shape + 1, shape).ravel()
        return jnp.pad(shape, (0, math.prod(grid) - size), constant_values=1e6).reshape(grid)

    def shrink(odds: jax.Array) -> jax.Array:
        """Gamma(a) is distributed as Gamma(a + 1) * uniform ** (1 / a)."""
        words = _words(seed, jnp.arange(size).reshape(alpha.shape), 2**30)
        up, down = (
            jnp.where(shape < 1, jnp.log(_uniform(word >> 9, 23)) / shape, 0)
            for word, shape in zip(words, (alpha, beta), strict=True)
        )
        return odds * jnp.exp(up - down)

    odds = _gamma_ratio(seed, [arrange(alpha), arrange(beta)]).ravel()[:size].reshape(alpha.shape)
    return lax.cond(least < 1, shrink, lambda odds: odds, odds)
