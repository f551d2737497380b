"""`from_table`: a graph from a table with one row for each cell. Host."""

import math
import re
from collections.abc import Hashable, Sequence
from typing import Any, Literal

import numpy as np

from mojax.graphs.factors import from_factors
from mojax.graphs.graph import Graph
from mojax.graphs.structure import MAX_ARITY, check_size
from mojax.objectives import Choice, declare_objectives, fold
from mojax.tabular.table import Table, read_table

HINT = " If that column is no objective, name those that are with `objectives`."
PAIRED = re.compile(r"(agent|action)[ _-]?(\d*|[a-z])")


def from_table(
    table: Any,
    objectives: Sequence[str] | None = None,
    minimize: Choice = (),
    *,
    missing: Literal["error", "forbid", "zero"] = "error",
) -> Graph:
    """Returns the graph whose cells are the rows of a pandas frame or a CSV file.

    A row names its agents and actions in the columns `agent_1`, `action_1`, `agent_2`, `action_2`
    and so on. Or else there is a column for each agent, which holds its action. Either is left
    empty outside the row's scope. An optional column `factor` tells apart factors on one scope.

    Args:
        table: the frame, or the file's path.
        objectives: the columns of payoffs. By default all others, if agents come in pairs.
        minimize: the names or indices of the objectives in which less is better.
        missing: what becomes of a cell that has no row.
    """
    if missing not in ("error", "forbid", "zero"):
        raise ValueError(f"`missing` must be 'error', 'forbid' or 'zero'; got {missing!r}.")
    names = [objectives] if isinstance(objectives, str) else objectives

    return read_table(table, lambda cells: _build(cells, names, minimize, missing))


def _sort_columns(table: Table, objectives: Sequence[str] | None) -> tuple[Any, list[int], Any]:
    """Returns a pair of agents and actions [row] for each place in a scope, the objectives'
    columns, and the factors' names [row]."""
    keys, count = [fold(str(name)) for name in table.header], len(table.places)
    # A column with no name is an index, as pandas writes it, or empty.
    free = [at for at, key in enumerate(keys) if key and not key.startswith("unnamed: ")]
    for at in free:
        if table.header.count(table.header[at]) > 1:
            raise ValueError(f"Two columns are named {table.header[at]!r}.")
    chosen = list(map(table.column, objectives or ()))
    free = [at for at in free if at not in chosen and keys[at] != "factor"]
    factors = table.labels(keys.index("factor")) if "factor" in keys else [None] * count

    paired = {match.groups(): at for at in free if (match := PAIRED.fullmatch(keys[at]))}
    if not any(kind == "action" for kind, _ in paired):
        if not chosen:
            raise ValueError(
                "Expected columns `agent_1`, `action_1` and so on; or else one for each agent, "
                f"with `objectives` to name the others. The header is {table.header}."
            )
        return [(table.header[at], table.labels(at)) for at in free], chosen, factors
    pairs = []
    for end in dict.fromkeys(end for _, end in paired):
        if ("agent", end) not in paired or ("action", end) not in paired:
            raise ValueError(f"`agent_{end}` and `action_{end}` must both be columns.")
        agents, actions = table.labels(paired["agent", end]), table.labels(paired["action", end])
        for place, agent, action in zip(table.places, agents, actions, strict=True):
            if (agent is None) != (action is None):
                raise ValueError(f"{table.noun} {place} has only one of an agent and its action.")
        pairs.append((agents, actions))
    return pairs, chosen or [at for at in free if at not in paired.values()], factors


