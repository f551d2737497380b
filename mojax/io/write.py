"""`write`: a graph as UAI files. Host."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mojax.files import FilePath, replacing
from mojax.graphs.graph import Graph
from mojax.io.model import Stack
from mojax.io.read import OPENERS, format_of

MAX_LOG = 700  # of an entry whose exponential is a normal float


def write(graph: Graph, *paths: FilePath) -> None:
    """Writes one file for each objective, as `read` takes them. Names and directions are not kept.

    A `.LG` file holds the payoffs exactly, and a `.uai` file their exponentials. Either may end in
    `.gz`, `.xz` or `.bz2`. Masked actions are written as forbidden.
    """
    files = [Path(path) for path in paths]
    if not len(files) == len({file.resolve() for file in files}) == graph.num_objectives:
        raise ValueError(
            f"Expected a different path for each of the objectives {graph.objectives}."
        )
    if graph.ceilings:
        raise ValueError(
            "A UAI file cannot hold the limit `top` on a total cost. Use `save`, or write "
            "`graph.without_ceilings()`."
        )
    stacks = _stacks(graph)
    with contextlib.ExitStack() as opened:  # no file is replaced until all are written
        for objective, file in enumerate(files):
            stream = opened.enter_context(replacing(file, binary=True))
            opener = OPENERS.get(file.suffix.lower(), lambda raw, _: contextlib.nullcontext(raw))
            own = [(scopes, _entries(tables[..., objective], file)) for scopes, tables in stacks]
            with opener(stream, "wb") as packed:
                packed.writelines(f"{line}\n".encode() for line in _lines(graph.num_actions, own))


def _stacks(graph: Graph) -> list[Stack]:
    stacks = [(s, t) if s.ndim == 2 else (s[None], t[None]) for s, t in graph.factors()]
    for agent, row in enumerate(() if graph.mask is None else np.asarray(graph.mask)):
        if not (available := row[: graph.num_actions[agent], None]).all():
            only = np.where(available, np.zeros(graph.num_objectives), np.inf)
            stacks.append((np.array([[agent]]), only[None]))
    return [(scopes, tables) for scopes, tables in stacks if len(scopes)]


def _entries(tables: np.ndarray, file: Path) -> np.ndarray:
    logs = np.where(np.isinf(tables), -np.inf, tables).reshape(len(tables), -1)
    if format_of(file) == ".lg":
        return logs
    if format_of(file) != ".uai":
        raise ValueError(f"Cannot write {file}: its name must end in .uai or .LG.")
    if (largest := np.abs(logs).max(where=logs > -np.inf, initial=0)) > MAX_LOG:
        raise ValueError(
            f"Cannot write {file}: a payoff of size {largest:g} has no exponential that a float "
            "can hold. Write a .LG file."
        )
    return np.exp(logs)


def _lines(num_actions: np.ndarray, stacks: list[Stack]) -> Iterator[object]:
    def counted(row: np.ndarray, mark: str) -> str:
        return f"{len(row)}{mark}{' '.join(map(str, row.tolist()))}"

    yield from ("MARKOV", counted(num_actions, "\n"), sum(len(scopes) for scopes, _ in stacks))
    yield from (counted(scope, " ") for scopes, _ in stacks for scope in scopes)
    yield from ("\n" + counted(table, "\n") for _, tables in stacks for table in tables)
