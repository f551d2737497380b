import gzip
import lzma

import numpy as np
import pytest

import mojax
from mojax.io import read as reader

CLEAN = """MARKOV
3
2 1 3
3
2 2 0
1 1
0

6
1.0 2.0
0.0 4e-1
5.0 6.5

1
0.5

1
2
"""
TABLE = np.array([[1, 2], [0, 0.4], [5, 6.5]])


def write(path, text):
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def test_the_last_variable_of_a_scope_changes_fastest(tmp_path):
    graph = mojax.read(write(tmp_path / "gain.uai", CLEAN))

    actions = [[first, 0, last] for last in range(3) for first in range(2)]
    np.testing.assert_allclose(np.exp(mojax.payoff(graph, actions)).ravel(), TABLE.ravel())
    assert graph.objectives.names == ("gain",)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("crlf.uai", CLEAN.replace("\n", "\r\n")),
        ("cr.uai", CLEAN.replace("\n", "\r")),
        ("bom.uai", "\ufeff" + CLEAN),
        ("blank.uai", "\n\n" + CLEAN.replace("\n", "\n\n \n")),
        ("lower.UAI", CLEAN.lower()),
        ("upper.txt", CLEAN.upper()),
        ("bayes.uai", CLEAN.replace("MARKOV", "Bayes")),
        ("spaced.uai", CLEAN.replace(" ", " \t\u00a0 ")),
        ("line.uai", " ".join(CLEAN.split())),
        ("packed.uai.gz", gzip.compress(CLEAN.encode())),
        ("packed.uai.XZ", lzma.compress(CLEAN.encode())),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_a_file_as_people_save_it_gives_the_same_graph(tmp_path, name, text):
    graph, clean = (
        mojax.read(write(tmp_path / n, t)) for n, t in [(name, text), ("clean.uai", CLEAN)]
    )

    assert graph.structure == clean.structure
    np.testing.assert_equal(graph.tables, clean.tables)


def test_files_may_have_different_scopes_and_directions(tmp_path):
    cost = write(tmp_path / "cost.LG", "MARKOV 3 2 1 3 2 1 2 1 2  3 1 2 3  3 0.5 0 -inf")

    graph = mojax.read(write(tmp_path / "gain.uai", CLEAN), cost, minimize=["cost"])

    np.testing.assert_allclose(mojax.payoff(graph, [1, 0, 0]), [np.log(2), 1.5])
    assert mojax.coverage_set(graph).actions.tolist() == [[1, 0, 0]]


def test_a_probability_too_small_for_a_float_does_not_forbid(tmp_path):
    graph = mojax.read(write(tmp_path / "tiny.uai", "MARKOV 1 2 1 1 0 2 2e-400 0e-400"))

    np.testing.assert_allclose(graph.tables[0].ravel(), [np.log(2) - 400 * np.log(10), -np.inf])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ("name 3 3 2 100", "starts with MARKOV or BAYES"),
        (CLEAN[:-3], "ends early, in the table of factor 2"),
        (CLEAN + "7", "goes on after the last table"),
        (CLEAN.replace("2 1 3", "2 0 3"), "at least 1 for the domain sizes"),
        (CLEAN.replace("2 2 0", "2 3 0"), "from 0 to 2 for the scope of factor 0"),
        (CLEAN.replace("2 2 0", "2 2 2"), "factor 0 repeats a variable"),
        (CLEAN.replace("\n6\n", "\n5\n"), "factor 0 declares 5 entries"),
        (CLEAN.replace("0.5", "0,5"), "factor 1 has the entry '0,5'"),
        (CLEAN.replace("0.5", "-0.5"), "factor 1 has the entry '-0.5'"),
        (CLEAN.replace("0.5", "nan"), "factor 1 has the entry 'nan'"),
        ("MARKOV 99999999999 2", "ends early, in the domain sizes"),
        ("MARKOV 1 99999999999 0", "the limit is"),
        ("MARKOV 2 99999 99999 1 2 0 1", "the limit is"),
        ("MARKOV 1 2 99999999999", "ends early, in the scope size of factor 0"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
    ids=lambda value: "",
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, text, message):
    with pytest.raises(ValueError, match=rf"bad\.uai: .*{message}"):
        mojax.read(write(tmp_path / "bad.uai", text))


@pytest.mark.parametrize(
    "text", [b"MARKOV", gzip.compress(CLEAN.encode())[:-9]], ids=["plain", "cut"]
)
def test_a_broken_archive_is_refused(tmp_path, text):
    with pytest.raises(ValueError, match=r"bad\.uai\.gz"):
        mojax.read(write(tmp_path / "bad.uai.gz", text))


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "MAX_CHARACTERS", len(CLEAN) - 1)

    with pytest.raises(ValueError, match="longer than the limit"):
        mojax.read(write(tmp_path / "long.uai.gz", gzip.compress(CLEAN.encode())))


@pytest.mark.parametrize(
    ("other", "message"),
    [("MARKOV 2 2 1 0", "has 3 variables"), ("MARKOV 3 2 1 4 0", "variable 2 has 3 values")],
)
def test_files_must_agree_on_the_variables(tmp_path, other, message):
    with pytest.raises(ValueError, match=message):
        mojax.read(write(tmp_path / "a.uai", CLEAN), write(tmp_path / "b.uai", other))
