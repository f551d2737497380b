"""`read`: one file for each objective of a graph. Host."""

import bz2
import dataclasses
import functools
import gzip
import lzma
import os
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from mojax.files import FilePath, read_past
from mojax.graphs.factors import from_factors
from mojax.graphs.graph import Graph
from mojax.io.model import Model, join, observe
from mojax.io.tokens import Tokens
from mojax.io.uai import parse_evidence, parse_uai
from mojax.io.wcsp import parse_wcsp
from mojax.objectives import Choice, declare_objectives

T = TypeVar("T")

MAX_CHARACTERS = 2**28  # of one file, once decompressed
OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}
PARSERS: dict[str, Callable[[Tokens], Model]] = {
    ".wcsp": parse_wcsp,
    ".lg": functools.partial(parse_uai, logs=True),
}


def read(
    *paths: FilePath,
    evidence: FilePath | Mapping[int, int] | None = None,
    objectives: Sequence[str] | None = None,
    minimize: Choice = (),
) -> Graph:
    """Returns the graph with one objective for each file.

    A UAI file gives the log of its tables' product, and a `.LG` file holds logs already. A `.wcsp`
    file gives a cost, which is minimised. `.gz`, `.xz` and `.bz2` files are decompressed. The files
    must agree on the variables; their scopes may differ. What one file forbids is forbidden.

    Args:
        paths: the files.
        evidence: a UAI evidence file, or {agent: action}. Those agents may take no other action.
        objectives: names for the objectives; by default, those of the files.
        minimize: the names or indices of the UAI objectives in which less is better.
    """
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise ValueError("`read` takes one path for each objective, as in read('a.uai', 'b.wcsp').")
    files = [Path(path) for path in paths]
    names = default_names(files) if objectives is None else objectives
    declared = declare_objectives(len(files), names, minimize)
    models = [_parse(file, PARSERS.get(format_of(file), parse_uai)) for file in files]
    num_actions = models[0].num_actions
    for file, model in zip(files, models, strict=True):
        _check_variables(files[0], num_actions, file, model.num_actions)
    if evidence is not None:
        observed = _read_evidence(evidence, num_actions)
        models = [observe(model, observed) for model in models]

    minimized = np.logical_or(declared.minimized, [model.is_cost for model in models])
    stacks = join(models, np.where(minimized, -1.0, 1.0))
    graph = from_factors(num_actions, stacks, declared.names, np.flatnonzero(minimized).tolist())
    ceilings = tuple(float(model.ceiling) for model in models)
    return dataclasses.replace(graph, ceilings=ceilings) if min(ceilings) < np.inf else graph


def default_names(files: Sequence[Path]) -> list[str]:
    names = [_uncompressed(file).stem for file in files]
    if len(set(names)) < len(names):
        return [f"{name}_{index}" for index, name in enumerate(names)]
    return names


def format_of(file: Path) -> str:
    return _uncompressed(file).suffix.lower()


def _uncompressed(file: Path) -> Path:
    return file.with_suffix("") if file.suffix.lower() in OPENERS else file


def _parse(file: Path, parser: Callable[[Tokens], T]) -> T:
    with OPENERS.get(file.suffix.lower(), open)(file, "rt", encoding="utf-8-sig") as stream:
        try:
            text = read_past(stream, MAX_CHARACTERS)
            if len(text) > MAX_CHARACTERS:
                raise ValueError(f"it is longer than the limit of {MAX_CHARACTERS:,} characters")
            return parser(Tokens(text))
        except UnicodeDecodeError:
            raise ValueError(f"Cannot read {file}: it is not UTF-8 text.") from None
        except (ValueError, EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            raise ValueError(f"Cannot read {file}: {str(error).rstrip('.')}.") from None


def _read_evidence(evidence: Any, num_actions: np.ndarray) -> dict[int, int]:
    if not isinstance(evidence, Mapping | str | os.PathLike):
        raise TypeError(f"`evidence` must be a path or {{agent: action}}; got {evidence!r}.")
    pairs = (
        evidence.items()
        if isinstance(evidence, Mapping)
        else _parse(Path(evidence), parse_evidence)
    )
    observed: dict[int, int] = {}
    for agent, action in pairs:
        if not isinstance(agent, int | np.integer) or not 0 <= agent < len(num_actions):
            problem = f"the agents are 0 to {len(num_actions) - 1}"
        elif not isinstance(action, int | np.integer) or not 0 <= action < num_actions[agent]:
            problem = f"its actions are 0 to {num_actions[agent] - 1}"
        elif observed.setdefault(int(agent), int(action)) != action:
            problem = f"also the action {observed[int(agent)]}"
        else:
            continue
        raise ValueError(
            f"The evidence gives agent {agent!r} the action {action!r}, but {problem}."
        )
    return observed


def _check_variables(first: Path, expected: np.ndarray, file: Path, sizes: np.ndarray) -> None:
    if len(sizes) != len(expected):
        problem = f"{first} has {len(expected)} variables, but {file} has {len(sizes)}"
    elif (sizes != expected).any():
        at = int((sizes != expected).argmax())
        problem = f"variable {at} has {expected[at]} values in {first}, but {sizes[at]} in {file}"
    else:
        return
    raise ValueError(f"The files must agree on the variables: {problem}.")
