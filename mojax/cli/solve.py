"""`mojax solve`."""

import argparse
from collections.abc import Callable

from mojax.cli import outputs, problem
from mojax.coverage.driver import coverage_set
from mojax.coverage.result import Status
from mojax.solvers.dual.solver import DualDecomposition
from mojax.solvers.elimination.solver import VariableElimination
from mojax.solvers.mini_bucket import WeightedMiniBucket
from mojax.solvers.search.solver import BranchAndBound
from mojax.solvers.solver import Solver

SOLVERS: dict[str, Callable[..., Solver]] = {
    "ve": VariableElimination,
    "bnb": BranchAndBound,
    "wmb": WeightedMiniBucket,
    "dual": DualDecomposition,
}


def _solver(arguments: argparse.Namespace) -> Solver | None:
    if arguments.i_bound is None:
        return None if arguments.solver == "auto" else SOLVERS[arguments.solver]()
    if arguments.solver not in ("wmb", "bnb"):
        raise ValueError("--i-bound needs --solver wmb or --solver bnb.")
    return SOLVERS[arguments.solver](i_bound=arguments.i_bound)


def run(arguments: argparse.Namespace) -> int:
    outputs.check(arguments.output, arguments.files)
    outputs.check([arguments.checkpoint] if arguments.checkpoint else [], arguments.files, [".npz"])
    solver, graph = _solver(arguments), problem.graph(arguments)
    ccs = coverage_set(
        graph,
        solver,
        atol=arguments.atol,
        rtol=arguments.rtol,
        time_limit=arguments.time_limit,
        max_solves=arguments.max_solves,
        reuse=None if arguments.reuse == "none" else arguments.reuse,
        where=arguments.where,
        resume=arguments.resume,
        checkpoint=arguments.checkpoint,
        checkpoint_every=arguments.checkpoint_every,
        progress=arguments.progress,
    )
    outputs.write(ccs, arguments.output)
    print(graph, ccs, sep="\n")
    return 130 if ccs.status == Status.INTERRUPTED else 0
