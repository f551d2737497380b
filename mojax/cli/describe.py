"""`mojax describe`."""

import argparse
from collections.abc import Mapping
from pathlib import Path

from mojax.cli import outputs, problem
from mojax.coverage.linear_support import LinearSupport
from mojax.graphs.graph import Graph
from mojax.io.write import write
from mojax.solvers.elimination.orders import find_order
from mojax.solvers.elimination.solver import MAX_CELLS
from mojax.solvers.layout import lay_out


def run(given: argparse.Namespace) -> int:
    outputs.check(given.output, given.files, ())
    found = problem.graph(given) if given.output else problem.source(given)
    if isinstance(found, Graph):
        saved: list[Path] = [path for path in given.output if path.suffix.lower() == ".npz"]
        if others := [path for path in given.output if path not in saved]:
            write(found, *others)
        outputs.write(found, saved)
        order = find_order(lay_out(found.structure), MAX_CELLS)
        width = order.width if order.complete else "too large to eliminate"
        print(f"{found}\n  {'induced width':13}  {width}")
    elif isinstance(found, Mapping):
        for name, items in found.items():
            for each in items if isinstance(items, list) else [items]:
                print(f"{name}: {each}")
    else:
        print(found.result() if isinstance(found, LinearSupport) else found)
    return 0
