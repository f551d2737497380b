"""Parses the UAI formats, of models and of evidence. Host."""

import math

import numpy as np

from mojax.graphs.stacking import MAX_MAGNITUDE
from mojax.graphs.structure import MAX_ARITY, check_size
from mojax.io.model import Model, read_scopes, stack_up
from mojax.io.tokens import Tokens


def parse_uai(tokens: Tokens, *, logs: bool = False) -> Model:
    """Reads probabilities, or with `logs` their natural logs. Tables are never normalised."""
    if (kind := tokens.word(0)).upper() not in ("MARKOV", "BAYES"):
        raise ValueError(
            f"a UAI file starts with MARKOV or BAYES; got {kind!r}. A WCSP file's name must end "
            "in .wcsp"
        )
    tokens.position = 1
    count = tokens.integer("the number of variables", least=1)
    num_actions = tokens.integers(count, "the domain sizes", least=1)
    check_size(num_actions=int(num_actions.sum(dtype=float)))
    scopes = read_scopes(tokens, _find_scopes(tokens), num_actions, "factor")

    # Each table is its size, then its entries.
    values, first = tokens.values, tokens.position
    starts = first + np.cumsum(scopes.sizes + 1) - scopes.sizes
    is_wrong = values.take(starts - 1, mode="clip") != scopes.sizes
    for factor in np.flatnonzero(is_wrong | (starts + scopes.sizes > len(values)))[:1]:
        tokens.position, size = int(starts[factor]) - 1, int(scopes.sizes[factor])
        if (declared := tokens.integer(f"the table size of factor {factor}")) != size:
            raise ValueError(
                f"factor {factor} declares {declared} entries, but its scope has {size} cells"
            )
        tokens.take(size, f"the table of factor {factor}")
    entries = tokens.take(int((scopes.sizes + 1).sum()), "the tables")
    tokens.finish("the last table")

    if logs:
        valid = (np.abs(entries) <= MAX_MAGNITUDE) | (entries == -np.inf)
        expected = f"a number or -inf, and no number larger than {MAX_MAGNITUDE:g} in size"
    else:
        valid = (entries >= 0) & (entries < np.inf)
        expected = "a finite, non-negative number (logs go in a .LG file)"
    for at in first + np.flatnonzero(~valid)[:1]:
        raise ValueError(
            f"factor {starts.searchsorted(at, 'right') - 1} has the entry {tokens.word(at)!r}; "
            f"expected {expected}"
        )
    entries = entries if logs else _take_logs(tokens, first)
    return Model(num_actions, stack_up(scopes, entries, starts - first))


def _find_scopes(tokens: Tokens) -> np.ndarray:
    count, starts = tokens.integer("the number of factors"), []
    values, at = tokens.values.data, tokens.position
    for factor in range(count):
        arity = values[at] if at < len(values) else math.nan
        if not (0 <= arity <= MAX_ARITY and arity % 1 == 0 and at + arity < len(values)):
            tokens.position = at
            size = tokens.integer(f"the scope size of factor {factor}", most=MAX_ARITY)
            tokens.take(size, f"the scope of factor {factor}")
        starts.append(at)
        at += 1 + int(arity)
    tokens.position = at
    return np.array(starts, np.int64)


def _take_logs(tokens: Tokens, first: int) -> np.ndarray:
    entries = tokens.values[first:]
    with np.errstate(divide="ignore"):
        logs = np.log(entries)
    # A probability such as 1e-400 is too small for a float, but it does not forbid its cell.
    tiny = np.flatnonzero(entries < np.finfo(np.float64).tiny)
    for at, word in zip(tiny.tolist(), tokens.words(first + tiny), strict=True):
        mantissa, _, exponent = word.lower().partition("e")
        if exponent and float(mantissa) > 0:
            logs[at] = math.log(float(mantissa)) + float(exponent) * math.log(10)
    return logs


def parse_evidence(tokens: Tokens) -> list[tuple[int, int]]:
    """Returns pairs of a variable and its value. An older form starts with a count of samples."""
    if len(tokens.values) % 2 == 0 and tokens.integer("the number of samples") != 1:
        raise ValueError(
            "expected a count and that many pairs of a variable and its value, in one sample"
        )
    count = tokens.integer("the number of observed variables")
    pairs = tokens.integers(2 * count, "the variables and their values").reshape(-1, 2)
    tokens.finish("the first sample")
    return [(variable, value) for variable, value in pairs.tolist()]
