"""A picture of a graph, with a joint action."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from mojax.graphs.graph import Graph, check_graph, payoff
from mojax.plot.axes import add_legend, as_text, axes_or_new

MAX_NAMED, MAX_COLOURS = 60, 10
MAX_LAID_OUT = 50_000  # agents and wide factors


def graph(problem: Graph, action: Any = None, *, positions: Any = None, ax: Any = None) -> Any:
    """Draws agents as circles, coloured by their actions. A factor of three or more is a square.

    Args:
        problem: the graph.
        action: a joint action, as indices or as {agent: action}, or a decision.
        positions: [agent, 2], or {agent: (x, y)}. By default, networkx lays the graph out.
        ax: the axes.
    """
    check_graph(problem)
    count = problem.num_agents
    names = problem.labels.agents or range(count)
    scopes = {tuple(sorted(x)) for part in problem.structure.scopes for x in part.tolist()}
    wide = sorted(scope for scope in scopes if len(scope) > 2)
    edges = sorted(scope for scope in scopes if len(scope) == 2)
    edges += [(count + k, agent) for k, scope in enumerate(wide) for agent in scope]
    if positions is None:
        points = _lay_out(count + len(wide), edges)
    else:
        given = [positions[x] for x in names] if isinstance(positions, Mapping) else positions
        if (points := np.asarray(given, float)).shape != (count, 2):
            raise ValueError(f"`positions` must be [agent, 2] {count, 2}; got {points.shape}.")
        points = np.vstack([points, *(points[list(scope)].mean(0) for scope in wide)])

    ax, size = axes_or_new(ax), float(np.clip(9000 / count, 4, 420))
    lines = list(points[np.array(edges, int).reshape(-1, 2)])
    ax.add_collection(LineCollection(lines, colors="0.7", linewidths=0.7, zorder=1))
    ax.scatter(*points[count:].T, s=size / 10, marker="s", color="0.5")
    chosen = [""] * count if action is None else list(map(str, _named(problem, action)))
    kinds = sorted(
        set(chosen), key=lambda kind: (len(kind), kind) if kind.isdecimal() else (0, kind)
    )
    is_few = len(kinds) <= MAX_COLOURS
    palette = (
        colormaps["tab10"](range(MAX_COLOURS))
        if is_few
        else colormaps["viridis"](np.linspace(0, 1, len(kinds)))
    )
    colours = dict(zip(kinds, 0.65 * palette + 0.35, strict=False))
    ax.scatter(
        *points[:count].T, s=size, color=[colours[x] for x in chosen], zorder=2, linewidths=0
    )
    for name, kind, (x, y) in (
        zip(names, chosen, points, strict=False) if count <= MAX_NAMED else ()
    ):
        text = as_text(name if is_few else f"{name}: {kind}")
        ax.text(x, y, text, ha="center", va="center", fontsize=8)
    if action is not None:
        shown = kinds[:: -(-len(kinds) // MAX_COLOURS)]
        dots = [(Line2D([], [], marker="o", linestyle="", color=colours[x]), x) for x in shown]
        add_legend(ax, dots, title="action", loc="upper left", bbox_to_anchor=(1, 1))
    ax.margins(0.08)
    ax.set_aspect("equal", adjustable="datalim")
    ax.set_axis_off()
    return ax


def _named(problem: Graph, action: Any) -> list[Any]:
    action = getattr(action, "action", action)
    if isinstance(action, Mapping):
        return [action[name] for name in problem.labels.agents or range(problem.num_agents)]
    payoff(problem, action)  # for its checks
    return list(problem.labels.name(action).values())


def _lay_out(count: int, edges: list[Any]) -> np.ndarray:
    import networkx as nx

    if count > MAX_LAID_OUT:
        raise ValueError(
            f"Give `positions` for more than {MAX_LAID_OUT:,} agents and wide factors."
        )
    network = nx.empty_graph(count)
    network.add_edges_from(edges)
    if count <= 200 and nx.is_connected(network):
        places = nx.kamada_kawai_layout(network)
    elif count < 500:
        places = nx.spring_layout(network, seed=0)
    else:
        return _from_pivots(nx.to_scipy_sparse_array(network))
    return np.array([places[node] for node in range(count)])


def _from_pivots(adjacency: Any) -> np.ndarray:
    """Classical scaling of the distances to a few nodes, which takes linear time."""
    from scipy.sparse.csgraph import shortest_path

    rng = np.random.default_rng(0)
    distances = shortest_path(adjacency, indices=rng.choice(adjacency.shape[0], 40, replace=False))
    squares = np.minimum(distances, distances[distances < np.inf].max() + 1).T ** 2
    squares -= squares.mean(0)
    points = np.linalg.svd(squares - squares.mean(1, keepdims=True), full_matrices=False)[0][:, :2]
    return points + rng.normal(size=points.shape) * points.std() / 200
