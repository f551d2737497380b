"""Graphs from Python functions, and from networkx. Host."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from mojax.graphs.factors import Actions, declare_agents, from_factors, index_agents
from mojax.graphs.graph import Graph
from mojax.graphs.structure import MAX_ARITY, check_size
from mojax.objectives import Choice

BLOCK = 2**12  # cells whose payoffs are held as Python objects


def from_functions(
    actions: Iterable[Actions] | Mapping[Any, Actions],
    factors: Iterable[tuple[Sequence[Any], Callable[..., Any]]],
    objectives: Sequence[str] | None = None,
    minimize: Choice = (),
    *,
    vectorized: bool = False,
) -> Graph:
    """As `from_factors`, with a function in place of each table.

    A function takes an action of each agent in its scope, as a label where there are labels, and
    returns a number for each objective. With `vectorized` it is called once, with arrays that
    broadcast to all cells, and returns an array or a number for each objective.

    >>> factor = ["pump", "fan"], lambda pump, fan: (pump * fan, -fan)
    >>> from_functions({"pump": [0.0, 1.5], "fan": 3}, [factor]).table_shapes
    ((2, 3, 2),)
    """
    actions = (
        actions if isinstance(actions, Mapping) or not isinstance(actions, Iterator) else [*actions]
    )
    num_actions, labels = declare_agents(actions)
    indices = labels.agents and {name: index for index, name in enumerate(labels.agents)}
    listed = []
    for position, (scope, function) in enumerate(factors):
        if not callable(function) or isinstance(scope, str) or not isinstance(scope, Iterable):
            raise ValueError(f"Factor {position} is not a pair of a list of agents and a function.")
        (agents,) = index_agents(position, [list(scope)], len(num_actions), indices or None)
        if len(agents) > MAX_ARITY:
            raise ValueError(
                f"Factor {position} has {len(agents)} agents; the limit is {MAX_ARITY}."
            )
        listed.append((scope, function, [labels.choices(k, num_actions[k]) for k in agents]))
    num_cells = sum(math.prod(map(len, choices)) for *_, choices in listed)
    check_size(num_cells=num_cells, num_objectives=len(objectives or "1"))

    tables = []
    for position, (scope, function, choices) in enumerate(listed):
        try:
            table = (_at_once if vectorized else _cell_by_cell)(function, choices)
        except Exception as error:
            error.add_note(f"In factor {position}, on the agents {list(scope)}.")
            raise
        check_size(num_cells=num_cells, num_objectives=table.shape[-1])
        tables.append((list(scope), table))
    return from_factors(actions, tables, objectives, minimize)


def _cell_by_cell(function: Callable[..., Any], choices: list[Sequence[Any]]) -> np.ndarray:
    cells, blocks = itertools.product(*choices), list[np.ndarray]()
    while some := list(itertools.islice(cells, BLOCK)):
        payoffs = list(itertools.starmap(function, some))
        try:
            block = np.array(payoffs, float)
            is_valid = block.ndim <= 2 and not np.isnan(block).any()
            is_valid &= not blocks or block.shape[1:] == blocks[0].shape[1:]
        except (TypeError, ValueError):
            is_valid = False
        if not is_valid:
            first = blocks[0][0] if blocks else payoffs[0]
            at = next((k for k, x in enumerate(payoffs) if not _is_like(x, first)), 0)
            raise ValueError(
                f"Expected a number for each objective at {some[at]}; got {payoffs[at]!r}."
            )
        check_size(num_cells=math.prod(map(len, choices)), num_objectives=block[0].size)
        blocks.append(block)
    return np.concatenate(blocks).reshape(*map(len, choices), -1)


def _is_like(payoff: Any, first: Any) -> bool:
    array = np.array(payoff, object)
    return array.shape == np.array(first, object).shape and all(
        isinstance(x, Real) and x == x for x in array.flat
    )


def _at_once(function: Callable[..., Any], choices: list[Sequence[Any]]) -> np.ndarray:
    def as_array(labels: Sequence[Any]) -> np.ndarray:
        is_alike = all(isinstance(x, Real) for x in labels) or all(
            isinstance(x, str) for x in labels
        )
        return np.array(labels) if is_alike else np.fromiter(labels, object)

    payoffs = function(*np.meshgrid(*map(as_array, choices), indexing="ij", sparse=True))
    shape = tuple(map(len, choices))
    columns = payoffs if isinstance(payoffs, tuple | list) else [payoffs]
    return np.stack([np.broadcast_to(column, shape) for column in columns], -1)


def from_networkx(
    network: Any,
    actions: Actions | str = "actions",
    *,
    edge_payoff: str | Callable[[Any, Any, dict[str, Any]], Any] = "payoff",
    node_payoff: str | Callable[[Any, dict[str, Any]], Any] = "payoff",
    objectives: Sequence[str] | None = None,
    minimize: Choice = (),
) -> Graph:
    """Returns a graph with an agent for each node, and a factor for each edge.

    Args:
        network: any networkx graph. Its nodes name the agents.
        actions: a count or a list of labels for all agents, or the node attribute that holds one.
        edge_payoff: the edge attribute that holds a table [u's action, v's action, objective], or
            a function of `u`, `v` and the attributes that returns one. An undirected edge does not
            remember which end came first, so there an attribute must be symmetric.
        node_payoff: likewise, for a table [action, objective]. A node need not have one.
        objectives: names for the objectives.
        minimize: the names or indices of the objectives in which less is better.
    """

    def attribute(data: dict[str, Any], name: str, owner: str) -> Any:
        if name not in data:
            raise ValueError(f"{owner} has no attribute {name!r}; it has {list(data)}.")
        return data[name]

    agents, factors = {}, list[tuple[list[Any], Any]]()
    for node, data in network.nodes(data=True):
        agents[node] = (
            attribute(data, actions, f"Node {node!r}") if isinstance(actions, str) else actions
        )
        table = node_payoff(node, data) if callable(node_payoff) else data.get(node_payoff)
        if table is not None:
            factors.append(([node], table))
    sizes = dict(zip(agents, declare_agents(agents)[0].tolist(), strict=True))
    check_size(num_cells=sum(sizes[u] * sizes[v] for u, v in network.edges()))
    for u, v, data in network.edges(data=True):
        if callable(edge_payoff):
            table = edge_payoff(u, v, data)
        else:
            table = np.asarray(attribute(data, edge_payoff, f"Edge {u, v}"))
            if not network.is_directed() and table.ndim > 1 and not _is_symmetric(table):
                raise ValueError(
                    f"Edge {u, v} is undirected but its table is not symmetric, so either axis "
                    "could be either agent's. Use a DiGraph, or a function as `edge_payoff`."
                )
        factors.append(([u, v], table))
    return from_factors(agents, factors, objectives, minimize)


def _is_symmetric(table: np.ndarray) -> bool:
    return np.array_equal(table, table.swapaxes(0, 1), equal_nan=True)
