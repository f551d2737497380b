"""Times many families and every feature: `python -m bench.wide [PART ...]`.

Set FAMILIES to names between commas, to run only those.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import numpy as np

import mojax
from bench import toulbar2_route
from bench.coverage_sets import forget_plans, from_tables
from bench.families import FAMILIES, landscape
from bench.measure import alone, run_parts, timed
from mojax import bandits

LIMIT = 25  # seconds, after which a route is stopped
ROUGH = 2e-3  # the `rtol` of both routes, from 150 agents up in the large size


def _ours(stacks, rtol):
    first, ccs = timed(from_tables, None, stacks, rtol)
    forget_plans()
    later = timed(from_tables, None, stacks, rtol)[0] if first < LIMIT / 2 else first
    return first, later, ccs.payoffs, ccs.epsilon, type(ccs.solver).__name__


def _theirs(stacks, vac, rtol, connection):
    os.setsid()  # so that its pool can be stopped with it
    with toulbar2_route.warm_pool() as pool:
        connection.send(None)
        connection.send(timed(toulbar2_route.coverage_set, pool, stacks, vac, rtol))


def _best_of_theirs(stacks, rtol, limit):
    """The second setting gets only as long as the first took."""
    context, best = multiprocessing.get_context("forkserver"), (limit, None)
    for vac in 1, 0:
        receiver, sender = context.Pipe(False)
        (process := context.Process(target=_theirs, args=(stacks, vac, rtol, sender))).start()
        sender.close()  # so that a crash is an error here, and not a slow run
        receiver.recv()
        if receiver.poll(best[0]):
            best = min(best, receiver.recv(), key=lambda run: run[0])
        else:
            os.killpg(process.pid, 9)
        process.join()
    return best


def families():
    multiprocessing.set_forkserver_preload(["bench.coverage_sets"])
    print("family, agents, solver, vectors: first call, later, toulbar2 route, ratio")
    for name in os.environ.get("FAMILIES", ",".join(FAMILIES)).split(","):
        make, *sizes = FAMILIES[name]
        for size in sizes:
            stacks, rtol = make(size), ROUGH * (size == sizes[-1] >= 150)
            title = f"{name:13}{size:5}{'~' if rtol else ' '}"
            try:
                (first, later, payoffs, epsilon, solver), _ = alone(
                    _ours, stacks, rtol, limit=LIMIT
                )
            except multiprocessing.TimeoutError:
                first, later, payoffs, solver = LIMIT, LIMIT, [], "stopped"
            seconds, found = _best_of_theirs(stacks, rtol, min(LIMIT, max(12 * later, 3)))
            if found and len(payoffs):
                loss = (found[1] @ found[0].T).max(1) - (found[1] @ payoffs.T).max(1)
                assert loss.max() <= epsilon + 1e-9, "toulbar2 found a loss above our certificate"
            print(
                f"{title}{solver[:8]:9}{len(payoffs):6}:{first:6.2f}{later:7.3f}{seconds:7.3f} "
                f"{' ' if found else '>'}{seconds / later:.2f}x",
                flush=True,
            )


def _features(size, folder):
    """Each takes about as long as `size` is large. Sets have about 15 vectors for each."""
    import networkx as nx
    import pandas as pd
    from matplotlib.figure import Figure

    graph, key, rng = mojax.random_graph(0, 10 * size), jax.random.key(0), np.random.default_rng(0)
    ((scopes, tables),), counts = graph.factors(), [2] * graph.num_agents
    rows = [
        (u, a, v, b, *t[a, b])
        for (u, v), t in zip(scopes, tables, strict=True)
        for a, b in np.ndindex(2, 2)
    ]
    frame = pd.DataFrame(
        rows, columns=["agent_1", "action_1", "agent_2", "action_2", "x", "y", "z"]
    )
    frame.to_csv(folder / "cells.csv")
    network = nx.DiGraph(
        (u, v, {"payoff": t}) for (u, v), t in zip(scopes.tolist(), tables, strict=True)
    )
    files, saved = [folder / f"{name}.LG" for name in "xyz"], folder / "saved.npz"
    points = np.abs(rng.normal(size=(15 * size, 3)))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    history = pd.DataFrame({"arm": rng.integers(6, size=100 * size), "x": 0.5, "y": 0.5})
    arms, weights = bandits.six_arms(), rng.random((size, 3))

    def on_set(function):
        return lambda: function(mojax.payoff_set(points))

    def draw(name):
        def function(subject):
            getattr(mojax.plot, name)(subject, ax=(figure := Figure()).add_subplot())
            figure.savefig(folder / "picture.png")

        return function

    def support():
        ols = mojax.LinearSupport(3, "exact")
        while len(asked := ols.ask()):
            ols.tell(asked, points[(asked @ points.T).argmax(1)])

    small = mojax.random_graph(0, 20)
    soft = jax.jit(jax.vmap(jax.grad(mojax.soft_value, 1), (None, 0)))
    return {
        "from_factors, one by one": lambda: mojax.from_factors(
            counts, zip(scopes.tolist(), tables, strict=True)
        ),
        "from_functions": lambda: mojax.from_functions(
            counts, [(s, lambda a, b: (a, b, a * b)) for s in scopes.tolist()]
        ),
        "from_networkx": lambda: mojax.from_networkx(network, 2),
        "from_table, frame": lambda: mojax.from_table(frame),
        "from_table, CSV": lambda: mojax.from_table(folder / "cells.csv"),
        "write and read": lambda: (mojax.write(graph, *files), mojax.read(*files)),
        "save and load": lambda: (graph.save(saved), mojax.load(saved)),
        "solve, mini-buckets": lambda: (
            mojax.WeightedMiniBucket().solve(graph, [1, 1, 1]).upper.item()
        ),
        "solve, dual": lambda: (
            mojax.DualDecomposition(max_steps=5).solve(graph, [1, 1, 1]).upper.item()
        ),
        "soft_value gradients": lambda: np.asarray(soft(small, weights)),
        "coverage_sets": lambda: mojax.coverage_sets(
            mojax.random_graph(k, 10) for k in range(size // 4)
        ),
        "pareto_front, rough": lambda: mojax.pareto_front(mojax.mining_day(0, size), size / 10),
        "LinearSupport": support,
        "mix": on_set(lambda x: x.mix(limits={0: 0.8})),
        "regions": on_set(lambda x: x.regions()),
        "reduce": on_set(lambda x: x.reduce(10)),
        "next_pair, prefer": on_set(lambda x: x.prefer(*x.next_pair())),
        **{
            f"plot.{name}": on_set(draw(name))
            for name in ("payoffs", "value", "regions", "parallel")
        },
        "plot.graph": lambda: draw("graph")(graph),
        "simulate": lambda: bandits.simulate(key, bandits.ParetoUCB1Star(), arms, 10**4, 10 * size),
        "identify": lambda: bandits.identify(key, bandits.APE(), arms, 5 * size),
        "replay": lambda: bandits.Experiment(bandits.APE(), 6, ["x", "y"], std=1).replay(history),
    }


def _time_features(size):
    with tempfile.TemporaryDirectory() as folder:
        times = {}
        for name, function in _features(size, Path(folder)).items():
            first = timed(function)[0]
            forget_plans()
            times[name] = first, timed(function)[0]
        return times


def features():
    print("feature: first and later call, on small, usual and ten times larger inputs")
    columns = [alone(_time_features, size)[0] for size in (10, 100, 1000)]
    for name in columns[0]:
        print(f"  {name:26}", *("{:7.2f}{:7.3f} |".format(*column[name]) for column in columns))


def commands():
    command = Path(sys.executable).with_name("mojax")
    lines = [
        "--help",
        "solve --help",
        "describe --random 150",
        "solve --random 10",
        "solve --random 150 -o ccs.npz",
        "solve --random 1500 --rtol 0.002",
        "front --random 20",
        "choose ccs.npz --keep 5",
        "plot regions ccs.npz -o a.png",
        "bandit six-arms --policy ucb1-star",
        "bandit six-arms",
        "bandit six-arms --identify ape",
    ]
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder, "check": True, "capture_output": True}
        runs = {"import mojax": [sys.executable, "-c", "import mojax"]}
        for name, words in (runs | {f"mojax {x}": [command, *x.split()] for x in lines}).items():
            options["env"] = os.environ | {"XDG_CACHE_HOME": tempfile.mkdtemp(dir=folder)}
            first, again = (timed(subprocess.run, words, **options)[0] for _ in range(2))
            print(f"{name}: {first:.2f} s, and again {again:.2f} s")


def _first_call():
    return timed(lambda: mojax.coverage_set(mojax.random_graph(0, 10)))[0]


def _huge():
    """The first seed whose set has 20,000 vectors."""
    seconds, ccs = timed(from_tables, None, landscape(100, 2, 4, seed=13), 0.0)
    return f"{len(ccs):,} vectors, {ccs.status}, {seconds:.1f} s"


def extremes():
    print(f"10 agents in a new process, after the import: {alone(_first_call)[0]:.2f} s")
    print("Landscape with N=100, K=1 and 4 objectives: {}; {:.2f} GiB".format(*alone(_huge)))


if __name__ == "__main__":
    run_parts(__doc__, {part.__name__: part for part in (families, features, commands, extremes)})
