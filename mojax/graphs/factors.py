"""Builds a graph from the user's factors, and says which one is wrong. Tables may be traced."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mojax.arrays import is_traced
from mojax.graphs.graph import Graph
from mojax.graphs.stacking import Stacking, as_table
from mojax.graphs.structure import MAX_ARITY, Structure, check_size, shape_class
from mojax.labels import Labels
from mojax.objectives import Choice, declare_objectives

Actions = int | Sequence[Hashable]


class _Stack(NamedTuple):
    """One item of `factors`. A single factor is a stack of one."""

    position: int
    stacked: bool
    scopes: np.ndarray  # [factor, arity]
    tables: Any  # [factor, *actions, objective]


def from_factors(
    actions: Iterable[Actions] | Mapping[Any, Actions],
    factors: Iterable[tuple[Any, Any]],
    objectives: Sequence[str] | None = None,
    minimize: Choice = (),
) -> Graph:
    """Returns the graph whose payoff is the sum of `factors`.

    Args:
        actions: each agent's action count or action labels. With a mapping, its keys name the
            agents, and scopes use those names.
        factors: pairs of a scope and a table [*actions in scope order, objective], or of scopes
            [factor, arity] and tables [factor, *actions, objective]. An entry of -inf in a
            maximised objective, or +inf in a minimised one, forbids its cell. Tables may be
            traced; their entries are then not checked.
        objectives: names for the objectives.
        minimize: the names or indices of the objectives in which less is better.

    >>> graph = from_factors({"left": 2, "right": ["off", "on"]},
    ...                      [(("left", "right"), np.ones((2, 2, 3)))])
    >>> graph.num_agents, graph.num_objectives
    (2, 3)
    """
    num_actions, labels = declare_agents(actions)
    indices = labels.agents and {name: index for index, name in enumerate(labels.agents)}
    stacks = [
        _read_factor(position, factor, len(num_actions), indices or None)
        for position, factor in enumerate(factors)
    ]
    num_objectives = _count_objectives(stacks, objectives)
    num_cells = sum(math.prod(stack.tables.shape[:-1]) for stack in stacks)
    check_size(num_cells=num_cells, num_objectives=num_objectives)
    declared = declare_objectives(num_objectives, objectives, minimize)

    alike: dict[tuple[Any, ...], list[_Stack]] = {}
    for stack in stacks:
        if len(stack.scopes):
            alike.setdefault((stack.scopes.shape[1], stack.tables.shape[1:]), []).append(stack)

    def describe(position: int, row: int) -> str:
        agents = stacks[position].scopes[row].tolist()
        names = tuple(labels.agents[i] if labels.agents else i for i in agents)
        return f"Factor {position}{f', row {row},' * stacks[position].stacked} on agents {names}"

    classes: dict[tuple[int, ...], list[tuple[int, ...]]] = {}
    for (_, shape), group in alike.items():
        classes.setdefault(shape_class(shape[:-1]), []).append(tuple(s.position for s in group))
    shapes = sorted(classes)
    stacking = Stacking(
        shapes=tuple(stack.tables.shape[not stack.stacked :] for stack in stacks),
        stacked=tuple(stack.stacked for stack in stacks),
        groups=tuple(tuple(classes[shape]) for shape in shapes),
    )
    for group in alike.values():
        for row, problem in _find_bad_scope(group, num_actions, num_objectives):
            place = stacking.locate([stack.position for stack in group], row)
            raise ValueError(f"{describe(*place)} {problem}")

    scopes = [
        np.concatenate([stacks[position].scopes for group in groups for position in group])
        for groups in stacking.groups
    ]
    tables = [stack.tables if stack.stacked else stack.tables[0] for stack in stacks]
    padded = stacking.pad(tables, shapes, declared, describe)
    return Graph(padded, None, Structure(num_actions, scopes, shapes), declared, labels, stacking)


def declare_agents(actions: Any) -> tuple[np.ndarray, Labels]:
    if not isinstance(actions, Iterable) or isinstance(actions, str):
        raise ValueError(
            f"`actions` needs one entry for each agent, as in [2, 2, 3]; got {actions!r}."
        )
    names = tuple(actions) if isinstance(actions, Mapping) else None
    entries: Any = list(actions.values()) if isinstance(actions, Mapping) else actions
    entries = entries.tolist() if hasattr(entries, "tolist") else list(entries)
    if not entries:
        raise ValueError("A graph needs at least one agent.")

    counts, choices = [], []
    for agent, entry in zip(names or range(len(entries)), entries, strict=True):
        entry = entry.tolist() if hasattr(entry, "tolist") else entry
        named = tuple(entry) if isinstance(entry, Iterable) and not isinstance(entry, str) else None
        count = entry if named is None else len(named)
        if not isinstance(count, int) or count < 1 or (named and len(set(named)) < count):
            raise ValueError(
                f"Agent {agent!r} has the actions {entry!r}; expected a positive whole number, "
                "or a list of different labels."
            )
        counts.append(count)
        choices.append(named)
    check_size(num_actions=sum(counts))
    return np.array(counts), Labels(names, tuple(choices) if any(choices) else None)


def _read_factor(
    position: int, factor: Any, num_agents: int, indices: dict[Hashable, int] | None
) -> _Stack:
    try:
        scope, table = factor
        table = as_table(table)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"Factor {position} is not a pair of a scope and a table of real numbers: {error}"
        ) from None
    if not isinstance(scope, np.ndarray) and is_traced(scope):
        raise ValueError(f"Factor {position} has a traced scope. Only tables may be traced.")

    def is_agent(item: Any) -> bool:
        nested = isinstance(item, list | tuple | range) or getattr(item, "ndim", 0) > 0
        return not nested or (isinstance(item, tuple) and item in (indices or ()))

    if isinstance(scope, str) or (
        not isinstance(scope, Sequence | np.ndarray) and not np.ndim(scope)
    ):
        raise ValueError(
            f"Factor {position} has the scope {scope!r}; expected a sequence of agents, "
            "such as (0, 1) or (0,)."
        )
    if hasattr(scope, "ndim"):
        scope = np.asarray(scope)
        stacked = scope.ndim > 1
    else:
        stacked = bool(len(scope)) and not is_agent(scope[0])
    scopes = index_agents(position, scope if stacked else [scope], num_agents, indices)
    tables = table if stacked else table[None]
    if scopes.shape[1] > MAX_ARITY:
        raise ValueError(
            f"Factor {position} has {scopes.shape[1]} agents; the limit is {MAX_ARITY}."
        )
    if tables.shape[:1] != (len(scopes),):
        raise ValueError(
            f"Factor {position} stacks {len(scopes)} scopes, but tables of shape {table.shape}."
        )
    return _Stack(position, stacked, scopes, tables)


def index_agents(
    position: int, scopes: Any, num_agents: int, indices: dict[Hashable, int] | None
) -> np.ndarray:
    """Returns [factor, arity] indices for rows of agent names or indices."""
    array: np.ndarray
    try:
        if indices is not None:
            rows = scopes.tolist() if isinstance(scopes, np.ndarray) else scopes
            array = np.array([[indices[name] for name in row] for row in rows], np.int64)
            return array.reshape(np.shape(scopes)) if not len(rows) else array
        array = np.asarray(scopes)
    except KeyError as error:
        raise ValueError(f"Factor {position} names the unknown agent {error}.") from None
    except (TypeError, ValueError):
        array = np.empty(0)
    if array.ndim != 2:
        raise ValueError(f"Factor {position} stacks scopes that are not all of one length.")
    unknown = array if array.dtype.kind not in "iu" else array[(array < 0) | (array >= num_agents)]
    if unknown.size:
        raise ValueError(
            f"Factor {position} names the unknown agent {unknown.ravel().tolist()[0]!r}; "
            f"expected whole numbers from 0 to {num_agents - 1}."
        )
    return array.astype(np.int64)


def _count_objectives(stacks: list[_Stack], names: Sequence[str] | None) -> int:
    if names is not None:
        return 1 if isinstance(names, str) else len(names)
    if not stacks:
        raise ValueError("A graph with no factors needs `objectives`, a list of names.")
    first = stacks[0]
    return first.tables.shape[-1] if first.tables.ndim == first.scopes.shape[1] + 2 else 1


def _find_bad_scope(
    group: list[_Stack], num_actions: np.ndarray, num_objectives: int
) -> list[tuple[int, str]]:
    """Checks all factors with one arity and table shape at once. Returns a row and its fault."""
    scopes, shape = np.concatenate([stack.scopes for stack in group]), group[0].tables.shape[1:]
    for row in np.flatnonzero((np.diff(np.sort(scopes), axis=1) == 0).any(1))[:1]:
        return [(row, "repeats an agent.")]
    expected = np.column_stack([num_actions[scopes], np.full(len(scopes), num_objectives)])
    wrong = [0] if len(shape) != expected.shape[1] else np.flatnonzero((expected != shape).any(1))
    advice = "The objectives go on the last axis."
    return [
        (row, f"has a table of shape {shape}; expected {tuple(expected[row].tolist())}. {advice}")
        for row in wrong[:1]
    ]
