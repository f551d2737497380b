"""Pictures of bandit runs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy.special import betaincinv

from mojax.bandits.identification.identify import Identified
from mojax.bandits.metrics import estimate, pareto_set
from mojax.bandits.runs import Runs
from mojax.bandits.teams.runs import GraphRuns
from mojax.plot.axes import add_legend, axes_or_new

SPREAD = 1.96  # standard errors in a 95% interval


def _by_name(runs: Any, kinds: Any = Runs) -> Mapping[Any, Any]:
    named = runs if isinstance(runs, Mapping) else {"mean": runs}
    if not named or not all(isinstance(x, kinds) and np.ndim(x.valid) == 1 for x in named.values()):
        raise ValueError("Expected a result of `simulate`, or a dict of them by name.")
    return named


def regret(runs: Any, *, bound: Any = None, ax: Any = None) -> Any:
    """Draws the mean regret of one run or a dict of them, with 95% intervals.

    `bound` is one at the checkpoints, such as `ucb1_star_bound(arms, runs.steps)`, or a dict of
    them. A bound lies far above the regret, so the axis is then logarithmic.
    """
    named, ax, entries, colours = _by_name(runs, Runs | GraphRuns), axes_or_new(ax), [], {}
    for name, each in named.items():
        mean, error = estimate(each.regret())
        (line,) = ax.plot(each.steps, mean)
        colours[name] = line.get_color()
        band = mean - SPREAD * error, mean + SPREAD * error
        ax.fill_between(each.steps, *band, color=colours[name], alpha=0.25, linewidth=0)
        entries.append((line, name))
    bounds = bound if isinstance(bound, Mapping) else {} if bound is None else {None: bound}
    for name, curve in bounds.items():
        steps = named.get(name, each).steps
        (line,) = ax.plot(steps, curve, "--", color=colours.get(name, "0.3"))
        entries.append((line, "bound" if name is None else f"{name}, bound"))
    is_spread = len(each.steps) > 2 and each.steps[len(each.steps) // 2] < each.steps[-1] / 4
    ax.set(
        xlabel="pulls",
        ylabel="Pareto regret" if isinstance(each, Runs) else "scalarised regret",
        xscale="log" if is_spread else "linear",
    )
    if bounds and mean.max() > 0:
        ax.set_yscale("log")
    add_legend(ax, entries, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def pulls(runs: Runs | Mapping[Any, Runs], *, ax: Any = None) -> Any:
    """Draws each arm's share of all pulls, with 95% intervals. Optimal arms are shaded."""
    named, ax, entries = _by_name(runs), axes_or_new(ax), []
    width = 0.8 / len(named)
    for index, (name, each) in enumerate(named.items()):
        mean, error = estimate(np.asarray(each.pulls)[:, -1] / each.steps[-1])
        places = np.arange(len(mean)) - 0.4 + width * (index + 0.5)
        bars = ax.bar(places, mean, width, yerr=SPREAD * np.nan_to_num(error), error_kw={"lw": 0.8})
        entries.append((bars, name))
    optimal = np.flatnonzero(pareto_set(each.means * each.objectives.signs))
    spans = [ax.axvspan(arm - 0.5, arm + 0.5, color="0.92", zorder=0, lw=0) for arm in optimal]
    ax.set(xlabel="arm", ylabel="share of pulls", xlim=(-0.5, len(mean) - 0.5))
    ax.xaxis.set_major_locator(MaxNLocator(20, integer=True))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    add_legend(ax, [*entries, (spans[0], "optimal arm")], loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def _found_by_name(found: Any) -> dict[Any, list[Identified]]:
    named = found if isinstance(found, Mapping) else {"trials": found}
    lists = {name: list(x) if isinstance(x, list | tuple) else [x] for name, x in named.items()}
    results = [x for each in lists.values() for x in each or [None]]
    if not results or not all(isinstance(x, Identified) and np.ndim(x.pulls) == 2 for x in results):
        raise ValueError("Expected a result of `identify`, a list of them, or a dict of those.")
    return lists


def samples(found: Any, *, ax: Any = None) -> Any:
    """Draws the share of trials that have stopped within each number of samples.

    `found` is a result of `identify`, a list of them, or a dict of those by name.
    """
    ax, entries = axes_or_new(ax), []
    for name, results in _found_by_name(found).items():
        colour = None
        for each in results:
            counts = np.sort(np.asarray(each.num_samples)[np.asarray(each.stopped)])
            shares = np.arange(len(counts) + 1) / len(each.stopped)
            points = np.r_[0, counts, each.num_samples.max()], np.append(shares, shares[-1])
            (line,) = ax.step(*points, where="post", color=colour)
            colour = line.get_color()
        entries.append((line, name))
    ax.set(xlabel="samples", ylabel="trials stopped", xlim=(0, None), ylim=(0, 1.02))
    ax.xaxis.set_major_locator(MaxNLocator(5))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    add_legend(ax, entries, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def errors(found: Any, *, ax: Any = None) -> Any:
    """Draws the probability of a wrong set against the mean samples, with exact 95% intervals.

    A list, such as one rule at several budgets, makes a line. Where no trial erred, a triangle
    marks the interval's top.
    """
    ax, entries = axes_or_new(ax), []
    for name, results in _found_by_name(found).items():
        rows = sorted((x.num_samples.mean(), (~x.correct()).sum(), len(x.pulls)) for x in results)
        means, wrong, total = np.array(rows).T
        low = np.nan_to_num(betaincinv(wrong, total - wrong + 1, 0.025))
        high = np.nan_to_num(betaincinv(wrong + 1, total - wrong, 0.975), nan=1)
        some = wrong > 0
        (line,) = ax.plot(means[some], (wrong / total)[some], "o-", markersize=4)
        ax.vlines(means[some], low[some], high[some], colors=line.get_color(), linewidth=1)
        ax.plot(means[~some], high[~some], "v", color=line.get_color())
        entries.append((line, name))
    ax.set(xlabel="samples", ylabel="probability of a wrong set", yscale="log")
    add_legend(ax, entries, loc="upper left", bbox_to_anchor=(1, 1))
    return ax
