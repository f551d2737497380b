"""`mojax bandit`."""

import argparse
import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

import mojax.bandits as bandits
from mojax.archive import save
from mojax.cli import identify, outputs
from mojax.display import counted
from mojax.files import replacing, write_rows
from mojax.io.means import read_means
from mojax.objectives import check_weights, declare_objectives
from mojax_command.bandits import SUFFIXES
from mojax_command.options import (
    names_or_positions,
)

INSTANCES: dict[str, Callable[[], bandits.Arms]] = {
    "six-arms": bandits.six_arms,
    "drugan-nowe": bandits.drugan_nowe,
}
POLICIES: dict[str, Callable[[argparse.Namespace], bandits.Policy]] = {
    "ucb1-star": lambda given: bandits.ParetoUCB1Star(strict=given.strict),
    "ucb1": lambda given: bandits.ParetoUCB1(given.num_optimal, strict=given.strict),
    "kl-ucb": lambda given: bandits.ParetoKLUCB(strict=given.strict),
    "thompson": lambda given: bandits.ParetoThompson(strict=given.strict),
    "linear": lambda _: bandits.ScalarizedUCB1("linear"),
    "chebyshev": lambda _: bandits.ScalarizedUCB1("chebyshev"),
    "gini": lambda _: bandits.GeneralizedGini(),
    "uniform": lambda _: bandits.Uniform(),
}
Curves = dict[str, np.ndarray]  # column: [checkpoint]


def _arms(given: argparse.Namespace) -> bandits.Arms:
    if given.arms.lower() in INSTANCES:
        if given.objectives:
            raise ValueError("--objectives applies to a file, not to a built-in instance.")
        means, names = INSTANCES[given.arms.lower()]().means, None
    elif not Path(given.arms).exists():
        raise ValueError(f"{given.arms} is neither a file nor one of {', '.join(INSTANCES)}.")
    else:
        means, names = read_means(Path(given.arms), given.objectives)
    options: dict[str, Any] = {
        "objectives": names,
        "minimize": names_or_positions(given.minimize or [], names or ()),
    }
    if given.std is not None:
        declared = declare_objectives(means.shape[1], names, ())
        std = declared.vector(given.std, np.nan) if isinstance(given.std, dict) else given.std
        return bandits.Gaussian(means, std, **options)
    try:
        return bandits.Bernoulli(means, **options)
    except ValueError as error:
        advice = " For Gaussian arms, give --std." if "Bernoulli" in str(error) else ""
        raise ValueError(f"{error}{advice}") from None


def _curves(
    given: argparse.Namespace, policy: bandits.Policy, arms: bandits.Arms, runs: bandits.Runs
) -> Curves:
    curves = runs.curves(given.weight, strict=given.strict)
    curves["regret_bound"] = np.full(len(runs.steps), np.nan)
    if isinstance(policy, bandits.ParetoUCB1Star):
        curves["regret_bound"] = bandits.ucb1_bound(
            arms, runs.steps, getattr(policy, "num_optimal", 1)
        )
    return curves


def _table(results: dict[str, Curves]) -> str:
    def cell(curves: Curves, name: str) -> str:
        mean, error = curves[name][-1], curves.get(f"{name}_se", [np.nan])[-1]
        return "" if np.isnan(mean) else str(bandits.Estimate(mean, error))

    names = [name for name in next(iter(results.values())) if not name.endswith(("step", "_se"))]
    rows = [["policy", *names]]
    rows += [
        [policy, *(cell(curves, name) for name in names)] for policy, curves in results.items()
    ]
    return outputs.aligned(rows)


def _rows(results: dict[str, Curves]) -> Iterator[list[Any]]:
    yield ["policy", *next(iter(results.values()))]
    for policy, curves in results.items():
        for row in zip(*(curve.tolist() for curve in curves.values()), strict=True):
            yield [policy, *row]


def _write(path: Path, runs: dict[str, bandits.Runs], results: dict[str, Curves]) -> None:
    if path.suffix.lower() == ".npz":
        save(path, runs)
    elif path.suffix.lower() == ".csv":
        with replacing(path) as stream:
            write_rows(stream, _rows(results))
    else:
        bounds = {name: curves["regret_bound"] for name, curves in results.items()}
        proved = {name: bound for name, bound in bounds.items() if not np.isnan(bound).any()}
        outputs.write_picture(functools.partial(outputs.plots().regret, runs, bound=proved), path)


def run(given: argparse.Namespace) -> int:
    outputs.check(given.output, [Path(given.arms)], SUFFIXES)
    if not 0 <= given.seed < 2**32:
        raise ValueError(f"--seed must be from 0 to {2**32 - 1}; got {given.seed}.")
    unused = ("policy", "weight", "num_optimal", "strict") if given.identify else identify.OPTIONS
    for name in unused:
        if getattr(given, name) is not None and getattr(given, name) is not False:
            relation = "does not go with" if given.identify else "needs"
            raise ValueError(f"--{name.replace('_', '-')} {relation} --identify.")
    arms = _arms(given)
    table, status = (identify.run if given.identify else _compare)(given, arms)
    optimal = np.flatnonzero(bandits.pareto_set(arms.oriented_means, strict=given.strict))
    print(arms)
    print("Optimal arms, counted from 0:", ", ".join(map(str, optimal)))
    print(table)
    return status


def _compare(given: argparse.Namespace, arms: bandits.Arms) -> tuple[str, int]:
    runs, status = {}, 0
    policies = {name: POLICIES[name](given) for name in given.policy or POLICIES}
    if given.weight is not None:
        weight = (
            arms.objectives.vector(given.weight, 0.0)
            if isinstance(given.weight, dict)
            else np.ravel(given.weight)
        )
        given.weight = check_weights(weight, arms.spec.num_objectives)
    sizes, key = (given.steps, given.trials, given.checkpoints), jax.random.key(given.seed)
    try:
        for name, policy in policies.items():
            runs[name] = bandits.simulate(
                key, policy, arms, *sizes, spacing=given.spacing, progress=given.progress
            )
    except KeyboardInterrupt:
        if not runs:
            raise
        status = 130
    results = {name: _curves(given, policies[name], arms, each) for name, each in runs.items()}
    for path in given.output:
        _write(path, runs, results)
    title = f"{counted(given.trials, 'trial')} of {counted(given.steps, 'step')}"
    return f"{title}, mean ± standard error\n\n{_table(results)}", status
