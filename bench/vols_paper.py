"""Repeats Figure 2 of the VOLS paper: `python -m bench.vols_paper [--graphs N] [PART ...]`."""

import functools

import jax
import matplotlib.pyplot as plt
import numpy as np
from scipy import stats
from scipy.spatial import KDTree

import mojax
from bench.measure import FIGURES, run_parts, timed
from mojax.solvers import contract
from mojax.solvers.tables import centre

SIZES, MAX_ELIMINATED = (10, 25, 40, 55, 70, 85, 100, 125, 150), 85
VOLS, LANES = mojax.WeightedMiniBucket(i_bound=1), 64
METHODS = {
    "VELS": {"solver": mojax.VariableElimination()},
    "VOLS, no reuse": {"solver": VOLS, "reuse": None},
    "VOLS, nearest": {"solver": VOLS, "reuse": "nearest"},
    "VOLS, barycentric": {"solver": VOLS, "reuse": "barycentric"},
    "default, exact": {},
}
COMPILATIONS = []
jax.monitoring.register_event_duration_secs_listener(
    lambda name, _, **__: name.endswith("backend_compile_duration") and COMPILATIONS.append(name)
)


def measure(graph, **options):
    """Returns seconds, the certificate, Corollary 1's figure and steps. The two are in percent."""
    COMPILATIONS.clear()
    seconds, ccs = timed(mojax.coverage_set, graph, **options)
    if COMPILATIONS:
        seconds, ccs = timed(mojax.coverage_set, graph, **options)
    weights, upper = ccs.bounds.weights, ccs.bounds.upper
    corollary = (upper / ccs.value(weights) - 1)[upper < np.inf].max()
    return seconds, 100 * ccs.relative_epsilon, 100 * corollary, ccs.history.steps.sum()


@jax.jit
def _run(plan, problem):
    run = contract.start(VOLS, plan, problem, np.float64)
    return contract.report(VOLS, plan, contract.advance(VOLS, plan, run, 2**30))


def _solve(graph, weights, starts, known):
    """Returns the steps, bounds and messages of each weight, solved until it closes or stalls."""
    plan, tables, parts = VOLS.plan(graph.structure), centre(graph), []
    for first in range(0, len(weights), LANES):
        own = np.minimum(first + np.arange(LANES), len(weights) - 1)
        problem = contract.Problem(
            tables, weights[own].T, starts[own].T, known[own], np.zeros(LANES)
        )
        with jax.enable_x64(True):
            report = jax.device_get(_run(plan, problem))
        parts.append((report.steps, report.upper, report.warm_start.T))
    return [np.concatenate(column)[: len(weights)] for column in zip(*parts, strict=True)]


@functools.cache
def paired(seed):
    """Solves each weight of one run twice: from the nearest earlier weight's messages, and cold."""
    graph = mojax.random_graph(seed, 125)
    history = mojax.coverage_set(graph, VOLS, reuse="nearest").history
    cold, count = VOLS.cold_start(VOLS.plan(graph.structure)), len(history.round)
    messages, rows = np.tile(cold, (count, 1)), []
    steps, gaps = np.zeros(count), np.zeros(count)
    is_first = np.isin(np.arange(count), np.unique(history.weight, axis=0, return_index=True)[1])
    for number in np.unique(history.round):
        now, before = (
            np.flatnonzero(is_first & test(history.round, number)) for test in (np.equal, np.less)
        )
        if not len(now):
            continue
        weights = history.weight[now]
        known = (weights @ history.payoff[history.round < number].T).max(1, initial=-np.inf)
        distance, nearest = KDTree(history.weight[before if number else now]).query(weights)
        source = (before if number else now)[nearest]
        without = _solve(graph, weights, np.tile(cold, (len(now), 1)), known)
        steps[now], upper, messages[now] = _solve(graph, weights, messages[source], known)
        gaps[now] = upper / history.lower[now] - 1
        if number:
            rows.append(
                np.column_stack([steps[now], without[0], distance, steps[source], gaps[source]])
            )
    return np.vstack(rows).T


