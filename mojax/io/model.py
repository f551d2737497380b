"""One file's factors, in stacks of one shape. Host."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mojax.graphs.structure import check_size
from mojax.io.tokens import Tokens, is_whole

Stack = tuple[np.ndarray, np.ndarray]  # scopes [factor, arity], tables [factor, *actions]


class Model(NamedTuple):
    """One objective. An infinite entry, of either sign, forbids its cell."""

    num_actions: np.ndarray
    stacks: list[Stack]
    is_cost: bool = False
    ceiling: float = math.inf  # the total must be below it


class Scopes(NamedTuple):
    groups: list[tuple[np.ndarray, np.ndarray, tuple[int, ...]]]  # factors, scopes, table shape
    sizes: np.ndarray  # [factor]: its cells


def read_scopes(tokens: Tokens, starts: np.ndarray, num_actions: np.ndarray, noun: str) -> Scopes:
    """Checks the scopes whose sizes stand at `starts`, and groups them by their tables' shape."""
    arities, last = np.abs(tokens.values[starts]).astype(np.int64), len(num_actions) - 1
    groups, sizes = [], np.zeros(len(starts))
    for arity in np.unique(arities):
        factors = np.flatnonzero(arities == arity)
        places = starts[factors, None] + 1 + np.arange(arity)
        for row, axis in np.argwhere(~is_whole(tokens.values[places], 0, last))[:1]:
            what = f"the scope of {noun} {factors[row]}"
            raise tokens.not_whole(places[row, axis], what, most=last)
        scopes = tokens.values[places].astype(np.int64)
        for row in np.flatnonzero((np.diff(np.sort(scopes), axis=1) == 0).any(1))[:1]:
            raise ValueError(
                f"{noun} {factors[row]} repeats a variable in its scope {scopes[row].tolist()}"
            )
        sizes[factors] = num_actions[scopes].prod(1, dtype=float)
        for rows in equal_rows(num_actions[scopes]):
            shape = tuple(num_actions[scopes[rows[0]]].tolist())
            groups.append((factors[rows], scopes[rows], shape))
    check_size(num_cells=int(sizes.sum()))
    return Scopes(groups, sizes.astype(np.int64))


def stack_up(scopes: Scopes, entries: np.ndarray, starts: np.ndarray) -> list[Stack]:
    """Takes each factor's table from its start [factor] in `entries`."""
    stacks = []
    for factors, agents, shape in scopes.groups:
        windows = np.lib.stride_tricks.sliding_window_view(entries, math.prod(shape))
        stacks.append((agents, windows[starts[factors]].reshape(len(factors), *shape)))
    return stacks


def _sort_rows(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns a stable order of the rows, and marks in it the first of each run of equal ones."""
    order = np.lexsort([np.arange(len(array)), *array.T[::-1]])
    return order, np.append(True, np.diff(array[order], axis=0).any(1))


def equal_rows(array: np.ndarray) -> list[np.ndarray]:
    order, is_first = _sort_rows(array)
    return np.split(order, np.flatnonzero(is_first)[1:])


def observe(model: Model, evidence: Mapping[int, int]) -> Model:
    """Takes the observed agents out of the scopes, which makes the graph narrower."""
    seen = np.full(len(model.num_actions), -1)
    seen[list(evidence)] = list(evidence.values())
    stacks = []
    for scopes, tables in model.stacks:
        for rows in equal_rows(seen[scopes] >= 0):
            is_seen = seen[scopes[rows[0]]] >= 0
            axes = 1 + np.flatnonzero(is_seen)
            moved = np.moveaxis(tables, axes.tolist(), range(1, 1 + len(axes)))
            stacks.append((scopes[rows][:, ~is_seen], moved[rows, *seen[scopes[rows]].T[is_seen]]))
    for agent, action in evidence.items():
        only = np.where(np.arange(model.num_actions[agent]) == action, 0, np.inf)
        stacks.append((np.array([[agent]]), only[None]))
    return model._replace(stacks=stacks)


def join(models: Sequence[Model], signs: np.ndarray) -> list[Stack]:
    """Returns stacks with an objective for each model, on a last axis.

    The n-th factor on a scope shares a table with the n-th on that scope in the other models.
    """
    alike: dict[tuple[int, ...], list[tuple[np.ndarray, np.ndarray, np.ndarray]]] = {}
    for objective, model in enumerate(models):
        for scopes, tables in model.stacks:
            owners = np.full(len(scopes), objective)
            alike.setdefault(tables.shape[1:], []).append((scopes, tables, owners))
    stacks, num_cells = [], 0
    for shape, parts in alike.items():
        scopes, tables, owners = map(np.concatenate, zip(*parts, strict=True))
        rows = _shared_rows(scopes, owners) if len(models) > 1 else np.arange(len(scopes))
        count = int(rows.max()) + 1
        num_cells += count * math.prod(shape)
        check_size(num_cells=num_cells, num_objectives=len(models))
        agents = np.zeros((count, len(shape)), np.int64)
        joined = np.zeros((count, *shape, len(models)))
        agents[rows], joined[rows, ..., owners] = scopes, tables
        stacks.append((agents, np.where(np.isinf(joined), -np.inf * signs, joined)))
    return stacks


def _shared_rows(scopes: np.ndarray, owners: np.ndarray) -> np.ndarray:
    order, is_first = _sort_rows(np.column_stack([scopes, owners]))
    places, repeats, rows = np.arange(len(order)), np.empty_like(order), np.empty_like(order)
    repeats[order] = places - np.maximum.accumulate(places * is_first)
    order, is_first = _sort_rows(np.column_stack([scopes, repeats]))
    rows[order] = np.cumsum(is_first) - 1
    return rows
