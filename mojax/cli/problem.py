"""The options that say which graph a command works on."""

import argparse

from mojax.archive import load
from mojax.graphs.graph import Graph
from mojax.graphs.random import random_graph
from mojax.io.cells import from_table
from mojax.io.read import default_names, read
from mojax_command.graphs import GENERATOR_OPTIONS
from mojax_command.options import names_or_positions

TABLES = (".csv", ".tsv")
APPLIES_TO = {
    "--random": GENERATOR_OPTIONS,
    "UAI and WCSP files": ("minimize", "objectives", "evidence"),
    "a table": ("minimize", "objectives", "missing"),
    "a saved graph": (),
}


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
