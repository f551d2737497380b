"""The options of `mojax bandit`."""

import argparse

from mojax_command.options import (
    PICTURES,
    count,
    declare_minimize,
    declare_outputs,
    declare_progress,
    one_of,
    per_objective,
    words,
)

INSTANCES = ("six-arms", "drugan-nowe")
POLICIES = ("ucb1-star", "ucb1", "kl-ucb", "thompson", "linear", "chebyshev", "gini", "uniform")
BUDGETED = ("uniform", "rejects", "halving")
SUFFIXES = (".csv", ".npz", *PICTURES)


def bandit(parser: argparse.ArgumentParser) -> None:
    """Compares bandit policies, or rules that find the Pareto set."""
    add = parser.add_argument
    add(
        "arms",
        metavar="ARMS",
        help=f"{', '.join(INSTANCES)}, or a CSV file with a row for each arm",
    )
    declare_outputs(parser, "the curves, the runs, or a plot of the regret", SUFFIXES)
    add(
        "--policy",
        type=one_of(POLICIES),
        action="extend",
        help=f"of {', '.join(POLICIES)}; default all",
    )
    add("--steps", type=count, default=10_000, metavar="N", help="default 10000")
    add("--trials", type=count, default=256, metavar="N", help="default 256")
    add("--checkpoints", type=count, default=100, metavar="N", help="default 100")
    add("--spacing", choices=["linear", "log"], default="linear", help="of the checkpoints")
    add("--seed", type=int, default=0)
    add(
        "--std",
        type=per_objective,
        help="Gaussian rewards, not Bernoulli: one, or one per objective",
    )
    add("--objectives", type=words, metavar="NAMES", help="the file's columns to use")
    declare_minimize(parser)
    add("--weight", type=per_objective, help="also give the scalarised regret at this weight")
    add("--num-optimal", type=float, metavar="N", help="for ucb1; default all arms")
    add("--strict", action="store_true", help="dominance must be strict in every objective")
    declare_progress(parser)
    _declare_rules(parser)


def _declare_rules(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("finding the Pareto set, in place of --policy").add_argument
    add(
        "--identify",
        type=one_of(["ape", *BUDGETED]),
        action="extend",
        metavar="RULES",
        help=f"of ape, {', '.join(BUDGETED)}",
    )
    add(
        "--budget",
        type=lambda text: list(map(count, words(text))),
        metavar="N,...",
        help="for all but ape",
    )
    add("--delta", type=float, help="for ape; default 0.01")
    add("--tolerance", type=per_objective, help="for ape: one number, or one per objective")
    add("--max-samples", type=count, metavar="N", help="for ape; default 1e6")
    add("--radius", choices=["mixture", "union", "authors"], help="for ape; default mixture")
