"""`mojax choose`."""

import argparse
import dataclasses
from pathlib import Path
from typing import Any

from mojax.archive import load
from mojax.cli import outputs
from mojax.coverage.linear_support import LinearSupport
from mojax.sets.payoff_set import PayoffSet
from mojax_command.options import names_or_positions


def as_set(found: Any, file: Path) -> PayoffSet:
    found = found.result() if isinstance(found, LinearSupport) else found
    if not isinstance(found, PayoffSet):
        raise ValueError(
            f"{file} holds a {type(found).__name__}, not a set from `solve` or `front`."
        )
    return found


def has_preferences(given: argparse.Namespace) -> bool:
    return any(x is not None for x in (given.weight, given.importance, given.best)) or bool(
        given.limit
    )


def decide(result: PayoffSet, given: argparse.Namespace, *, mix: bool = False) -> Any:
    if not all(isinstance(limit, dict) for limit in given.limit):
        raise ValueError("--limit takes an objective and its worst payoff, as in --limit load=30.")
    pairs = [
        (result.objectives.index(name), x) for limit in given.limit for name, x in limit.items()
    ]
    if len(limits := dict(pairs)) < len(pairs):
        raise ValueError("--limit names an objective twice. It sets only the worst payoff allowed.")
    result = dataclasses.replace(result, base_scale=result.scale_from(given.scale))
    weight, importance = given.weight, given.importance
    if given.best:
        weight = dict.fromkeys(names_or_positions([given.best], result.objectives.names), 1)
    if importance is not None:
        importance = result.objectives.vector(importance, 0.0, broadcast=True)
    weight = [weight] if isinstance(weight, float) else weight
    return (result.mix if mix else result.choose)(weight, importance=importance, limits=limits)


def run(given: argparse.Namespace) -> int:
    outputs.check(given.output, [given.file])
    result = as_set(load(given.file), given.file)
    if given.where:
        result = result.restrict(given.where)
    if given.ask:
        result = _interview(result, given.scale)
    if given.keep is not None:
        result = result.reduce(given.keep, given.scale)
        shares = result.regions().shares
        print(
            result,
            "",
            _table(result, {f"{k} ({x:.0%} of weights)": k for k, x in enumerate(shares)}),
            sep="\n",
        )
    if given.keep is None or given.mix or has_preferences(given):
        print(decide(result, given, mix=given.mix))
    outputs.write(result, given.output)
    return 0


def _table(result: PayoffSet, vectors: dict[str, int]) -> str:
    rows = [["vector", *result.objectives.names]]
    rows += [[name, *(f"{x:.6g}" for x in result.payoffs[k])] for name, k in vectors.items()]
    return outputs.aligned(rows)


def _interview(result: PayoffSet, scale: Any) -> PayoffSet:
    while pair := result.next_pair(scale):
        print(
            f"\n{len(result):,} vectors remain.",
            _table(result, {"a": pair[0], "b": pair[1]}),
            sep="\n",
        )
        try:
            answer = input("Which do you prefer: a, b, or q to stop? ").strip().lower()
        except EOFError:
            break
        if answer == "q":
            break
        if answer in ("a", "b"):
            result = result.prefer(*pair[:: 1 if answer == "a" else -1])
    print()
    return result
