"""`mojax front`."""

import argparse

from mojax.cli import outputs, problem
from mojax.coverage.fronts.front import pareto_front


def run(given: argparse.Namespace) -> int:
    outputs.check(given.output, given.files)
    graph, max_memory = problem.graph(given), given.max_memory * 2**30
    front = pareto_front(graph, given.epsilon, max_memory=max_memory, progress=given.progress)
    outputs.write(front, given.output)
    print(graph, front, sep="\n")
    return 0
