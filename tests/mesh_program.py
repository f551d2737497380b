"""Run by `test_meshes.py`: `python -m tests.mesh_program DEVICES [PORT PROCESS]`."""

import sys

import jax
import numpy as np
import pytest

import mojax
from mojax import bandits
from mojax.coverage import lanes


def check(mesh):
    graphs = [mojax.random_graph(0, 20), *(mojax.random_graph(seed, 8) for seed in range(4))]
    used, real = set(), lanes.run_block

    def spy(*arguments):
        used.update((result := real(*arguments))[1].devices())
        return result

    alone = [mojax.coverage_set(graph).payoffs for graph in graphs]
    lanes.run_block = spy
    shared = mojax.coverage_set(graphs[0], mojax.BranchAndBound(), mesh=mesh)
    np.testing.assert_array_equal(shared.payoffs, alone[0])
    assert used == set(mesh.local_devices)
    for ccs, expected in zip(mojax.coverage_sets(graphs, mesh=mesh), alone, strict=True):
        np.testing.assert_array_equal(ccs.payoffs, expected)
        assert ccs.named(ccs.actions[0])

    # Only one process has the graph that runs out of time, or the one that has no solution.
    hard = mojax.random_graph(0, 100, 1000)
    results = mojax.coverage_sets([graphs[1], hard], time_limit=1, mesh=mesh)
    assert results[1].status == "time_limit"
    with pytest.raises(mojax.InfeasibleError, match="Graph 1"):
        mojax.coverage_sets([graphs[1], graphs[1].with_mask(np.zeros((8, 2)))], mesh=mesh)

    def pulls(key, num_trials, mesh):
        policy, arms = bandits.ParetoUCB1Star(), bandits.six_arms()
        return bandits.simulate(key, policy, arms, 200, num_trials, mesh=mesh).pulls

    key = jax.random.key(0)
    expected = pulls(key, 301, None)
    for num_trials in 1, 301:
        np.testing.assert_array_equal(pulls(key, num_trials, mesh), expected[:num_trials])
    totals = jax.jit(lambda key: pulls(key, 301, mesh).sum(0))(key)
    np.testing.assert_array_equal(totals, expected.sum(0))

    found = (
        bandits.identify(key, bandits.APE(), bandits.six_arms(), 70, mesh=x) for x in (mesh, None)
    )
    np.testing.assert_array_equal(*(each.pulls for each in found))

    if jax.process_count() > 1:
        return
    with jax.set_mesh(mesh):
        np.testing.assert_array_equal(pulls(key, 301, mesh), expected)
        np.testing.assert_array_equal(
            jax.jit(lambda key: pulls(key, 301, mesh).sum(0))(key), totals
        )


def check_sharded_batches(mesh):
    graph, weights = mojax.random_graph(0, 6), np.random.default_rng(0).random((8, 3))
    auto, split = jax.sharding.Mesh(mesh.devices, mesh.axis_names), jax.P(mesh.axis_names)
    for value in mojax.best_value, mojax.soft_value:
        batched = jax.vmap(jax.grad(lambda weight, value=value: value(graph, weight)))
        mapped = jax.shard_map(batched, mesh=mesh, in_specs=split, out_specs=split, check_vma=False)
        for function, over in (batched, auto), (mapped, mesh):
            found = jax.jit(function)(jax.device_put(weights, jax.NamedSharding(over, split)))
            np.testing.assert_allclose(found, jax.jit(batched)(weights), rtol=1e-5)


if __name__ == "__main__":
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", int(sys.argv[1]))
    if sys.argv[2:]:
        address = f"127.0.0.1:{sys.argv[2]}"
        jax.distributed.initialize(address, 2, int(sys.argv[3]), coordinator_bind_address=address)
    check(mesh := jax.make_mesh((2, jax.device_count() // 2), ("x", "y")))
    if jax.process_count() == 1:
        check_sharded_batches(mesh)
