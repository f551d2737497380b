"""Damaged files end in a graph or a clear error, and never in a large allocation."""

import random
import re
import tracemalloc

import numpy as np
import pytest

import mojax
from tests.io import test_cells, test_read, test_wcsp

TOKENS = "0 1 2 -1 -2 31 99999 99999999999 1e308 1e999 -1e999 1.5 nan inf x , 9223372036854775808"
FILES = {
    "a.uai": test_read.CLEAN,
    "a.LG": test_read.CLEAN,
    "a.wcsp": test_wcsp.CLEAN,
    "a.csv": test_cells.PAIRS,
}
MAX_BYTES = 2**27


def mutate(text, rng):
    parts = re.split(r"([\s,])", text)
    for _ in range(rng.choice([1, 1, 2, 3])):
        at, kind = rng.randrange(len(parts)), rng.random()
        if kind < 0.15:
            parts = parts[: at + 1]
        else:
            parts[at] = "" if kind < 0.3 else rng.choice(TOKENS.split())
    return "".join(parts)


def outcomes(path, contents, read):
    """Returns how many were refused, and the results of the others."""
    results, messages = [], []
    tracemalloc.start()
    try:
        for content in contents:
            path.write_bytes(content)
            try:
                results.append(read(path))
            except ValueError as error:
                messages.append(str(error))
        assert tracemalloc.get_traced_memory()[1] < MAX_BYTES
    finally:
        tracemalloc.stop()
    assert [text for text in messages if path.name not in text] == []
    return len(messages), results


@pytest.mark.parametrize("count", [150, pytest.param(4000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", FILES)
def test_mutated_text(tmp_path, name, count):
    def read(path):
        graph = mojax.from_table(path, None, [1]) if name == "a.csv" else mojax.read(path)
        return mojax.payoff(graph, [0] * graph.num_agents)

    rng = random.Random(0)
    texts = (mutate(FILES[name], rng).encode() for _ in range(count))

    refused, payoffs = outcomes(tmp_path / name, texts, read)

    assert 0 < refused < count
    assert not any(np.isnan(payoff).any() for payoff in payoffs)


@pytest.mark.parametrize("count", [100, pytest.param(3000, marks=pytest.mark.slow)])
def test_a_damaged_archive_never_loads_as_another_result(tmp_path, count):
    front, path = mojax.pareto_front(mojax.random_graph(0, 12)), tmp_path / "a.npz"
    front.save(path)
    whole, rng = path.read_bytes(), random.Random(0)

    def damage():
        at = rng.randrange(len(whole))
        return whole[:at] + (rng.randbytes(1) + whole[at + 1 :] if rng.random() < 0.8 else b"")

    refused, loaded = outcomes(path, (damage() for _ in range(count)), mojax.load)

    assert refused > count / 2
    for each in loaded:
        np.testing.assert_equal((each.payoffs, each.actions), (front.payoffs, front.actions))
