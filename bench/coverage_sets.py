"""Times mojax beside its peers: `python -m bench.coverage_sets [--graphs N] [PART ...]`."""

import sys
import time

import jax
import numpy as np
from scipy.spatial import KDTree

import mojax
from bench import per_weight, toulbar2_route
from bench.measure import alone, run_parts, timed
from mojax.compiling import tuned_jit

VOLS, VELS = mojax.WeightedMiniBucket(i_bound=1), mojax.VariableElimination()


def stacks_of(graph):
    """Returns the plain arrays from which mojax and its peer both start."""
    size = graph.num_actions.max()
    assert (graph.num_actions == size).all()
    pairs = zip(graph.structure.scopes, graph.tables, strict=True)
    return [(np.array(s), t[:, *[slice(size)] * s.shape[1]]) for s, t in pairs]


def papers_graphs(count, num_agents, num_actions=2):
    graphs = (mojax.random_graph(k, num_agents, num_actions=num_actions) for k in range(count))
    return f"{count} graphs of {num_agents} agents, {num_actions} actions", [
        *map(stacks_of, graphs)
    ]


def from_tables(solver, stacks, rtol):
    num_agents = 1 + max(scopes.max() for scopes, _ in stacks)
    graph = mojax.from_factors([stacks[0][1].shape[1]] * num_agents, stacks)
    return mojax.coverage_set(graph, solver, rtol=rtol)


def _run_alone(solver, problems, rtol):
    """Solves each graph twice: as it comes, then with its programs compiled but no plan kept."""
    compilations = []
    jax.monitoring.register_event_duration_secs_listener(
        lambda name, _, **__: (
            name.endswith("backend_compile_duration") and compilations.append(name)
        )
    )
    rows = []
    for problem in problems:
        compilations.clear()
        first, _ = timed(from_tables, solver, problem, rtol)
        compiled = bool(compilations)
        forget_plans()
        later, ccs = timed(from_tables, solver, problem, rtol)
        rows.append((first, later, compiled, ccs))
    return rows


def forget_plans():
    for name, module in list(sys.modules.items()):
        for value in vars(module).values() if name.startswith("mojax.") else ():
            if hasattr(value, "cache_clear") and value is not tuned_jit:
                value.cache_clear()


def beside_toulbar2(solver, title, problems, rtol=0.0):
    """Runs mojax in a new process, then toulbar2, and checks that they agree."""
    rows, peak = alone(_run_alone, solver, problems, rtol)
    first, later, compiled, results = map(list, zip(*rows, strict=True))
    theirs, losses, counts = [], [], []
    with toulbar2_route.warm_pool() as pool:

        def route(seed, vac):
            return timed(toulbar2_route.coverage_set, pool, problems[seed], vac, rtol)

        vac = min((0, 1), key=lambda vac: route(0, vac)[0] + route(-1, vac)[0])
        for seed, ccs in enumerate(results):
            seconds, (payoffs, weights) = route(seed, vac)
            best = (weights @ payoffs.T).max(1)
            loss = best - ccs.value(weights)
            assert loss.max() <= ccs.epsilon, "toulbar2 found a loss above our certificate"
            assert (loss > -1e-3 - rtol * best).all(), "we found a value above toulbar2's optimum"
            assert solver or ccs.status == "converged"
            theirs.append(seconds)
            losses.append((loss / best).max())
            counts.append(len(payoffs))

    ratios = np.divide(theirs, later)
    print(
        f"{type(results[0].solver).__name__}, rtol={rtol:g}, {title}\n"
        f"  once compiled {np.mean(later):.3f} s; "
        f"toulbar2 route (vac={vac}) {np.mean(theirs):.3f} s; "
        f"{sum(theirs) / sum(later):.2f}x (by graph {ratios.min():.2f}x to {ratios.max():.2f}x)\n"
        f"  first call {first[0]:.2f} s, of which compiling {first[0] - later[0]:.2f} s "
        f"(toulbar2 route on that graph {theirs[0]:.2f} s); "
        f"{sum(compiled[1:])} of the other graphs compiled anything; "
        f"mean with compiling {np.mean(first):.3f} s; peak memory {peak:.2f} GiB\n"
        f"  mean relative_epsilon {np.mean([ccs.relative_epsilon for ccs in results]):.3%}; "
        f"mean worst loss against toulbar2 {max(np.mean(losses), 0):.3%}; "
        f"{np.mean(list(map(len, results))):,.0f} vectors, toulbar2 {np.mean(counts):,.0f}"
    )


def linear_support(count=10_000):
    """On the unit sphere every vector is needed, and the best is the nearest to the weight."""
    vectors = np.abs(np.random.default_rng(0).normal(size=(count, 3)))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    tree, ols = KDTree(vectors), mojax.LinearSupport(3, "exact")
    start = time.perf_counter()
    while len(weights := ols.ask()):
        ols.tell(
            weights, vectors[tree.query(weights / np.linalg.norm(weights, axis=1)[:, None])[1]]
        )
    result = ols.result()
    assert (len(result), result.status) == (count, "converged")
    seconds = time.perf_counter() - start
    print(f"LinearSupport, {count:,} vectors: {seconds:.2f} s, {result.num_solves:,} solves")


def main():
    parts = {
        "vols": lambda count: beside_toulbar2(VOLS, *papers_graphs(count, 150)),
        "vels": lambda count: [
            beside_toulbar2(VELS, *papers_graphs(count, size)) for size in (10, 30, 70, 100)
        ],
        "weights": lambda _: per_weight.compare(
            [mojax.random_graph(seed, 150) for seed in range(3)]
        ),
        "support": lambda _: linear_support(),
    }
    run_parts(__doc__, parts, graphs=25)


if __name__ == "__main__":
    main()
