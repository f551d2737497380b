"""The options that say which graph a command works on."""

import argparse
from pathlib import Path

from mojax.archive import load
from mojax.cli.options import names_or_positions, words
from mojax.graphs.graph import Graph
from mojax.graphs.random import random_graph
from mojax.io.cells import from_table
from mojax.io.read import default_names, read

TABLES = (".csv", ".tsv")
GENERATOR_OPTIONS = {
    "seed": "its seed (default 0)",
    "num_factors": "default 1.8 for each agent",
    "num_objectives": "default 3",
    "num_actions": "default 2",
}
APPLIES_TO = {
    "--random": GENERATOR_OPTIONS,
    "UAI and WCSP files": ("minimize", "objectives", "evidence"),
    "a table": ("minimize", "objectives", "missing"),
    "a saved graph": (),
}


def declare(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "files",
        nargs="*",
        type=Path,
        metavar="FILE",
        help="UAI or WCSP files, one for each objective; or a .csv of cells; or a saved .npz",
    )
    add(
        "--minimize",
        action="append",
        metavar="NAME",
        help="an objective's name, or its position from 0; may be repeated",
    )
    add(
        "--objectives",
        type=words,
        metavar="NAMES",
        help="names for the files, or the table's columns",
    )
    add("--evidence", type=Path, metavar="FILE", help="a UAI evidence file")
    add(
        "--missing", choices=["error", "forbid", "zero"], help="cells that the table has no row for"
    )
    add = parser.add_argument_group("a generated graph, in place of files").add_argument
    add("--random", type=int, metavar="AGENTS", help="a random graph with this many agents")
    for name, text in GENERATOR_OPTIONS.items():
        add("--" + name.replace("_", "-"), type=int, metavar="N", help=text)


def source(given: argparse.Namespace) -> object:
    """Returns the graph, or whatever a saved file holds."""
    if (given.random is None) == (not given.files):
        raise ValueError("Give either files or --random AGENTS.")
    suffixes = {file.suffix.lower() for file in given.files}
    kind = "UAI and WCSP files" if suffixes else "--random"
    if suffixes & {".npz", *TABLES}:
        if len(given.files) > 1:
            raise ValueError("A table or a saved file holds all objectives: give it alone.")
        kind = "a saved graph" if ".npz" in suffixes else "a table"
    for other, names in APPLIES_TO.items():
        for name in names:
            if getattr(given, name) is not None and name not in APPLIES_TO[kind]:
                raise ValueError(f"--{name.replace('_', '-')} applies to {other}, not to {kind}.")
    options = {x: getattr(given, x) for x in APPLIES_TO[kind] if getattr(given, x) is not None}
    if kind == "--random":
        return random_graph(num_agents=given.random, **options)
    if kind == "a saved graph":
        return load(given.files[0])
    known = given.objectives or default_names(given.files)
    options["minimize"] = names_or_positions(given.minimize or [], known)
    return (from_table if kind == "a table" else read)(*given.files, **options)


def graph(given: argparse.Namespace) -> Graph:
    found = source(given)
    if not isinstance(found, Graph):
        raise ValueError(f"{given.files[0]} holds a {type(found).__name__}, not a graph.")
    return found
