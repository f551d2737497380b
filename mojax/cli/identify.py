"""`mojax bandit --identify`."""

import argparse
import functools
from pathlib import Path
from typing import Any

import jax

import mojax.bandits as bandits
from mojax.archive import save
from mojax.cli import outputs
from mojax.display import counted
from mojax.files import replacing, write_rows

BUDGETED = {
    "uniform": bandits.UniformAllocation,
    "rejects": bandits.SuccessiveRejects,
    "halving": bandits.SuccessiveHalving,
}
OPTIONS = ("budget", "delta", "tolerance", "max_samples", "radius")
Results = dict[str, list[bandits.Identified]]


def _rules(given: argparse.Namespace, arms: bandits.Arms) -> dict[str, list[Any]]:
    options = {
        name: getattr(given, name) for name in OPTIONS[1:] if getattr(given, name) is not None
    }
    if options and "ape" not in given.identify:
        raise ValueError(f"--{next(iter(options)).replace('_', '-')} applies to --identify ape.")
    if bool(given.budget) != bool(set(given.identify) & set(BUDGETED)):
        raise ValueError(f"--budget goes with the rules {', '.join(BUDGETED)}, and they need it.")
    if "tolerance" in options:
        options["tolerance"] = arms.objectives.vector(given.tolerance, 0.0, broadcast=True)
    return {
        name: [bandits.APE(**options)] if name == "ape" else list(map(BUDGETED[name], given.budget))
        for name in given.identify
    }


def run(given: argparse.Namespace, arms: bandits.Arms) -> tuple[str, int]:
    """Writes the files. Returns the table, and the exit code."""
    rules, key, status = _rules(given, arms), jax.random.key(given.seed), 0
    results: Results = {}
    rows: list[tuple[str, Any, dict[str, bandits.Estimate]]] = []
    try:
        for name, own in rules.items():
            for rule in own:
                found = bandits.identify(key, rule, arms, given.trials, progress=given.progress)
                results.setdefault(name, []).append(found)
                rows.append((name, getattr(rule, "budget", ""), found.summary()))
    except KeyboardInterrupt:
        if not rows:
            raise
        status = 130
    for path in given.output:
        _write(path, results, rows)
    cells = [[name, str(budget), *map(str, summary.values())] for name, budget, summary in rows]
    table = outputs.aligned([["rule", "budget", *rows[0][2]], *cells])
    return f"{counted(given.trials, 'trial')}, mean ± standard error\n\n{table}", status


def _write(path: Path, results: Results, rows: list[Any]) -> None:
    if path.suffix.lower() == ".npz":
        save(path, results)
    elif path.suffix.lower() == ".csv":
        with replacing(path) as stream:
            write_rows(
                stream, [["rule", "budget", *(x + end for x in rows[0][2] for end in ("", "_se"))]]
            )
            write_rows(
                stream, ([*row[:2], *(x for pair in row[2].values() for x in pair)] for row in rows)
            )
    else:
        plots = outputs.plots()
        draw = plots.samples if set(results) == {"ape"} else plots.errors
        outputs.write_picture(functools.partial(draw, results), path)
