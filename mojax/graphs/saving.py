"""A graph is saved as what it was built from, so its padding is no part of the format. Host."""

import dataclasses
from typing import Any

import numpy as np

import mojax.archive as archive
from mojax.graphs.factors import from_factors
from mojax.graphs.graph import Graph, check_graph
from mojax.labels import Labels
from mojax.objectives import Objectives


def _fields(graph: Graph) -> dict[str, Any]:
    check_graph(graph)
    factors = graph.factors()
    return {
        "num_actions": graph.num_actions,
        "arities": np.array([scopes.shape[-1] for scopes, _ in factors], np.int64),
        "stacked": np.array(graph.stacking.stacked, bool),
        "shapes": np.array([size for shape in graph.table_shapes for size in shape], np.int64),
        "scopes": np.concatenate(
            [np.empty(0, np.int64), *(scopes.ravel() for scopes, _ in factors)]
        ),
        "entries": np.concatenate([np.empty(0), *(tables.ravel() for _, tables in factors)]),
        **{name: getattr(graph, name) for name in ("mask", "objectives", "labels", "ceilings")},
    }


def _build(
    objectives: Objectives, labels: Labels, mask: Any, ceilings: Any, **arrays: Any
) -> Graph:
    def take(name: str, *shape: int) -> np.ndarray:
        size = int(np.prod(shape))
        taken, arrays[name] = arrays[name][:size], arrays[name][size:]
        return taken.reshape(shape)

    factors = []
    for arity, is_stack in zip(arrays["arities"].tolist(), arrays["stacked"].tolist(), strict=True):
        shape = take("shapes", is_stack + arity + 1)
        factors.append((take("scopes", *shape[:is_stack], arity), take("entries", *shape)))
    minimize = np.flatnonzero(objectives.minimized).tolist()
    graph = from_factors(arrays["num_actions"], factors, objectives.names, minimize)
    graph = dataclasses.replace(graph, labels=labels, ceilings=ceilings)
    return graph if mask is None else graph.with_mask(mask)


archive.declare(Graph, _fields, _build)
