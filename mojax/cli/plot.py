"""`mojax plot`."""

import argparse
import functools
import inspect
from collections.abc import Collection
from typing import Any

import numpy as np

from mojax.archive import load
from mojax.cli import choose, outputs, problem
from mojax.graphs.graph import payoff
from mojax_command.graphs import OF_SETS
from mojax_command.options import PICTURES


def _check_options(given: argparse.Namespace, takes: Collection[str]) -> None:
    is_graph, can_choose = given.kind == "graph", "highlight" in takes or given.result
    for what, is_unused in {
        "--axes": given.axes and "objectives" not in takes,
        "--result": given.result and not is_graph,
        "--scale": given.scale is not None and not (can_choose or "scale" in takes),
        "choice to mark": choose.has_preferences(given) and not can_choose,
    }.items():
        if is_unused:
            unless = " without --result" * (is_graph and what != "--axes")
            raise ValueError(f"`{given.kind}` takes no {what}{unless}.")


def run(given: argparse.Namespace) -> int:
    if not given.output:
        raise ValueError("Give the picture's file, as in -o picture.png.")
    outputs.check(given.output, given.files, PICTURES)
    draw, options = getattr(outputs.plots(), given.kind), {}
    takes = inspect.signature(draw).parameters
    _check_options(given, takes)
    subject: Any
    if given.kind == "graph":
        graph = subject = problem.graph(given)
        if given.result:
            result = choose.as_set(load(given.result), given.result)
            is_alike = result.labels == graph.labels and result.objectives == graph.objectives
            if not is_alike or not np.allclose(
                payoff(graph, result.actions), result.payoffs, 1e-9, 0
            ):
                raise ValueError(f"{given.result} is not a result for this graph.")
            options["action"] = result.actions[choose.decide(result, given).index]
    elif [file.suffix.lower() for file in given.files] != [".npz"]:
        raise ValueError(f"`{given.kind}` draws one saved .npz file, as `-o` writes it.")
    else:
        subject = problem.source(given)
    if given.kind in OF_SETS:
        subject = result = choose.as_set(subject, given.files[0])
        if choose.has_preferences(given):
            options["highlight"] = choose.decide(result, given)
        if given.axes:
            options["objectives"] = given.axes
        if "scale" in takes:
            options["scale"] = given.scale
    for path in given.output:
        outputs.write_picture(functools.partial(draw, subject, **options), path)
    return 0
