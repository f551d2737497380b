"""`mojax solve`."""

import argparse
from collections.abc import Callable
from pathlib import Path

from mojax.cli import outputs, problem
from mojax.cli.options import declare_progress, declare_where, per_objective
from mojax.coverage.driver import coverage_set
from mojax.coverage.result import Status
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


def declare(parser: argparse.ArgumentParser) -> None:
    problem.declare(parser)
    outputs.declare(parser, "the set")
    add = parser.add_argument
    add(
        "--solver",
        choices=["auto", *SOLVERS],
        default="auto",
        help="variable elimination, branch and bound, mini-buckets or dual decomposition",
    )
    add("--i-bound", type=int, metavar="N", help="for wmb or bnb")
    add(
        "--atol",
        type=per_objective,
        default=0.0,
        help="loss to allow: one number, or one per objective",
    )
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
