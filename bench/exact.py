"""Times the default solver: `python -m bench.exact [--graphs N] [PART ...]`."""

import os
from pathlib import Path

import jax
import numpy as np

import mojax
from bench.coverage_sets import beside_toulbar2, forget_plans, papers_graphs, stacks_of
from bench.measure import alone, run_parts, timed
from tests import datasets


def paper(count):
    for size in (150, 2), (70, 3):
        for rtol in 1e-6, 0.0:
            beside_toulbar2(None, *papers_graphs(count, *size), rtol)


def public(_):
    if "MOJAX_DATA" not in os.environ:
        print("Skipped the public problems: MOJAX_DATA does not name their folder.")
        return
    for folder, read in ("voptlib_spp", datasets.set_packing), ("rmnk", datasets.landscape):
        for path in sorted(Path(os.environ["MOJAX_DATA"], folder).glob("*.dat")):
            beside_toulbar2(None, path.stem, [stacks_of(read(path))])


def _twice(graph, options):
    """Returns a line on the first call and, if that had no time limit, the next."""
    first, ccs = timed(mojax.coverage_set, graph, **options)
    forget_plans()
    later = first if "time_limit" in options else timed(mojax.coverage_set, graph, **options)[0]
    return (
        f"{type(ccs.solver).__name__}, first call {first:.2f} s, later {later:.2f} s; "
        f"{ccs.status}, relative_epsilon {ccs.relative_epsilon:.3%}; {len(ccs):,} vectors, "
        f"{ccs.num_solves:,} solves"
    )


def _report(title, graph, **options):
    line, peak = alone(_twice, graph, options)
    print(f"{title}, {options}\n  {line}; peak memory {peak:.2f} GiB")


def hard(_):
    for seed, limit in (0, 5), (0, 15), (0, 60), (1, 60), (2, 60):
        graph = mojax.random_graph(seed, 150, num_actions=5)
        _report(f"150 agents, 5 actions, seed {seed}", graph, time_limit=limit)


def large(_):
    for size in 1000, 10_000:
        _report(f"{size:,} agents", mojax.random_graph(0, size), rtol=0.002)


def mining(_):
    for size in 100, 1000:
        _report(f"mining day, {size:,} villages", mojax.mining_day(0, size))


def solvers(_):
    """Each solver on 64 weights from a cold start, under `vmap` in float32."""
    weights = np.random.default_rng(0).dirichlet(np.ones(3), 64)
    bounded = {f"i_bound={i}": mojax.WeightedMiniBucket(i) for i in (1, 2, 4, 6)}
    bounded |= {"dual": mojax.DualDecomposition(), "smooth": mojax.DualDecomposition(smooth=True)}
    for size, actions in (150, 2), (70, 3):
        graph = mojax.random_graph(1, size, num_actions=actions)
        print(f"{size} agents, {actions} actions: ms a weight, upper and lower against the optimum")
        optimum = mojax.coverage_set(graph).value(weights)
        for name, solver in {**bounded, "search": mojax.BranchAndBound()}.items():
            solve = jax.jit(jax.vmap(solver.solve, (None, 0))).lower(graph, weights).compile()
            runs = [timed(lambda f=solve, g=graph: jax.device_get(f(g, weights))) for _ in range(3)]
            upper, lower = (np.mean(x / optimum) - 1 for x in runs[0][1][3:1:-1])
            seconds = min(seconds for seconds, _ in runs)
            print(f"  {name:10} {1e3 * seconds / len(weights):7.2f} {upper:+.3%} {lower:+.3%}")


if __name__ == "__main__":
    parts = paper, public, hard, large, mining, solvers
    run_parts(__doc__, {part.__name__: part for part in parts}, graphs=10)
