"""`mojax front`."""

import argparse

from mojax.cli import outputs, problem
from mojax.cli.options import declare_progress, per_objective
from mojax.coverage.fronts.front import pareto_front

SUMMARY = "Finds the Pareto front of a graph."


def declare(parser: argparse.ArgumentParser) -> None:
    problem.declare(parser)
    outputs.declare(parser, "the front")
    add = parser.add_argument
    add(
        "--epsilon",
        type=per_objective,
        default=0.0,
        help="loss to allow: one number, or one per objective",
    )
    add("--max-memory", type=float, default=2.0, metavar="GIB", help="default 2")
    declare_progress(parser)


def run(given: argparse.Namespace) -> int:
    outputs.check(given.output, given.files)
    graph, max_memory = problem.graph(given), given.max_memory * 2**30
    front = pareto_front(graph, given.epsilon, max_memory=max_memory, progress=given.progress)
    outputs.write(front, given.output)
    print(graph, front, sep="\n")
    return 0
