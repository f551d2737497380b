"""Times rules, graph bandits and experiments: `python -m bench.identification [PART ...]`."""

import functools
import time

import jax
import numpy as np

import mojax
from bench import compiled_loop
from bench.decisions import DATA
from bench.measure import run_parts, timed
from mojax import bandits
from tests import datasets

KEY = jax.random.key(0)


def ape(num_trials=2000):
    arms, rule = datasets.covboost(DATA / "bandits"), bandits.APE(0.01, radius="authors")
    routes = {
        "C": functools.partial(
            compiled_loop.fastest_ape(2 * arms.means / arms.spec.scale), num_trials
        ),
        "mojax": lambda: bandits.identify(KEY, rule, arms, num_trials, progress=False).pulls,
    }
    first = {name: timed(route) for name, route in routes.items()}
    counts = [bandits.estimate(pulls.sum(1)) for _, pulls in first.values()]
    assert abs(counts[0].mean - counts[1].mean) < 5 * 2**0.5 * counts[0].standard_error, counts
    seconds = np.median([[timed(route)[0] for route in routes.values()] for _ in range(3)], axis=0)
    print(f"APE on COV-BOOST, {num_trials:,} trials")
    for name, later, count in zip(routes, seconds, counts, strict=True):
        print(
            f"  {name:6}{later:.2f} s, {seconds[0] / later:.2f}x; "
            f"first call {first[name][0]:.2f} s; {count} samples"
        )
    longest = first["mojax"][1].sum(1)[: num_trials // 64 * 64].reshape(-1, 64).max(1)
    print(f"  with no refills, {longest.mean() / counts[1].mean:.2f}x the steps")


def radii():
    arms = datasets.covboost(DATA / "bandits")
    for radius in "authors", "mixture", "union":
        for delta in 0.01, 0.001:
            found = bandits.identify(KEY, bandits.APE(delta, radius=radius), arms, 1000).summary()
            print(
                f"COV-BOOST, {radius}, delta {delta}: {found['num_samples']} samples, "
                f"error {found['error']}"
            )


def budgets():
    """On 206 arms nearly every set has a wrong arm, so those are counted too."""
    problems = {
        "COV-BOOST": (datasets.covboost(DATA / "bandits"), (2000, 5000, 10_000), 4000),
        "Sorting networks": (
            datasets.sorting_networks(DATA / "bandits"),
            (10**4, 10**5, 10**6),
            128,
        ),
    }
    for name, (arms, sizes, num_trials) in problems.items():
        print(f"{name}, {num_trials} trials, budgets {sizes}: wrong sets (wrong arms in a set)")
        truth = bandits.pareto_set(arms.oriented_means)
        for rule in bandits.UniformAllocation, bandits.SuccessiveRejects, bandits.SuccessiveHalving:
            runs = [bandits.identify(KEY, rule(size), arms, num_trials) for size in sizes]
            cells = (
                f"{1 - x.correct().mean():.3f} ({(x.pareto_set != truth).sum(1).mean():.2f})"
                for x in runs
            )
            print(f"  {rule.__name__:18}", *cells)


def graph(num_steps=2000, num_trials=1000):
    tables = np.random.default_rng(0).random((19, 2, 2, 3))
    chain = mojax.from_factors([2] * 20, [([(k, k + 1) for k in range(19)], tables)])
    for name, problem in ("chain", chain), ("random graph", mojax.random_graph(0, 20)):

        def run(problem=problem):
            arms = bandits.NoisyGraph(problem, std=np.ptp(problem.tables[0]) / 2)
            return bandits.simulate(KEY, bandits.GraphThompson(), arms, num_steps, num_trials, 4)

        (first, runs), truth = timed(run), mojax.coverage_set(problem)
        learnt = mojax.coverage_set(runs.posterior_graph())
        loss = mojax.payoff_set(mojax.payoff(problem, learnt.actions)).max_utility_loss(truth)
        print(
            f"Graph bandit, {name} of 20: first call {first:.1f} s, later {timed(run)[0]:.1f} s; "
            f"regret by quarters {runs.regret().mean(0).round(1)}; scaled loss {loss:.2%}"
        )


def experiments(num_steps=2000):
    print("One ask and tell, on 20 arms with 3 objectives: first, then mean")
    rewards = np.random.default_rng(0).random((num_steps + 1, 3))
    for policy in (
        *(bandits.ParetoUCB1Star(), bandits.ParetoThompson(), bandits.ScalarizedUCB1()),
        *(bandits.GeneralizedGini(), bandits.APE(), bandits.SuccessiveRejects(10**4)),
    ):
        times = [time.perf_counter()]
        experiment = bandits.Experiment(policy, 20, 3, bounds=(0, 1))
        for reward in rewards:
            experiment.tell(experiment.ask(), reward)
            times.append(time.perf_counter())
        first, *later = np.diff(times)
        print(f"  {type(policy).__name__:18}{first:.2f} s, {1e3 * np.mean(later):.2f} ms")


if __name__ == "__main__":
    run_parts(__doc__, {part.__name__: part for part in (ape, graph, experiments, radii, budgets)})
