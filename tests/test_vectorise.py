import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from mojax.compiling import native
from mojax.vectorise.interpret import Vectorised, apart

TABLE = np.arange(400.0).reshape(200, 2)


def collatz(n):
    def step(carry):
        return jnp.where(carry[0] % 2, 3 * carry[0] + 1, carry[0] // 2), carry[1] + 1

    return lax.while_loop(lambda carry: carry[0] > 1, step, (n, 0))[1]


def long(x):
    return jnp.tile(x, (40, 1))


# Each takes a key, x [5, 3], and an index that may be negative or out of range.
NATIVE = {
    "elementwise": lambda key, x, i: (jnp.tanh(x) * i + jnp.clip(x, -1, 1) ** 3, x > i, ~i),
    "shapes": lambda key, x, i: (x.T[::-1].reshape(-1)[::2], jnp.pad(x, 1), jnp.roll(x, 2, 0)),
    "reduce": lambda key, x, i: (x.sum(), x.max(0), (x > 0).all(1), long(x)[:199].min(0), x.std()),
    "argmax": lambda key, x, i: (x.round().argmax(0), long(x).argmin(0), (x > 0).argmax()),
    "ties": lambda key, x, i: ((y := x * x[0] + x[1] * 0.3) == y.max()).any(),
    "cumulative": lambda key, x, i: (x.cumsum(0), lax.cummax(x, 1, reverse=True)),
    "dot": lambda key, x, i: (x @ x.T, jnp.einsum("ab,ab->b", x, x), x @ jnp.arange(3.0)),
    "read": lambda key, x, i: (x[i], x[:, i], x[i, i], x.at[i].get(mode="fill", fill_value=7)),
    "read long": lambda key, x, i: (long(x)[23 * i], jnp.asarray(TABLE)[31 * i, i]),
    "write": lambda key, x, i: (x.at[i].set(1), x.at[i, i].add(2), x.at[:, i].max(x[:, 0])),
    "write long": lambda key, x, i: (long(x).at[37 * i].add(x[0]), long(x).at[i, i].mul(2)),
    "write clipped": lambda key, x, i: (
        x.at[i].set(3, mode="clip"),
        lax.dynamic_update_index_in_dim(long(x), x[1], 40 * i, 0),
    ),
    "loops": lambda key, x, i: (
        collatz(abs(i) + 1),
        lax.scan(lambda total, row: (total + row * i, total.sum()), jnp.zeros(3), x, reverse=True),
        lax.fori_loop(0, i, lambda k, total: total + k, 0),
    ),
    "branches": lambda key, x, i: (
        lax.switch(i, [jnp.negative, jnp.abs, jnp.zeros_like], x),
        lax.cond(i > 100, jnp.exp, jnp.negative, x),
    ),
    "random": lambda key, x, i: (
        jax.random.bits(jax.random.fold_in(key, abs(i)), (3,)),
        jax.random.randint(jax.random.split(key, 3)[2], (), 0, 10),
        jax.random.normal(key, (40, 3)),
        jax.random.exponential(key),
        jax.random.categorical(key, x[:, 0]),
    ),
    "apart": lambda key, x, i: apart(lambda a, b: (a + b, a))(x, 2.0),
}
OTHERS = {
    "sort": lambda key, x, i: (jnp.sort(x, 0), x[jnp.argsort(x[:, 0])], lax.top_k(x[:, 0], 2)),
    "slices": lambda key, x, i: (
        lax.dynamic_slice(x, (i, i), (2, 2)),
        x.at[jnp.array([0, i])].add(1),
    ),
    "algebra": lambda key, x, i: jnp.linalg.solve(x.T @ x + jnp.eye(3), x[0]),
    "beta": lambda key, x, i: jax.random.beta(key, 1 + abs(x[0]), 2.0),
    "empty": lambda key, x, i: x[:0].sum(0),
}


@pytest.mark.parametrize("name", [*NATIVE, *OTHERS])
def test_it_agrees_with_vmap(name):
    function, rng = (NATIVE | OTHERS)[name], np.random.default_rng(0)
    words = rng.integers(2**32, size=(2, 64), dtype=np.uint32)
    inputs = (
        words,
        rng.normal(size=(5, 3, 64)).astype(np.float32),
        rng.integers(-7, 8, 64, np.int32),
    )

    def one(words, x, i):
        return function(jax.random.wrap_key_data(words), x, i)

    many = Vectorised(one, *inputs)
    results = jax.jit(lambda *inputs: native(many, *inputs) if many.is_native else many(*inputs))

    assert many.is_native or name in OTHERS
    expected = jax.jit(jax.vmap(one, -1, -1))(*inputs)
    for ours, theirs in zip(*map(jax.tree.leaves, (results(*inputs), expected)), strict=True):
        assert ours.dtype == theirs.dtype
        slack = 2e-5 if theirs.dtype == np.float32 else 0
        np.testing.assert_allclose(np.broadcast_to(ours, theirs.shape), theirs, slack, slack)


def test_what_depends_only_on_shared_values_is_computed_once():
    inputs = jnp.ones((3, 1)), jnp.ones((3, 8))

    shared, own = Vectorised(lambda a, b: (a.sum(), a + b), *inputs)(*inputs)

    assert (shared.shape, own.shape) == ((1,), (3, 8))
