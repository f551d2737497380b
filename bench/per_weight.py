"""One weight at a time, from a cold start: mojax beside pyGMs and PGMax."""

import time

import jax
import jax.extend.backend
import jax.numpy as jnp
import numpy as np

import mojax


def timed(function, *arguments, repeats=3):
    """Returns the least time of a compiled call, and its result."""
    result, times = jax.block_until_ready(function(*arguments)), []
    for _ in range(repeats):
        start = time.perf_counter()
        jax.block_until_ready(function(*arguments))
        times.append(time.perf_counter() - start)
    return min(times), result


def with_mojax(graph, weights, max_steps):
    """Each solver here returns seconds per weight, lower bounds and upper bounds."""
    solver = mojax.WeightedMiniBucket(i_bound=1, max_steps=max_steps)
    seconds, solutions = timed(jax.jit(jax.vmap(solver.solve, (None, 0))), graph, weights)
    return seconds / len(weights), np.asarray(solutions.lower), np.asarray(solutions.upper)


def with_pygms(graph, weights, num_iterations):
    import pygms
    from pygms.wmb import WMB

    (scopes,), (tables,) = graph.structure.scopes, graph.tables
    variables = [pygms.Var(index, 2) for index in range(graph.num_agents)]
    lowers, uppers, order, seconds = [], [], None, 0.0
    for weight in weights:
        factors = [
            pygms.Factor([variables[first], variables[second]], table)
            for (first, second), table in zip(scopes, tables @ weight, strict=True)
        ]
        model = pygms.GraphModel(factors, isLog=True)
        order = order or pygms.eliminationOrder(model, "minfill")[0]
        start = time.perf_counter()
        buckets, upper = WMB(model, order, weights="max+"), np.inf
        for _ in range(num_iterations):
            upper = min(upper, buckets.msgForward(0.5, 0.0))
            buckets.msgBackward(0.0, 0.0)
        action = buckets.assignBackward()
        seconds += time.perf_counter() - start
        lowers.append(mojax.payoff(graph, [action[variable] for variable in variables]) @ weight)
        uppers.append(upper)
    return seconds / len(weights), np.array(lowers), np.array(uppers)


def pgmax_inferer(graph, backend):
    """Returns it, and the groups of variables and of factors."""
    jax.lib.xla_bridge = jax.extend.backend  # PGMax still looks for it there
    from pgmax import fgraph, fgroup, infer, vgroup

    (scopes,), (tables,) = graph.structure.scopes, graph.tables
    agents = vgroup.NDVarArray(num_states=int(graph.num_actions[0]), shape=(graph.num_agents,))
    factors = fgroup.PairwiseFactorGroup(
        [[agents[first], agents[second]] for first, second in scopes.tolist()], tables[..., 0]
    )
    network = fgraph.FactorGraph(agents)
    network.add_factors(factors)
    return infer.build_inferer(network.bp_state, backend=backend), agents, factors


def with_pgmax(graph, weights, temperature, num_iterations):
    (dual, agents, factors), (tables,) = pgmax_inferer(graph, "sdlp"), graph.tables

    def solve(weight):
        values = (jnp.asarray(tables) @ weight).reshape(-1, 4)
        arrays = dual.init(log_potentials_updates={factors: values})
        arrays = dual.run(arrays, logsumexp_temp=temperature, num_iters=num_iterations)
        return dual.decode_primal_unaries(arrays)[0][agents], dual.get_primal_upper_bound(arrays)

    seconds, (actions, uppers) = timed(jax.jit(jax.vmap(solve)), weights, repeats=1)
    lowers = (mojax.payoff(graph, np.asarray(actions)) * weights).sum(1)
    return seconds / len(weights), lowers, np.asarray(uppers)


PEERS = [
    ("pyGMs, 5 iterations", with_pygms, 2, (5,)),
    ("pyGMs, 30 iterations", with_pygms, 2, (30,)),
    ("PGMax, temperature 0.1, 50 iterations", with_pgmax, 64, (0.1, 50)),
    ("PGMax, temperature 0.03, 200 iterations", with_pgmax, 64, (0.03, 200)),
    ("PGMax, temperature 0.01, 1,000 iterations", with_pgmax, 64, (0.01, 1000)),
]


def compare(graphs):
    """Prints each peer beside the fastest setting of mojax whose mean gap is no larger."""
    weights = np.random.default_rng(0).dirichlet(np.ones(3), 512)

    def over_graphs(solve, *arguments):
        return [
            np.array(part) for part in zip(*(solve(g, *arguments) for g in graphs), strict=True)
        ]

    ours = {steps: over_graphs(with_mojax, weights, steps) for steps in (1, 2, 4, 8, 16, 100)}
    for name, solve, count, settings in PEERS:
        try:
            seconds, lower, upper = over_graphs(solve, weights[:count], *settings)
        except ImportError as error:
            print(f"{name}: not run, {error}")
            continue
        gap = np.mean(upper / lower - 1)
        for steps, (our_seconds, our_lower, our_upper) in ours.items():  # noqa: B007
            our_lower, our_upper = our_lower[:, :count], our_upper[:, :count]
            assert (lower <= our_upper).all(), "the peer found a value above our bound"
            assert (our_lower <= upper * (1 + 1e-5)).all(), (
                "we found a value above the peer's bound"
            )
            if (our_gap := np.mean(our_upper / our_lower - 1)) <= gap:
                break
        print(
            f"{name}: {1e3 * seconds.mean():.3g} ms for a gap of {gap:.3%}; mojax with "
            f"max_steps={steps}: {1e3 * our_seconds.mean():.3g} ms for {our_gap:.3%}; "
            f"{seconds.mean() / our_seconds.mean():,.0f}x"
            + ", at a LARGER gap"
            * int(our_gap > gap)
        )
