"""Reads linear constraints on the weights, such as "safety >= 2 * cost". Host."""

import itertools
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from mojax.objectives import Objectives

NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
RELATIONS = {">=": (1,), ">": (1,), "<=": (-1,), "<": (-1,), "==": (1, -1), "=": (1, -1)}


def constraint_rows(where: Any, objectives: Objectives) -> np.ndarray:
    """Returns rows `a` [constraint, objective], each of which asks for `a · weight >= 0`.

    `where` is one constraint or a list. Each is text, {objective: coefficient}, or such a row.
    """
    size = len(objectives.names)
    is_one = isinstance(where, str | Mapping) or not np.iterable(where)
    items = [where] if is_one else list(where)
    if items and all(isinstance(item, int | float | np.number) for item in items):
        items = [items]
    rows = [np.empty((0, size))]
    for item in items:
        own = (
            _parse(item, objectives)
            if isinstance(item, str)
            else objectives.vector(item, 0.0)[None]
        )
        if not np.isfinite(own).all():
            raise ValueError(f"The constraint {item!r} has a coefficient that is not finite.")
        rows.append(own)
    return np.vstack(rows)


def _parse(text: str, objectives: Objectives) -> np.ndarray:
    """A number alone stands for that share of the weights' sum."""
    size = len(objectives.names)
    longest_first = sorted(objectives.names, key=len, reverse=True)
    names = "|".join(r"\s+".join(map(re.escape, name.split())) or "(?!)" for name in longest_first)
    term = re.compile(
        rf"\s*(?P<sign>[+-]?)\s*(?:(?:(?P<before>{NUMBER})\s*\*?\s*)??(?P<name>{names})(?!\w|\.\d)"
        rf"(?:\s*(?P<by>[*/])\s*(?P<after>{NUMBER}))?|(?P<alone>{NUMBER}))\s*",
        re.IGNORECASE,
    )
    relation, at = re.compile("|".join(RELATIONS)), 0
    sides, marks, is_new = [np.zeros(size)], list[str](), True
    while at < len(text):
        if not is_new and (mark := relation.match(text, at)):
            sides, marks, at, is_new = [*sides, np.zeros(size)], [*marks, mark[0]], mark.end(), True
            continue
        match = term.match(text, at)
        if not match or not (is_new or match["sign"]):
            break
        factor, after = float(match["before"] or match["alone"] or 1), float(match["after"] or 1)
        factor *= (1 / after if after else np.inf) if match["by"] == "/" else after
        index = objectives.index(match["name"]) if match["name"] else slice(None)
        sides[-1][index] += -factor if match["sign"] == "-" else factor
        at, is_new = match.end(), False
    if at < len(text) or is_new or not marks:
        raise ValueError(
            f"Cannot read the constraint {text!r}, at {text[at:] or 'its end'!r}. Expected sums of "
            f"the objectives {list(objectives.names)}, as in "
            f"'{objectives.names[0]} >= 2 * {objectives.names[-1]}'."
        )
    pairs = zip(itertools.pairwise(sides), marks, strict=True)
    return np.array([sign * (a - b) for (a, b), mark in pairs for sign in RELATIONS[mark]])
