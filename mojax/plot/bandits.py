"""Pictures of bandit runs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter

from mojax.bandits.metrics import estimate, pareto_set
from mojax.bandits.runs import Runs
from mojax.plot.axes import add_legend, axes_or_new

SPREAD = 1.96  # standard errors in a 95% interval


def _by_name(runs: Any) -> Mapping[Any, Runs]:
    named = runs if isinstance(runs, Mapping) else {"mean": runs}
    if not named or not all(isinstance(x, Runs) and np.ndim(x.pulls) == 3 for x in named.values()):
        raise ValueError("Expected a result of `simulate`, or a dict of them by name.")
    return named


def regret(runs: Runs | Mapping[Any, Runs], *, bound: Any = None, ax: Any = None) -> Any:
    """Draws the mean Pareto regret of one policy or a dict of them, with 95% intervals.

    `bound` is one at the checkpoints, such as `ucb1_star_bound(arms, runs.steps)`, or a dict of
    them. A bound lies far above the regret, so the axis is then logarithmic.
    """
    named, ax, entries, colours = _by_name(runs), axes_or_new(ax), [], {}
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
    ax.set(xlabel="pulls", ylabel="Pareto regret", xscale="log" if is_spread else "linear")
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