def figure(count):
    results = {name: [] for name in METHODS}  # [size, graph, measure]
    for size in SIZES:
        graphs = [mojax.random_graph(seed, size) for seed in range(count)]
        for name, options in METHODS.items():
            if name != "VELS" or size <= MAX_ELIMINATED:
                results[name].append([measure(graph, **options) for graph in graphs])
                means = np.mean(results[name][-1], 0)
                print(
                    "{:3} {:18}{:7.3f} s, certificate {:.3f}%, "
                    "Corollary 1 {:.3f}%, {:,.0f} steps".format(size, name, *means)
                )
    results = {name: np.array(rows) for name, rows in results.items()}

    picture, ((times, losses), (ratios, scatter)) = plt.subplots(
        2, 2, figsize=(11, 8), layout="constrained"
    )

    def draw(ax, values, label, colour, style="-"):
        ax.errorbar(
            SIZES[: len(values)],
            values.mean(1),
            stats.sem(values, 1),
            fmt=style,
            color=colour,
            label=label,
        )

    for colour, (name, rows) in zip(("C0", "C1", "C2", "C3", "C4"), results.items(), strict=True):
        draw(times, rows[..., 0], name, colour)
        if name.startswith("VOLS"):
            draw(losses, rows[..., 1], f"{name}: certificate", colour)
            draw(losses, rows[..., 2], f"{name}: Corollary 1", colour, ":")
        if name.startswith("VOLS") and "no reuse" not in name:
            ratio = rows.mean(1) / results["VOLS, no reuse"].mean(1)
            for column, what, style in (0, "time", "-"), (1, "epsilon", "--"), (3, "steps", ":"):
                ratios.plot(SIZES, ratio[:, column], style, color=colour, label=f"{name}: {what}")
            print(
                f"{name} over no reuse, mean over sizes: time, certificate, corollary, steps",
                ratio.mean(0).round(3),
            )
    warm, cold, distance, *_ = paired(0)
    jitter = np.random.default_rng(0).lognormal(0, 0.04, len(warm))
    scatter.scatter(distance, warm / cold * jitter, s=3, alpha=0.4, linewidths=0)
    scatter.axhline(1, color="0.3", linewidth=0.8)
    times.set(xlabel="agents", ylabel="seconds", yscale="log")
    losses.set(xlabel="agents", ylabel="epsilon, % of the value", ylim=(0, None))
    ratios.set(xlabel="agents", ylabel="with reuse / without")
    scatter.set(
        xlabel="distance to the nearest solved weight",
        ylabel="steps with reuse / without, jittered",
        xscale="log",
        yscale="log",
    )
    for ax in times, losses, ratios:
        ax.legend(fontsize=8)
    picture.savefig(FIGURES / "vols.png", dpi=90)


def outliers(count):
    """An outlier is a weight that takes more steps with reuse than without."""
    warm, cold, *signs = np.hstack([paired(seed) for seed in range(min(count, 5))])
    is_outlier = warm > cold
    print(
        f"{len(warm):,} weights: steps with reuse {warm.sum() / cold.sum():.2f} of those without; "
        f"outliers are {is_outlier.mean():.1%} of them, "
        f"and {warm[is_outlier].sum() / warm.sum():.1%} "
        f"of the steps; rank correlation of the ratio with distance "
        f"{stats.spearmanr(warm / cold, signs[0])[0]:.2f}"
    )
    print(f"Knowing every outlier would save {1 - np.minimum(warm, cold).sum() / warm.sum():.1%}")
    for name, sign in zip(
        ("distance", "the source's steps", "the source's gap"), signs, strict=True
    ):
        area = (
            stats.mannwhitneyu(sign[is_outlier], sign[~is_outlier])[0]
            / is_outlier.sum()
            / (~is_outlier).sum()
        )
        cuts = np.quantile(sign, np.linspace(0, 1, 101))[:, None]
        least = min(
            np.where(test(sign, cuts), cold, warm).sum(1).min() for test in (np.greater, np.less)
        )
        print(
            f"  {name}: area under the ROC curve {area:.2f}; "
            f"the best threshold saves {1 - least / warm.sum():.1%}"
        )


def i_bounds(count):
    graphs = [mojax.random_graph(seed, 150) for seed in range(count)]
    for i_bound in 1, 2, 3, 4, 6, 8:
        means = np.mean(
            [measure(graph, solver=mojax.WeightedMiniBucket(i_bound)) for graph in graphs], 0
        )
        print(f"150 agents, i-bound {i_bound}: {means[0]:.2f} s, certificate {means[1]:.3f}%")


if __name__ == "__main__":
    run_parts(__doc__, {part.__name__: part for part in (figure, outliers, i_bounds)}, graphs=25)
