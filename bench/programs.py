"""Times mojax inside a user's JAX program: `python -m bench.programs [PART ...]`."""

import functools
import time

import jax
import numpy as np

import mojax
from bench.coverage_sets import forget_plans
from bench.measure import run_parts
from bench.per_weight import pgmax_inferer, timed
from mojax.coverage import lanes
from mojax.coverage.interpolate import Mixture
from mojax.coverage.search import Batch, Search
from mojax.solvers.tables import centre

RNG = np.random.default_rng(0)


def _in_lanes(graph, solver, weights):
    """Returns a function that solves the weights as `coverage_set` does, cold, on one thread."""
    zeros = np.zeros(len(weights))
    nothing = Mixture(np.zeros(weights.shape, int), 0 * weights)
    task = lanes.Task(
        Search(3, 0, 0),
        Batch(zeros.astype(int), weights, zeros - np.inf, zeros, nothing),
        np.inf,
        weights,
    )
    runner = lanes.Lanes([graph], [centre(graph)], solver, None, [None], (1, 3))
    return lambda: runner.solve({0: task}, np.inf, lambda: None)[0].upper


def vmapped():
    print("vmap(solver.solve) over coverage_set's kernel: 1,024 weights, one core each")
    weights = RNG.dirichlet(np.ones(3), 1024)
    for solver, size in (
        (mojax.VariableElimination(), 50),
        (mojax.WeightedMiniBucket(), 150),
        (mojax.BranchAndBound(), 150),
    ):
        graph, times = mojax.random_graph(1, size), []
        kernel, upper = timed(_in_lanes(graph, solver, weights))
        for x64 in False, True:
            with jax.enable_x64(x64):
                seconds, found = timed(jax.jit(jax.vmap(solver.solve, (None, 0))), graph, weights)
            np.testing.assert_allclose(found.upper, upper, rtol=1e-3)
            times.append(f"{seconds / kernel:.2f}x in float{32 << x64}")
        print(f"  {type(solver).__name__:20}{size:4} agents, kernel {1e3 * kernel:.0f} ms:", *times)


def _max_product(graph, num_iterations):
    inferer, agents, factors = pgmax_inferer(graph, "bp")

    def act(table):
        arrays = inferer.init(log_potentials_updates={factors: table[..., 0]})
        arrays = inferer.run(arrays, num_iters=num_iterations, temperature=0.0, damping=0.0)
        return inferer.get_beliefs(arrays)[agents].argmax(-1)

    return act


def agents():
    print("1,024 graphs of one structure: ms, and the mean payoff lost")
    for size, num_factors, num_actions in (8, 14, 5), (12, 22, 3), (16, 29, 5), (8, 28, 3):
        graph = mojax.random_graph(0, size, num_factors, 1, num_actions)
        tables = jax.device_put(RNG.normal(size=(1024, *graph.table_shapes[0])))

        def act(solver, table, graph=graph):
            return solver.solve(graph.with_tables(table), [1.0]).action

        routes = {
            "VariableElimination()": functools.partial(act, mojax.VariableElimination()),
            "WeightedMiniBucket(max_steps=1)": functools.partial(
                act, mojax.WeightedMiniBucket(max_steps=1)
            ),
            # Deep coordination graphs commonly use about 8 iterations.
            **{f"PGMax max-product, {n} iterations": _max_product(graph, n) for n in (8, 30)},
        }
        score = jax.vmap(lambda table, a, graph=graph: mojax.payoff(graph.with_tables(table), a))
        runs = {name: timed(jax.jit(jax.vmap(f)), tables, repeats=9) for name, f in routes.items()}
        best = score(tables, runs["VariableElimination()"][1])
        print(f"  {size} agents, {num_factors} factors, {num_actions} actions")
        for name, (seconds, actions) in runs.items():
            print(
                f"    {name:34}{1e3 * seconds:7.2f} {(best - score(tables, actions)).mean():7.3f}"
            )


def gradients():
    print("value and gradient in tables and weight, over the value alone")
    for size, count in (12, 1024), (40, 256), (150, 64):
        graph = mojax.random_graph(0, size)
        inputs = jax.device_put(
            (RNG.random((count, *graph.table_shapes[0])), RNG.random((count, 3)))
        )
        soft = functools.partial(mojax.soft_value, i_bound=4 if size > 100 else None)
        for name, function in ("best_value", mojax.best_value), ("soft_value", soft):

            def value(table, weight, function=function, graph=graph):
                return function(graph.with_tables(table), weight)

            alone, both = (
                timed(jax.jit(jax.vmap(f)), *inputs, repeats=9)[0]
                for f in (value, jax.value_and_grad(value, (0, 1)))
            )
            print(f"  {name}, {count} graphs of {size}: {1e3 * alone:.2f} ms, {both / alone:.2f}x")


def many():
    print("coverage_sets on 100 graphs, beside a loop over coverage_set, both compiled")
    for size in 10, 20:
        different = [mojax.random_graph(seed, size) for seed in range(100)]
        same = [different[0].with_tables(graph.tables[0]) for graph in different]
        for name, graphs in ("one structure", same), ("100 structures", different):
            times, results = np.zeros((4, 2)), [None, None]
            for turn, route in np.ndindex(times.shape):
                forget_plans()
                start = time.perf_counter()
                results[route] = (
                    mojax.coverage_sets(graphs) if route else list(map(mojax.coverage_set, graphs))
                )
                times[turn, route] = time.perf_counter() - start
            assert all(np.array_equal(a.payoffs, b.payoffs) for a, b in zip(*results, strict=True))
            loop, ours = np.median(times[1:], axis=0)
            print(f"  {size} agents, {name}: {ours:.2f} s, loop {loop:.2f} s; {loop / ours:.1f}x")


if __name__ == "__main__":
    run_parts(__doc__, {part.__name__: part for part in (vmapped, agents, gradients, many)})
