"""Parses the WCSP format: sparse tables of costs, whose sum is minimised. Host."""

import math
import sys

import numpy as np

from mojax.graphs.structure import MAX_ARITY, check_size, row_major_strides
from mojax.io.model import Model, read_scopes
from mojax.io.tokens import MAX_WHOLE, Tokens, is_whole

MAX_COST = sys.float_info.max


def parse_wcsp(tokens: Tokens) -> Model:
    tokens.position = 1  # past the name
    count = tokens.integer("the number of variables", least=1)
    tokens.integer("the largest domain size")
    num_functions, (top,) = tokens.integer("the number of functions"), tokens.take(1, "`top`")
    if not is_whole(top, 1, MAX_COST):
        raise tokens.not_whole(tokens.position - 1, "`top`", least=1)
    for variable in np.flatnonzero(tokens.values[tokens.position :][:count] < 0)[:1]:
        raise ValueError(
            f"variable {variable} has a negative domain size, which marks an interval variable. "
            "Those are not supported"
        )
    num_actions = tokens.integers(count, "the domain sizes", least=1)
    check_size(num_actions=int(num_actions.sum(dtype=float)))

    starts, sources = _find_functions(tokens, num_functions)
    tokens.finish("the last function")
    scopes = read_scopes(tokens, starts, num_actions, "function")
    stacks, dearest = [], 0.0
    for functions, agents, shape in scopes.groups:
        for function in functions[~np.isin(sources[functions], functions)][:1]:
            raise ValueError(f"function {function} reuses a shared table of another shape")
        own = functions[sources[functions] == functions]
        tables = _fill(tokens, own, starts[own] + 1 + len(shape), shape)
        tables = tables[own.searchsorted(sources[functions])]
        dearest += tables.max(1, where=tables < top, initial=0).sum()
        stacks.append((agents, np.where(tables < top, tables, np.inf).reshape(-1, *shape)))
    return Model(num_actions, stacks, is_cost=True, ceiling=top if dearest >= top else math.inf)


def _find_functions(tokens: Tokens, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns where each function starts, and the function whose table it has."""
    starts, sources, shared = [], [], list[int]()
    values, at = tokens.values.data, tokens.position
    for function in range(count):
        try:
            signed = values[at]
            arity = abs(int(signed))
            num_tuples = values[at + arity + 2]
            end = at + arity + 3 + max(int(num_tuples), 0) * (arity + 1)
            is_valid = arity <= MAX_ARITY and signed % 1 == num_tuples % 1 == 0
        except (IndexError, ValueError, OverflowError):
            is_valid = False
        if not is_valid or end > len(values) or -num_tuples > len(shared):
            tokens.position = at
            _explain(tokens, f"function {function}", len(shared))
        starts.append(at)
        sources.append(function if num_tuples >= 0 else shared[-int(num_tuples) - 1])
        if signed < 0:
            shared.append(sources[-1])
        at = end
    tokens.position = at
    return np.array(starts, np.int64), np.array(sources, np.int64)


def _explain(tokens: Tokens, function: str, num_shared: int) -> None:
    """Reads a faulty function with every check, and so raises."""
    arity = abs(tokens.integer(f"the arity of {function}", least=-MAX_WHOLE))
    *_, default, after = tokens.take(arity + 2, f"the scope and default cost of {function}")
    if default == -1 and np.isnan(after):
        raise ValueError(
            f"{function} is the global function {tokens.word(tokens.position - 1)!r}. "
            "Those are not supported: give it as a table"
        )
    if arity > MAX_ARITY:
        raise ValueError(f"{function} has {arity} variables; the limit is {MAX_ARITY}")
    tokens.position -= 1
    count = tokens.integer(f"the number of tuples of {function}", least=-MAX_WHOLE)
    if -count > num_shared:
        raise ValueError(f"{function} reuses table {-count}, but {num_shared} are shared before it")
    tokens.take(count * (arity + 1), f"the tuples of {function}")


def _fill(
    tokens: Tokens, functions: np.ndarray, at: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """Returns tables [function, cell], from the default costs that stand `at` and what follows."""
    values, arity = tokens.values, len(shape)
    counts = values[at + 1].astype(np.int64)
    owners = np.repeat(np.arange(len(at)), counts)
    firsts = (at + 2 - (np.cumsum(counts) - counts) * (arity + 1))[owners]
    firsts += np.arange(len(owners)) * (arity + 1)

    def read(places: np.ndarray, rows: np.ndarray, what: str, most: float) -> np.ndarray:
        found = values[places]
        for bad in np.flatnonzero(~is_whole(found, 0, most))[:1]:
            raise tokens.not_whole(places[bad], f"{what} of function {rows[bad]}", most=most)
        return found

    defaults, rows = read(at, functions, "the default cost", MAX_COST), functions[owners]
    tables, cells = np.repeat(defaults[:, None], math.prod(shape), 1), np.zeros_like(owners)
    for axis, stride in enumerate(row_major_strides(np.array(shape, np.int64))):
        cells += stride * read(firsts + axis, rows, "a tuple", shape[axis] - 1).astype(np.int64)
    tables[owners, cells] = read(firsts + arity, rows, "a cost", MAX_COST)
    return tables
