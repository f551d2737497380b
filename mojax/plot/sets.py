"""Pictures of a set of payoffs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import LineCollection, PolyCollection

from mojax.coverage.result import CoverageSet
from mojax.coverage.timeline import timeline
from mojax.plot.axes import HIGHLIGHT, add_legend, as_text, axes_or_new
from mojax.sets.cells import corners_in, to_importance
from mojax.sets.payoff_set import PayoffSet
from mojax.sets.region import Region

TRIANGLE = np.array([[0, 0], [1, 0], [0.5, 3**0.5 / 2]])
MAX_NUMBERED = 40  # vectors


def _check(result: Any) -> None:
    if not isinstance(result, PayoffSet) or not len(result):
        raise ValueError(f"Expected a set with at least one vector; got {type(result).__name__}.")


def _label(result: PayoffSet, objective: int) -> str:
    less = result.objectives.minimized[objective]
    return as_text(result.objectives.names[objective]) + " (minimised)" * less


def _chosen(highlight: Any) -> list[int]:
    """Takes a decision, a mixture, an index or several."""
    if isinstance(getattr(highlight, "index", None), int):
        return [highlight.index]
    return [] if highlight is None else np.ravel(getattr(highlight, "indices", highlight)).tolist()


def _columns(result: PayoffSet, objectives: Sequence[Any] | None, most: int) -> list[int]:
    everything = range(len(result.objectives.names))[:most]
    columns = list(map(result.objectives.index, everything if objectives is None else objectives))
    if not 1 <= len(set(columns)) == len(columns) <= most:
        raise ValueError(f"Expected up to {most} different objectives; got {objectives!r}.")
    return columns


def payoffs(
    result: PayoffSet,
    objectives: Sequence[Any] | None = None,
    *,
    highlight: Any = None,
    ax: Any = None,
) -> Any:
    """Draws two objectives against each other, and a third as the colour, or the height on 3D axes.

    `highlight` is a decision, a mixture, or the indices of some vectors.
    """
    _check(result)
    columns, ax = _columns(result, objectives, 3), axes_or_new(ax)
    num_axes = 3 if ax.name == "3d" else 2
    points = np.pad(result.payoffs[:, columns], [(0, 0), (0, 3 - len(columns))]).T
    is_coloured = len(columns) > num_axes
    size = float(np.clip(6000 / len(result), 2, 36))
    dots = ax.scatter(
        *points[:num_axes], s=size, c=points[2] if is_coloured else None, linewidths=0
    )
    if is_coloured:
        ax.figure.colorbar(dots, ax=ax, label=_label(result, columns[2]))
    if chosen := _chosen(highlight):
        ax.scatter(
            *points[:num_axes, chosen], s=130, facecolors="none", edgecolors=HIGHLIGHT, linewidths=2
        )
    for axis, column in zip("xyz"[:num_axes], columns, strict=False):
        ax.set(**{f"{axis}label": _label(result, column)})
    if len(columns) == 1:
        ax.set_yticks([])
    return ax


def value(
    result: PayoffSet, objectives: Sequence[Any] | None = None, *, scale: Any = None, ax: Any = None
) -> Any:
    """Draws the best value and its upper bound, as the importance moves between two objectives.

    The other objectives get none. For a set on a region of weights, and no `objectives`, the line
    joins the region's two corners that lie furthest apart.
    """
    _check(result)
    units, size = result.scale_from(scale), len(result.objectives.names)
    if objectives is None and not result.region.is_whole:
        rays = np.unique(to_importance(result.region.pieces.reshape(-1, size), units), axis=0)
        distances = np.linalg.norm(rays[:, None] - rays, axis=-1)
        ends = rays[list(np.unravel_index(distances.argmax(), distances.shape))]
    else:
        ends = np.eye(size)[_columns(result, objectives, 2)]
    if len(ends) < 2:
        raise ValueError("The value over the weights needs two objectives.")
    along = result.centred @ (ends / units).T
    corners = corners_in(along, Region.whole(2))
    shares = np.unique(np.append(np.linspace(0, 1, 201), corners.weights[:, 1]))
    weights = np.column_stack([1 - shares, shares]) @ ends / units
    # Against the best of each objective, or large constants would hide the shape.
    ideal = weights @ (result.payoffs * result.objectives.signs).max(0)
    lower, upper = result.value(weights) - ideal, result.upper(weights) - ideal

    ax = axes_or_new(ax)
    entries = [(ax.plot(shares, lower, color="tab:blue", zorder=3)[0], "best value in the set")]
    if np.isfinite(upper).any():
        upper = np.where(upper < np.inf, upper, np.nan)
        entries.append(
            (ax.plot(shares, upper, "--", color="tab:orange", zorder=4)[0], "upper bound")
        )
        ax.fill_between(shares, lower, upper, color="tab:orange", alpha=0.25, linewidth=0)
    if len(needed := np.unique(corners.members)) <= MAX_NUMBERED:
        segments = [[(0, left), (1, right)] for left, right in along[needed]]
        ax.add_collection(LineCollection(segments, colors="0.8", linewidths=0.7), autolim=False)

    def spell(end: np.ndarray) -> str:
        pairs = zip(end, result.objectives.names, strict=True)
        return "\n".join(f"{share:.0%} {as_text(name)}" for share, name in pairs if share > 0)

    ax.set_xticks([0, 1], [spell(ends[0]), spell(ends[1])])
    ax.set(xlim=(0, 1), xlabel="importance", ylabel="scaled value, less the ideal")
    add_legend(ax, entries, loc="upper center")
    return ax


def regions(result: PayoffSet, *, scale: Any = None, highlight: Any = None, ax: Any = None) -> Any:
    """Draws where each vector is best: on the triangle of importances, or a bar for two."""
    _check(result)
    names = list(map(as_text, result.objectives.names))
    if len(names) not in (2, 3):
        raise ValueError(f"Regions are drawn for 2 or 3 objectives; this set has {len(names)}.")
    found, ax = result.regions(scale), axes_or_new(ax)

    def outline(corners: np.ndarray) -> np.ndarray:
        if len(names) == 3:
            return corners @ TRIANGLE
        return np.column_stack([corners[[0, -1, -1, 0], 1], [0, 0, 0.15, 0.15]])

    shapes = {k: outline(corners) for k, corners in enumerate(found.importances) if len(corners)}
    width = float(np.clip(15 / len(shapes) ** 0.5 / 2, 0.15, 1))
    palette = colormaps["Set3"](np.random.default_rng(0).permutation(len(shapes)) % 12)
    frame = outline(np.eye(len(names)))
    ax.add_collection(PolyCollection([frame], facecolors="none", edgecolors="0.5"))
    ax.add_collection(
        PolyCollection(
            list(shapes.values()), facecolors=palette, edgecolors="0.3", linewidths=width
        )
    )
    marked = [shapes[k] for k in np.arange(len(result))[_chosen(highlight)] if k in shapes]
    ax.add_collection(PolyCollection(marked, facecolors="none", edgecolors=HIGHLIGHT, linewidths=2))
    for index, shape in shapes.items() if len(shapes) <= MAX_NUMBERED else ():
        if found.shares[index] > 0.004:
            ax.text(*shape.mean(0), str(index), ha="center", va="center", fontsize=8)
    for name, (x, y) in zip(names, TRIANGLE, strict=False):
        ax.text(x, y + (0.02 if y else -0.02), name, ha="center", va="bottom" if y else "top")
    ax.set(xlim=(-0.1, 1.1), ylim=(-0.08, frame[:, 1].max() + 0.08), aspect="equal")
    ax.set_axis_off()
    return ax


def parallel(
    result: PayoffSet,
    objectives: Sequence[Any] | None = None,
    *,
    highlight: Any = None,
    ax: Any = None,
) -> Any:
    """Draws a line for each vector across an axis for each objective. Higher is always better."""
    _check(result)
    columns, ax = _columns(result, objectives, len(result.objectives.names)), axes_or_new(ax)
    ranges, places = result.ranges[columns], np.arange(len(columns))
    heights = 1 + result.centred[:, columns] / np.where(ranges > 0, ranges, 1)
    lines = np.stack([np.broadcast_to(places, heights.shape), heights], -1)
    opacity = float(np.clip(8 / len(result) ** 0.5, 0.05, 0.9))
    order = np.random.default_rng(0).permutation(len(lines))  # or one colour would hide the rest
    ax.add_collection(
        LineCollection(list(lines[order]), array=heights[order, 0], alpha=opacity, linewidths=0.8)
    )
    ax.add_collection(
        LineCollection(list(lines[_chosen(highlight)]), colors=HIGHLIGHT, linewidths=2.5)
    )
    ax.vlines(places, 0, 1, colors="0.2", linewidth=1)
    for place, column, own in zip(
        places.tolist(), result.payoffs.T[columns], heights.T, strict=True
    ):
        ax.text(place, 1.02, f"{column[own.argmax()]:.5g}", ha="center", va="bottom")
        ax.text(place, -0.02, f"{column[own.argmin()]:.5g}", ha="center", va="top")
    ax.set_xticks(places, [_label(result, column) for column in columns])
    ax.set_yticks([0, 1], ["worst", "best"])
    ax.set(xlim=(-0.25, len(columns) - 0.75), ylim=(-0.1, 1.1))
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return ax


def epsilon(result: CoverageSet, *, label: Any = None, ax: Any = None) -> Any:
    """Draws the certified loss after each round, against the time. An exact end is a triangle."""
    if not isinstance(result, CoverageSet):
        raise ValueError(f"Only a result of `coverage_set` has times; got {type(result).__name__}.")
    seconds, losses = timeline(result)
    # Rounding alone would stretch the axis over ten more decades.
    is_shown = (losses < np.inf) & (losses > 1e-12 * np.abs(result.payoffs).max())
    ax = axes_or_new(ax)
    (line,) = ax.step(seconds[is_shown], losses[is_shown], ".-", where="post")
    if not is_shown[-1] and losses[-1] < np.inf:
        where = {"transform": ax.get_xaxis_transform(), "color": line.get_color()}
        ax.margins(0.08, 0.15)
        ax.plot(seconds[-1], 0.02, "v", **where)
        ax.text(seconds[-1], 0.05, "exact", ha="center", **where)
    if not is_shown.any():
        ax.set_ylim(0.1, 1)
    ax.set(xlabel="seconds", ylabel="epsilon", yscale="log")
    if label is not None:
        line.set_label(f" {label}")  # the space lets a name start with "_"
        add_legend(ax, [(x, x.get_label()[1:]) for x in ax.lines if x.get_label()[0] == " "])
    return ax
