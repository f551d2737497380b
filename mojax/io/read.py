"""`read`: one file for each objective of a graph. Host."""

import gzip
import lzma
import os
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mojax.graphs.factors import from_factors
from mojax.graphs.graph import Graph
from mojax.io.uai import Model, parse_uai
from mojax.objectives import Choice, declare_objectives

MAX_CHARACTERS = 2**28  # of one file, once decompressed
OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open}


def read(
    *paths: str | os.PathLike[str], objectives: Sequence[str] | None = None, minimize: Choice = ()
) -> Graph:
    """Returns the graph with one objective for each UAI file: the log of its tables' product.

    The files must agree on the variables; their scopes may differ. A zero in any of them forbids
    its cell. A `.LG` file holds logs already, and `.gz` and `.xz` files are decompressed.

    Args:
        paths: the files.
        objectives: names for the objectives; by default, those of the files.
        minimize: the names or indices of the objectives in which less is better.
    """
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise ValueError("`read` takes one path for each objective, as in read('a.uai', 'b.uai').")
    files = [Path(path) for path in paths]
    names = default_names(files) if objectives is None else objectives
    declared = declare_objectives(len(files), names, minimize)
    models = [_read_model(file) for file in files]
    for file, model in zip(files, models, strict=True):
        _check_variables(files[0], models[0].num_actions, file, model.num_actions)

    # The n-th factor on a scope shares a table with the n-th on that scope in the other files.
    tables: dict[tuple[tuple[int, ...], int], np.ndarray] = {}
    for objective, model in enumerate(models):
        counts: dict[tuple[int, ...], int] = {}
        for scope, logs in model.factors:
            counts[scope] = counts.get(scope, 0) + 1
            if (key := (scope, counts[scope])) not in tables:
                tables[key] = np.zeros((*logs.shape, len(files)))
            minimized = declared.minimized[objective]
            tables[key][..., objective] = (
                np.where(logs > -np.inf, logs, np.inf) if minimized else logs
            )
    factors = [(scope, table) for (scope, _), table in tables.items()]
    chosen = np.flatnonzero(declared.minimized).tolist()
    return from_factors(models[0].num_actions, factors, declared.names, chosen)


def default_names(files: Sequence[Path]) -> list[str]:
    names = [_uncompressed(file).stem for file in files]
    if len(set(names)) < len(names):
        return [f"{name}_{index}" for index, name in enumerate(names)]
    return names


def _uncompressed(file: Path) -> Path:
    return file.with_suffix("") if file.suffix.lower() in OPENERS else file


def _read_model(file: Path) -> Model:
    try:
        with OPENERS.get(file.suffix.lower(), open)(file, "rt", encoding="utf-8-sig") as stream:
            text = stream.read(MAX_CHARACTERS + 1)
        if len(text) > MAX_CHARACTERS:
            raise ValueError(f"it is longer than the limit of {MAX_CHARACTERS:,} characters")
        return parse_uai(text, logs=_uncompressed(file).suffix.lower() == ".lg")
    except UnicodeDecodeError:
        raise ValueError(f"Cannot read {file}: it is not UTF-8 text.") from None
    except (ValueError, EOFError, gzip.BadGzipFile, lzma.LZMAError, zlib.error) as error:
        raise ValueError(f"Cannot read {file}: {error}.") from None


def _check_variables(first: Path, expected: list[int], file: Path, sizes: list[int]) -> None:
    if len(sizes) != len(expected):
        problem = f"{first} has {len(expected)} variables, but {file} has {len(sizes)}"
    elif sizes != expected:
        at = int(np.flatnonzero(np.not_equal(sizes, expected))[0])
        problem = f"variable {at} has {expected[at]} values in {first}, but {sizes[at]} in {file}"
    else:
        return
    raise ValueError(f"The files must agree on the variables: {problem}.")
