"""Parses the UAI format: a stream of tokens in which line breaks mean nothing. Host."""

import math
from typing import NamedTuple

import numpy as np

from mojax.graphs.structure import MAX_ARITY, check_size


class Model(NamedTuple):
    """One objective, to be maximised."""

    num_actions: list[int]
    factors: list[tuple[tuple[int, ...], np.ndarray]]  # a scope, and natural logs [*actions]


class _Tokens:
    def __init__(self, text: str) -> None:
        self._tokens, self._position = text.split(), 0

    def take(self, count: int, what: str) -> list[str]:
        taken = self._tokens[self._position : self._position + count]
        if len(taken) < count:
            raise ValueError(f"it ends early, in {what}: found {len(taken)} of {count:,} values")
        self._position += count
        return taken

    def integers(self, count: int, what: str, least: int = 0, most: int = 10**15) -> list[int]:
        tokens = self.take(count, what)
        for token in tokens:
            if not (token.isdecimal() and len(token) < 20 and least <= int(token) <= most):
                span = f"from {least} to {most}" if most < 10**15 else f"of at least {least}"
                raise ValueError(f"expected a whole number {span} for {what}; got {token[:30]!r}")
        return list(map(int, tokens))

    def rest(self) -> list[str]:
        return self._tokens[self._position :]


def parse_uai(text: str, *, logs: bool = False) -> Model:
    """Reads probabilities, or with `logs` their natural logs. Tables are never normalised."""
    if not text or text.isspace():
        raise ValueError("it is empty")
    tokens = _Tokens(text)
    (kind,) = tokens.take(1, "the header")
    if kind.upper() not in ("MARKOV", "BAYES"):
        raise ValueError(f"a UAI file starts with MARKOV or BAYES; got {kind[:30]!r}")
    (num_variables,) = tokens.integers(1, "the number of variables", least=1)
    sizes = tokens.integers(num_variables, "the domain sizes", least=1)
    check_size(num_actions=sum(sizes))

    scopes = []
    for index in range(tokens.integers(1, "the number of factors")[0]):
        (arity,) = tokens.integers(1, f"the scope size of factor {index}", most=MAX_ARITY)
        scope = tuple(
            tokens.integers(arity, f"the scope of factor {index}", most=num_variables - 1)
        )
        if len(set(scope)) < arity:
            raise ValueError(f"factor {index} repeats a variable in its scope {scope}")
        scopes.append(scope)
    shapes = [tuple(sizes[variable] for variable in scope) for scope in scopes]
    check_size(num_cells=sum(map(math.prod, shapes)))

    entries, ends = [], []
    for index, shape in enumerate(shapes):
        (count,) = tokens.integers(1, f"the table size of factor {index}")
        if count != math.prod(shape):
            raise ValueError(
                f"factor {index} declares {count} entries, but its scope {scopes[index]} has "
                f"{math.prod(shape)} cells"
            )
        entries += tokens.take(count, f"the table of factor {index}")
        ends.append(len(entries))
    if rest := tokens.rest():
        raise ValueError(f"it goes on after the last table, with {rest[0][:30]!r}")

    tables = np.split(_read_entries(entries, ends, logs), ends)
    return Model(
        sizes,
        [
            (scope, table.reshape(shape))
            for scope, table, shape in zip(scopes, tables, shapes, strict=False)
        ],
    )


def _read_entries(entries: list[str], ends: list[int], logs: bool) -> np.ndarray:
    values = np.fromiter(map(_number, entries), np.float64, len(entries))
    for index in np.flatnonzero(~((values < np.inf) & (logs | (values >= 0))))[:1]:
        expected = (
            "a number or -inf" if logs else "a finite, non-negative number (logs go in a .LG file)"
        )
        raise ValueError(
            f"factor {np.searchsorted(ends, index, side='right')} has the entry "
            f"{entries[index][:30]!r}; expected {expected}"
        )
    if logs:
        return values
    with np.errstate(divide="ignore"):
        result = np.log(values)
    # A probability such as 1e-400 is too small for a float, but it does not forbid its cell.
    for index in np.flatnonzero(values < np.finfo(np.float64).tiny).tolist():
        mantissa, _, exponent = entries[index].lower().partition("e")
        if exponent and float(mantissa) > 0:
            result[index] = math.log(float(mantissa)) + float(exponent) * math.log(10)
    return result


def _number(token: str) -> float:
    try:
        return float(token)
    except ValueError:
        return math.nan
