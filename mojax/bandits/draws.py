"""Random draws that are cheap enough for every step. Traced, for one trial."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from scipy import special

from mojax.series import log_ratio, polynomial

DEGREES = 7, 5, 3, 1  # in z / sqrt(shape), of the terms in each power of 1 / shape
MAX_DIRECT = 4  # draws for which `_words` would save nothing
GOLDEN = np.uint32(2654435769)  # 2**32 over the golden ratio


def below(key: jax.Array, count: Any) -> jax.Array:
    """Returns a uniform integer from 0 to `count - 1`, with a bias of `count / 2**32` at most."""
    bits = jax.random.bits(key, dtype=jnp.uint32)
    # The high word of their product, in halves: `lax.mulhi` cannot be compiled for several devices.
    (a, b), (c, d) = ((x >> 16, x & 0xFFFF) for x in (bits, jnp.asarray(count, jnp.uint32)))
    middle = a * d + (b * d >> 16)
    return (a * c + (middle >> 16) + ((middle & 0xFFFF) + b * c >> 16)).astype(jnp.int32)


def _words(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    """Spreads 64 random bits over a table, as SplitMix does: random strides, then a mixer.

    The entries are uniform, and cost a tenth of what `jax.random.bits` does. The mixer is that of
    MurmurHash3.
    """
    first, stride = jax.random.bits(key, (2,), jnp.uint32)
    words = first + (stride | 1) * jnp.arange(math.prod(shape), dtype=jnp.uint32).reshape(shape)
    words = (words ^ words >> 16) * np.uint32(0x85EBCA6B)
    words = (words ^ words >> 13) * np.uint32(0xC2B2AE35)
    return words ^ words >> 16


def _uniform(bits: jax.Array) -> jax.Array:
    """Maps 32 bits into (0, 1]."""
    return ((bits >> 1).astype(jnp.int32).astype(float) + 0.5) * 2.0**-31


def _normal_pair(bits: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Box and Muller's method, at one of the 2**32 points of a golden-ratio lattice."""
    radius = jnp.sqrt(2 * log_ratio(jnp.ones(()), _uniform(bits)))
    # XLA does not vectorise sines, so take the series for half the angle.
    half = (_uniform(bits * GOLDEN) - 0.5) * math.pi
    series = [(-1) ** (power // 2) / math.factorial(power) for power in range(12)]
    cosine, sine = (polynomial(series[first::2], half * half) for first in (0, 1))
    return radius * (2 * cosine * cosine - 1), radius * (2 * half * sine * cosine)


def normal(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    """Returns standard normal draws, several times faster than `jax.random.normal`."""
    few = math.prod(shape) <= MAX_DIRECT
    return _normal_pair(jax.random.bits(key, shape, jnp.uint32) if few else _words(key, shape))[0]


@functools.cache
def _coefficients() -> list[list[float]]:
    """Fits `log_gamma` to SciPy's quantiles, most closely where draws are likeliest."""
    grid = np.meshgrid(np.linspace(-6.8, 6.8, 69), np.sin(np.linspace(0.005, np.pi / 2, 24)))
    z, s = (axis.ravel() for axis in grid)
    tail = special.ndtr(-abs(z))
    draws = np.where(z < 0, special.gammaincinv(s**-2, tail), special.gammainccinv(s**-2, tail))
    terms = [(i, j) for j, degree in enumerate(DEGREES) for i in range(degree + 1)][2:]
    weights = (np.exp(-z * z / 2.5) + 1e-6) / s
    basis = np.column_stack([weights * (z * s) ** i * s ** (2 * j) for i, j in terms])
    fit = iter([0.0, 1.0, *np.linalg.lstsq(basis, weights * (np.log(draws * s * s) - z * s))[0]])
    return [[float(next(fit)) for _ in range(degree + 1)] for degree in DEGREES]


def log_gamma(z: jax.Array, root: jax.Array) -> jax.Array:
    """Returns `ln(x / shape)` for the Gamma(shape) draw x with the same rank as the normal draw z.

    `root` is `shape ** -0.5`. For shapes of 1 and more, the ranks differ by less than 5e-5. The
    form is that of Temme's expansion.
    """
    scaled = z * root
    return polynomial([polynomial(row, scaled) for row in _coefficients()], root * root)


def beta_terms(alpha: jax.Array, beta: jax.Array) -> jax.Array:
    """Returns [3, ...]: what `beta_logit` needs, to keep for as long as the parameters stay."""
    a, b = (jnp.where(shape < 1, shape + 1, shape) for shape in (alpha, beta))
    return jnp.stack([log_ratio(a, b), jnp.sqrt(1 / a), jnp.sqrt(1 / b)])


def beta_logit(key: jax.Array, terms: Any) -> jax.Array:
    """Returns `ln(x / (1 - x))` for Beta draws x. Add `small_shapes` if a parameter is below 1.

    `jax.random.beta` rejects and draws again, so all trials would wait for the unluckiest one.
    """
    first, second = _normal_pair(_words(key, terms[0].shape))
    return terms[0] + (log_gamma(first, terms[1]) - log_gamma(second, terms[2]))


def small_shapes(key: jax.Array, alpha: jax.Array, beta: jax.Array) -> jax.Array:
    """Returns what logits lack for shapes under 1: Gamma(a) is `Gamma(a + 1) * U ** (1 / a)`."""
    shapes = jnp.stack([alpha, beta])
    words = _words(jax.random.fold_in(key, 2**31), shapes.shape)
    up, down = jnp.where(shapes < 1, jnp.log(_uniform(words)) / shapes, 0)
    return up - down


def beta(key: jax.Array, alpha: ArrayLike, beta: ArrayLike) -> jax.Array:
    """Returns Beta draws, whose distribution function is right to 1e-4."""
    alpha, beta = jnp.broadcast_arrays(jnp.asarray(alpha, float), jnp.asarray(beta, float))
    logits = beta_logit(key, beta_terms(alpha, beta))
    is_small = ((alpha < 1) | (beta < 1)).any()
    return jax.nn.sigmoid(
        jax.lax.cond(is_small, lambda: logits + small_shapes(key, alpha, beta), lambda: logits)
    )
