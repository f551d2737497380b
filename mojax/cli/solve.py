"""`mojax solve`."""

import argparse
from collections.abc import Callable
from pathlib import Path

from mojax.cli.options import names_or_positions, numbers
from mojax.coverage.driver import coverage_set
from mojax.coverage.result import Status
from mojax.graphs.graph import Graph
from mojax.graphs.random import random_graph
from mojax.io.export import WRITERS, export
from mojax.io.files import check_destination
from mojax.io.read import default_names, read
from mojax.solvers.dual.solver import DualDecomposition
from mojax.solvers.elimination.solver import VariableElimination
from mojax.solvers.mini_bucket import WeightedMiniBucket
from mojax.solvers.search.solver import BranchAndBound
from mojax.solvers.solver import Solver

SUMMARY = "Finds the convex coverage set of a graph, with a certified error."
SOLVERS: dict[str, Callable[..., Solver]] = {
    "ve": VariableElimination,
    "bnb": BranchAndBound,
    "wmb": WeightedMiniBucket,
    "dual": DualDecomposition,
}
GENERATOR_OPTIONS = {
    "seed": "its seed (default 0)",
    "num_factors": "default 1.8 for each agent",
    "num_objectives": "default 3",
    "num_actions": "default 2",
}


def declare(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="*", type=Path, metavar="FILE", help="UAI files, one for each objective")
    add("-o", "--output", type=Path, help="write the vectors and joint actions: .csv or .json")
    add(
        "--minimize",
        action="append",
        default=[],
        metavar="NAME",
        help="a file's name without its suffix, or its position from 0; may be repeated",
    )
    add(
        "--solver",
        choices=["auto", *SOLVERS],
        default="auto",
        help="variable elimination, branch and bound, mini-buckets or dual decomposition",
    )
    add("--i-bound", type=int, metavar="N", help="for wmb or bnb")
    add(
        "--atol",
        type=numbers,
        default=[0.0],
        help="loss to allow: one number, or one per objective",
    )
    add("--rtol", type=float, default=0.0, help="loss to allow, relative to the best payoff")
    add("--time-limit", type=float, metavar="SECONDS")
    add("--max-solves", type=int, metavar="N")
    add("--reuse", choices=["barycentric", "nearest", "none"], default="barycentric")

    add = parser.add_argument_group("a generated graph, in place of files").add_argument
    add("--random", type=int, metavar="AGENTS", help="a random graph with this many agents")
    for name, text in GENERATOR_OPTIONS.items():
        add("--" + name.replace("_", "-"), type=int, metavar="N", help=text)


def _graph(arguments: argparse.Namespace) -> Graph:
    options = {name: getattr(arguments, name) for name in GENERATOR_OPTIONS}
    options = {name: value for name, value in options.items() if value is not None}
    if (arguments.random is None) == (not arguments.files):
        raise ValueError("Give either UAI files or --random AGENTS.")
    if arguments.random is not None:
        if arguments.minimize:
            raise ValueError("--minimize applies to files, not to --random.")
        return random_graph(num_agents=arguments.random, **options)
    if options:
        raise ValueError(
            f"--{next(iter(options)).replace('_', '-')} applies to --random, not to files."
        )
    chosen = names_or_positions(arguments.minimize, default_names(arguments.files))
    return read(*arguments.files, minimize=chosen)


def _solver(arguments: argparse.Namespace) -> Solver | None:
    if arguments.i_bound is None:
        return None if arguments.solver == "auto" else SOLVERS[arguments.solver]()
    if arguments.solver not in ("wmb", "bnb"):
        raise ValueError("--i-bound needs --solver wmb or --solver bnb.")
    return SOLVERS[arguments.solver](i_bound=arguments.i_bound)


def run(arguments: argparse.Namespace) -> int:
    if arguments.output:
        check_destination(arguments.output, WRITERS)
    solver, graph = _solver(arguments), _graph(arguments)
    ccs = coverage_set(
        graph,
        solver,
        atol=arguments.atol[0] if len(arguments.atol) == 1 else arguments.atol,
        rtol=arguments.rtol,
        time_limit=arguments.time_limit,
        max_solves=arguments.max_solves,
        reuse=None if arguments.reuse == "none" else arguments.reuse,
        progress=arguments.progress,
    )
    if arguments.output:
        export(ccs, arguments.output)
    print(graph, ccs, sep="\n")
    return 130 if ccs.status == Status.INTERRUPTED else 0
