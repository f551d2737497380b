"""Picks uniformly among the arms that no other dominates. Traced, for one trial."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from mojax.bandits.draws import below
from mojax.compiling import once
from mojax.loops import row
from mojax.pareto import comparable, lead
from mojax.vectorise.interpret import apart

MAX_PAIRWISE = 32  # arms, which must fit in the bits of a word
MAX_COUNTED = 32  # entries in one running count


@jax.jit
def pick(key: jax.Array, allowed: jax.Array) -> jax.Array:
    """Returns an arm drawn uniformly from those that `allowed` [arm] marks. One must be marked."""
    allowed = jnp.asarray(allowed, bool)
    num_words = -(-len(allowed) // 32)
    num_bits = -(-len(allowed) // num_words)
    grid = jnp.pad(allowed.astype(jnp.uint32), (0, num_bits * num_words - len(allowed)))
    rows = grid.reshape(num_bits, num_words)
    word, bit = _pick_bit(
        key, functools.reduce(jnp.bitwise_or, map(jnp.left_shift, rows, range(num_bits))), num_bits
    )
    return bit * num_words + word


def _pick_bit(key: jax.Array, words: jax.Array, num_bits: int) -> tuple[jax.Array, jax.Array]:
    """Draws one of the set bits. Returns its word, and its place there."""
    counts = lax.population_count(words).astype(jnp.int32)
    which, rank = _locate(counts, below(key, counts.sum()))
    word, place = row(words, which), jnp.int32(0)
    for power in reversed(range((num_bits - 1).bit_length())):
        further = place + 2**power
        lower = lax.population_count(word << (32 - further).astype(jnp.uint32))
        place = lax.select(lower.astype(jnp.int32) <= rank, further, place)
    return which, place


def _locate(counts: jax.Array, rank: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Returns the entry of `counts` that holds the item of this rank, and its rank there."""
    if len(counts) > MAX_COUNTED:
        ends = jnp.cumsum(counts)
        return (ends <= rank).sum(dtype=jnp.int32), rank - jnp.where(ends <= rank, ends, 0).max()
    place, left = jnp.int32(0), rank
    for count in counts[:-1]:
        rank -= count
        place, left = place + (rank >= 0), lax.select(rank >= 0, rank, left)
    return place, left


@functools.partial(jax.jit, static_argnames="strict")
def pick_undominated(key: jax.Array, index: jax.Array, *, strict: bool = False) -> jax.Array:
    """Returns an arm drawn uniformly from those whose `index` [arm, objective] is not dominated.

    An arm is dominated by one that is at least as large everywhere and larger somewhere, or with
    `strict`, larger everywhere. Equal arms never dominate each other. Give an arm that must be
    tried an infinite index.
    """
    index = jnp.asarray(index)
    if index.ndim != 2:
        raise ValueError(f"`index` must be [arm, objective]; got shape {index.shape}.")
    # If it were computed twice, and rounded differently, an arm could dominate itself.
    floats = jnp.unstack(index.astype(jnp.result_type(index, 1.0)), axis=1)
    columns = [once(comparable(column)) for column in floats]
    if len(columns) == 1:
        return pick(key, columns[0] == columns[0].max())
    if len(index) <= MAX_PAIRWISE:
        word = functools.reduce(jnp.bitwise_or, _undominated_bits(columns, strict=strict))
        return _pick_bit(key, word[None], len(index))[1]
    return _by_rejection(key, columns, strict)


@functools.partial(apart, static_argnames="strict")
def _undominated_bits(columns: list[jax.Array], strict: bool) -> jax.Array:
    """Returns [arm]: a word in which the arm's own bit is set if it is not dominated."""
    leads = (lead(rival, columns, strict=strict) for rival in zip(*columns, strict=True))
    bits = 1 << jnp.arange(len(columns[0]), dtype=jnp.uint32)
    return jnp.where(functools.reduce(lax.max, leads) > 0, 0, bits)


def _by_rejection(key: jax.Array, columns: list[jax.Array], strict: bool) -> jax.Array:
    """Draws arms until one is undominated, and after each miss rules out many dominated ones.

    Undominated arms are never ruled out, so they stay equally likely. A few rounds are enough, and
    each is linear in the arms.
    """
    arms = jnp.arange(len(columns[0]), dtype=jnp.int32)
    low_bits = 2 ** len(arms).bit_length() - 1

    def strongest_rival(arm: jax.Array) -> jax.Array:
        """Of the arms that dominate `arm`, the one with the largest box above it, or else -1."""
        own = [column[arm] for column in columns]
        box = functools.reduce(jnp.multiply, map(jnp.subtract, columns, own))
        size = box.astype(jnp.float32).view(jnp.int32) & (0x7FFFFFFF - low_bits)
        best = jnp.where(lead(columns, own, strict=strict) > 0, size | arms, -1).max()
        return jnp.where(best < 0, -1, best & low_bits)

    def draw(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        round, alive, _, rival = carry
        alive &= lead([column[rival] for column in columns], columns, strict=strict) <= 0
        arm = pick(jax.random.fold_in(key, round), alive)
        return round + 1, alive, arm, strongest_rival(arm)

    zero = jnp.int32(0)
    return lax.while_loop(lambda carry: carry[3] >= 0, draw, (zero, arms >= 0, zero, zero))[2]
