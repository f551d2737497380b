"""Maps a batch over vector lanes. Traced."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp


def lanewise(kernel: Callable[[Any, Any], Any], max_lanes: int) -> Callable[[Any, Any], Any]:
    """Makes any nest of `vmap`s over `kernel(shared, inputs)` run in that kernel's own lanes.

    Every leaf of `inputs` and of the output has the lanes on its last axis; an input with one
    lane there serves them all. The kernel gets at most `max_lanes` at a time.
    """

    @jax.custom_batching.custom_vmap
    def run(shared: Any, inputs: Any) -> Any:
        for mesh in (jax.typeof(leaf).sharding.mesh for leaf in jax.tree.leaves(inputs)):
            is_split = jax.sharding.get_abstract_mesh().manual_axes
            if mesh.size > 1 and mesh.are_all_axes_auto and not is_split:
                return _over_devices(mesh, run_here, shared, inputs)
        return run_here(shared, inputs)

    def run_here(shared: Any, inputs: Any) -> Any:
        num_lanes = _count_lanes(inputs)
        if num_lanes <= max_lanes:
            return kernel(shared, inputs)

        def split(leaf: jax.Array) -> jax.Array:
            spare = [(0, 0)] * (leaf.ndim - 1) + [(0, -num_lanes % max_lanes)]
            whole = jnp.pad(leaf, spare, mode="edge")
            return jnp.moveaxis(
                whole.reshape(*leaf.shape[:-1], whole.shape[-1] // max_lanes, max_lanes), -2, 0
            )

        def run_chunk(own: list[Any]) -> Any:
            chunk = (leaf if part is None else part for leaf, part in zip(leaves, own, strict=True))
            return kernel(shared, jax.tree.unflatten(tree, chunk))

        leaves, tree = jax.tree.flatten(inputs)
        chunks = jax.lax.map(run_chunk, [split(x) if x.shape[-1] > 1 else None for x in leaves])
        return jax.tree.map(lambda x: _fold(x)[..., :num_lanes], chunks)

    @run.def_vmap
    def run_batch(size: int, batched: Any, shared: Any, inputs: Any) -> tuple[Any, Any]:
        # Under `vmap(cond)` JAX batches even constants, as copies. The shared part is constant.
        shared = jax.tree.map(
            lambda leaf, has_batch: leaf[0] if has_batch else leaf, shared, batched[0]
        )
        leaves = zip(jax.tree.leaves(inputs), jax.tree.leaves(batched[1]), strict=True)
        num_lanes = _count_lanes(inputs)

        def widen(leaf: jax.Array, has_batch: bool) -> jax.Array:
            if not has_batch and leaf.shape[-1] == 1:
                return leaf
            return _fold(jnp.broadcast_to(leaf, (size, *leaf.shape[has_batch:-1], num_lanes)))

        def unfold(leaf: jax.Array) -> jax.Array:
            return jnp.moveaxis(leaf.reshape(*leaf.shape[:-1], size, num_lanes), -2, 0)

        wide = jax.tree.unflatten(jax.tree.structure(inputs), [widen(*leaf) for leaf in leaves])
        if size:
            outputs = jax.tree.map(unfold, run(shared, wide))
        else:
            one = jax.tree.map(lambda leaf: jnp.zeros((*leaf.shape[:-1], 1), leaf.dtype), wide)
            outputs = jax.tree.map(lambda leaf: unfold(leaf[..., :0]), run(shared, one))
        return outputs, jax.tree.map(lambda _: True, outputs)

    return run


def _over_devices(mesh: Any, run: Callable[[Any, Any], Any], shared: Any, inputs: Any) -> Any:
    """Gives each device whole lanes. XLA would otherwise put collectives inside the kernel."""
    count, split = _count_lanes(inputs), jax.P(mesh.axis_names)
    lanes = jnp.minimum(jnp.arange(count + -count % mesh.size), count - 1)
    specs = jax.tree.map(lambda x: split if x.shape[-1] > 1 else jax.P(), inputs)
    firsts = jax.tree.map(lambda x: jnp.moveaxis(x, -1, 0), inputs)

    def run_own(shared: Any, firsts: Any) -> Any:
        outputs = run(shared, jax.tree.map(lambda x: jnp.moveaxis(x, 0, -1), firsts))
        return jax.tree.map(lambda x: jnp.moveaxis(x, -1, 0), outputs)

    mapped = jax.shard_map(
        run_own, mesh=mesh, in_specs=(jax.P(), specs), out_specs=split, check_vma=False
    )
    outputs = mapped(shared, jax.tree.map(lambda x: x[lanes] if len(x) > 1 else x, firsts))
    return jax.tree.map(lambda x: jnp.moveaxis(x[:count], 0, -1), outputs)


def _count_lanes(tree: Any) -> int:
    return max(leaf.shape[-1] for leaf in jax.tree.leaves(tree))


def _fold(array: jax.Array) -> jax.Array:
    """[batch, ..., lane] -> [..., batch * lane]."""
    num_lanes = array.shape[0] * array.shape[-1]
    return jnp.moveaxis(array, 0, -2).reshape(*array.shape[1:-1], num_lanes)
