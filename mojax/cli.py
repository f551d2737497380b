"""The `mojax` command."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from mojax.coverage.driver import coverage_set
from mojax.coverage.result import Status
from mojax.graphs.graph import Graph
from mojax.graphs.random import random_graph
from mojax.io.export import check_destination, export
from mojax.io.read import default_names, read
from mojax.solvers.elimination.solver import VariableElimination
from mojax.solvers.messages.mini_bucket import WeightedMiniBucket

SOLVERS = {"auto": None, "ve": VariableElimination(), "wmb": WeightedMiniBucket()}
GENERATOR_OPTIONS = {
    "seed": "its seed (default 0)",
    "num_factors": "default 1.8 for each agent",
    "num_objectives": "default 3",
    "num_actions": "default 2",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"mojax: {message}. See `{self.prog} --help`.\n")


def _numbers(text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected numbers between commas; got {text!r}") from None


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="mojax", description="Decisions with several objectives.")
    solve = parser.add_subparsers(dest="command", required=True).add_parser(
        "solve",
        help="find the convex coverage set of a graph",
        description="Finds the convex coverage set of a graph, with a certified error.",
    )
    add = solve.add_argument
    add("files", nargs="*", type=Path, metavar="FILE", help="UAI files, one for each objective")
    add("-o", "--output", type=Path, help="write the vectors and joint actions: .csv or .json")
    add(
        "--minimize",
        action="append",
        default=[],
        metavar="NAME",
        help="a file's name without its suffix, or its position from 0; may be repeated",
    )
    add("--solver", choices=SOLVERS, default="auto", help="variable elimination or mini-buckets")
    add(
        "--atol",
        type=_numbers,
        default=[0.0],
        help="loss to allow: one number, or one per objective",
    )
    add("--rtol", type=float, default=0.0, help="loss to allow, relative to the best payoff")
    add("--time-limit", type=float, metavar="SECONDS")
    add("--max-solves", type=int, metavar="N")
    add("--reuse", choices=["barycentric", "nearest", "none"], default="barycentric")
    add(
        "--progress",
        action=argparse.BooleanOptionalAction,
        help="default: on long runs in a terminal",
    )

    add = solve.add_argument_group("a generated graph, in place of files").add_argument
    add("--random", type=int, metavar="AGENTS", help="a random graph with this many agents")
    for name, text in GENERATOR_OPTIONS.items():
        add("--" + name.replace("_", "-"), type=int, metavar="N", help=text)
    return parser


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
    names = default_names(arguments.files)
    chosen = [
        int(item) if item.isdecimal() and item not in names else item for item in arguments.minimize
    ]
    return read(*arguments.files, minimize=chosen)


def _solve(arguments: argparse.Namespace) -> int:
    if arguments.output:
        check_destination(arguments.output)
    graph = _graph(arguments)
    ccs = coverage_set(
        graph,
        SOLVERS[arguments.solver],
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


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    arguments, rest = parser.parse_known_args(argv)
    # argparse leaves over the files that come after an option.
    if unknown := [word for word in rest if word.startswith("-")]:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    arguments.files += map(Path, rest)
    try:
        return _solve(arguments)
    except KeyboardInterrupt:
        print("mojax: Interrupted before any vector was found.", file=sys.stderr)
        return 130
    except (ValueError, OSError) as error:
        is_file = isinstance(error, OSError) and error.filename is not None
        text = f"{error.filename}: {error.strerror}." if is_file else str(error)  # type: ignore[union-attr]
        print("mojax:", " ".join(text.split()), file=sys.stderr)
        return 1
