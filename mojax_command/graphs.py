"""The options of the commands on graphs and their sets. A docstring is a command's summary."""

import argparse
from pathlib import Path

from mojax_command.options import (
    PICTURES,
    declare_minimize,
    declare_outputs,
    declare_progress,
    declare_where,
    per_objective,
    words,
)

SOLVERS = ("ve", "bnb", "wmb", "dual")
OF_SETS = ("payoffs", "value", "regions", "parallel", "epsilon")
OF_RUNS = ("regret", "pulls", "samples", "errors")
GENERATOR_OPTIONS = {
    "seed": "its seed (default 0)",
    "num_factors": "default 1.8 for each agent",
    "num_objectives": "default 3",
    "num_actions": "default 2",
}


def _declare_graph(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "files",
        nargs="*",
        type=Path,
        metavar="FILE",
        help="UAI or WCSP files, one for each objective; or a .csv of cells; or a saved .npz",
    )
    declare_minimize(parser)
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


def _declare_preferences(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("--weight", type=per_objective, help="prices, as 1,0.5 or power=1,load=0.5")
    add(
        "--importance",
        type=per_objective,
        help="likewise, over each objective's scale; default equal",
    )
    add("--best", metavar="NAME", help="the only objective that counts")
    add = parser.add_argument
    add(
        "--limit",
        type=per_objective,
        action="append",
        default=[],
        metavar="NAME=X",
        help="the worst payoff allowed; may be repeated",
    )
    add(
        "--scale",
        type=per_objective,
        help="how much of each objective counts the same; default its range",
    )


def _declare_loss(parser: argparse.ArgumentParser, flag: str) -> None:
    text = "loss to allow: one number, or one per objective"
    parser.add_argument(flag, type=per_objective, default=0.0, help=text)


def describe(parser: argparse.ArgumentParser) -> None:
    """Describes a graph or a saved file, and can write a graph in another format."""
    _declare_graph(parser)
    declare_outputs(parser, "the graph", [".npz", "or a .uai or .LG for each objective"])


def solve(parser: argparse.ArgumentParser) -> None:
    """Finds the convex coverage set of a graph, with a certified error."""
    _declare_graph(parser)
    declare_outputs(parser, "the set")
    add = parser.add_argument
    add(
        "--solver",
        choices=["auto", *SOLVERS],
        default="auto",
        help="variable elimination, branch and bound, mini-buckets or dual decomposition",
    )
    add("--i-bound", type=int, metavar="N", help="for wmb or bnb")
    _declare_loss(parser, "--atol")
    add("--rtol", type=float, default=0.0, help="loss to allow, relative to the best payoff")
    add("--time-limit", type=float, metavar="SECONDS")
    add("--max-solves", type=int, metavar="N")
    add("--reuse", choices=["barycentric", "nearest", "none"], default="barycentric")
    declare_where(parser)
    add("--resume", type=Path, metavar="SAVED", help="go on from a saved result for this graph")
    add(
        "--checkpoint",
        type=Path,
        metavar="FILE",
        help="save to this .npz as it goes; resume from it",
    )
    add("--checkpoint-every", type=float, default=60.0, metavar="SECONDS", help="default 60")
    declare_progress(parser)


def front(parser: argparse.ArgumentParser) -> None:
    """Finds the Pareto front of a graph."""
    _declare_graph(parser)
    declare_outputs(parser, "the front")
    _declare_loss(parser, "--epsilon")
    parser.add_argument("--max-memory", type=float, default=2.0, metavar="GIB", help="default 2")
    declare_progress(parser)


def choose(parser: argparse.ArgumentParser) -> None:
    """Chooses one joint action, a mixture or a shortlist from a saved set."""
    add = parser.add_argument
    add("file", type=Path, metavar="SAVED", help="an .npz from `solve` or `front`")
    _declare_preferences(parser)
    declare_where(parser)
    add("--ask", action="store_true", help="narrow the set by asking which of two you prefer")
    add("--keep", type=int, metavar="K", help="list the best K vectors")
    add("--mix", action="store_true", help="the best mixture whose mean keeps within the limits")
    declare_outputs(parser, "what --where, --ask and --keep leave")


def plot(parser: argparse.ArgumentParser) -> None:
    """Draws a saved set, a saved bandit run or a graph."""
    add = parser.add_argument
    add("kind", choices=[*OF_SETS, *OF_RUNS, "graph"])
    _declare_graph(parser)
    declare_outputs(parser, "the picture", PICTURES)
    add("--axes", type=words, metavar="NAMES", help="the objectives to draw")
    add("--result", type=Path, metavar="SAVED", help="for `graph`: a set to choose the action from")
    _declare_preferences(parser)