def _build(table: Table, objectives: Sequence[str] | None, minimize: Choice, missing: str) -> Graph:
    pairs, columns, names = _sort_columns(table, objectives)
    if not len(table.places) or not columns:
        raise ValueError("The table needs a header, a column of payoffs, and a row for each cell.")
    declared = declare_objectives(len(columns), [table.header[at] for at in columns], minimize)
    payoffs = table.numbers(columns, HINT)
    for row, at in np.argwhere(~(payoffs * declared.signs < np.inf))[:1]:
        raise ValueError(
            f"{table.noun} {table.places[row]} has {payoffs[row, at]} in {declared.names[at]!r}; "
            f"expected a number, or {-np.inf * declared.signs[at]:+} to forbid the cell."
        )

    cells: list[dict[Hashable, Hashable]] = [{} for _ in payoffs]
    for agents, actions in pairs:
        for row, action in enumerate(actions):
            if action is not None:
                agent = agents[row] if isinstance(agents, list) else agents
                if agent in cells[row]:
                    raise ValueError(f"{table.noun} {table.places[row]} names {agent!r} twice.")
                cells[row][agent] = action
    choices, factors = dict[Hashable, dict[Hashable, None]](), dict[Any, list[int]]()
    for row, cell in enumerate(cells):
        if not cell and names[row] is None:
            raise ValueError(
                f"{table.noun} {table.places[row]} names no agent. Remove it or, if it is a "
                "constant, name it in a column `factor`."
            )
        for agent, action in cell.items():
            choices.setdefault(agent, {})[action] = None
        factors.setdefault((names[row], frozenset(cell)), []).append(row)
    is_text = table.noun == "Line"
    order = (
        _in_order(choices, is_text)
        if isinstance(pairs[0][0] if pairs else 0, list)
        else [name for name, _ in pairs if name in choices]
    )
    indices = {
        agent: {x: k for k, x in enumerate(_in_order(choices[agent], is_text))} for agent in order
    }
    if max(len(scope) for _, scope in factors) > MAX_ARITY:
        raise ValueError(f"A row names more than the limit of {MAX_ARITY} agents.")
    sizes = (math.prod(len(indices[agent]) for agent in scope) for _, scope in factors)
    check_size(num_cells=sum(sizes), num_objectives=len(columns))

    filler = 0 * declared.signs if missing == "zero" else -np.inf * declared.signs
    built = []
    for rows in factors.values():
        scope = list(cells[rows[0]])
        sources = _place_rows(
            table, rows, cells, {agent: indices[agent] for agent in scope}, missing
        )
        built.append((scope, np.where(sources[..., None] >= 0, payoffs[sources], filler)))
    actions = {
        agent: len(own) if list(own) == list(range(len(own))) else list(own)
        for agent, own in indices.items()
    }
    chosen = np.flatnonzero(declared.minimized).tolist()
    return from_factors(actions, built, declared.names, chosen)


def _in_order(labels: dict[Any, Any], is_text: bool) -> list[Any]:
    """Sorts numbers, and leaves other labels as they first appear."""
    spellings: dict[str, str] = {}
    for label in labels if is_text else ():
        if isinstance(label, str) and spellings.setdefault(label.casefold(), label) != label:
            raise ValueError(
                f"{spellings[label.casefold()]!r} and {label!r} differ only in letter case. "
                "Spell them alike, or rename one."
            )
    return sorted(labels) if all(isinstance(x, int | float) for x in labels) else list(labels)


def _place_rows(
    table: Table, rows: list[int], cells: list[dict[Any, Any]], scope: dict[Any, Any], missing: str
) -> np.ndarray:
    """Returns [*actions]: each cell's row, or -1. `scope` is {agent: {action: index}}."""
    sources = np.full(tuple(map(len, scope.values())), -1)
    for row in rows:
        at = tuple(own[cells[row][agent]] for agent, own in scope.items())
        if sources[at] >= 0:
            raise ValueError(
                f"{table.noun}s {table.places[sources[at]]} and {table.places[row]} are both the "
                f"cell {cells[row]}. If they belong to two factors, add a column `factor`."
            )
        sources[at] = row
    if missing == "error" and len(rows) < sources.size:
        gap = np.unravel_index(sources.argmin(), sources.shape)
        cell = {agent: list(own)[k] for (agent, own), k in zip(scope.items(), gap, strict=True)}
        raise ValueError(
            f"No row has the cell {cell}. Add it, or set `missing` to 'forbid' or 'zero'."
        )
    return sources
