import io

import numpy as np
import pandas as pd
import pytest

import mojax

PAIRS = """agent_1,action_1,agent_2,action_2,cooling,noise
pump,off,,,0,0
pump,on,,,5.5,3
pump,off,fan,0,0,0
pump,off,fan,1,2,0.5
fan,1,pump,on,1,inf
pump,on,fan,0,0.25,1
"""
COLUMNS = """pump,fan,cooling,noise
off,,0,0
on,,5.5,3
off,0,0,0
off,1,2,0.5
on,1,1,inf
on,0,0.25,1
"""
EXPECTED = [[0, 0], [2, 0.5], [5.75, 4], [6.5, np.inf]]


def read(tmp_path, text, **options):
    (tmp_path / "cells.csv").write_bytes(text.encode())
    return mojax.from_table(tmp_path / "cells.csv", **{"minimize": "noise", **options})


def check(graph):
    assert graph.labels == (("pump", "fan"), (("off", "on"), None))
    assert mojax.payoff(graph, [[0, 0], [0, 1], [1, 0], [1, 1]]).tolist() == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        PAIRS,
        "\ufeff" + PAIRS.replace("\n", "\r\n") + ",,,,,\r\n",
        PAIRS.replace(",", ";").replace(".", ","),
        PAIRS.replace(",", "\t"),
        "\n" + PAIRS.replace(",", " , ").replace("\n", "\n\n"),
        PAIRS.replace("agent_", "Agent ").replace("action_", "ACTION").replace("inf", "Inf"),
        pd.read_csv(io.StringIO(PAIRS)).to_csv(),
    ],
    ids=["clean", "windows", "european", "tabs", "spaced", "case", "pandas"],
)
def test_a_file_as_people_save_it_gives_the_same_graph(tmp_path, text):
    check(read(tmp_path, text))


def test_a_column_for_each_agent(tmp_path):
    check(read(tmp_path, COLUMNS, objectives=["Cooling", "noise"]))


@pytest.mark.parametrize("text", [PAIRS, COLUMNS])
def test_a_frame_gives_what_its_file_does(text):
    check(mojax.from_table(pd.read_csv(io.StringIO(text)), ["cooling", "noise"], "noise"))


@pytest.mark.parametrize(("missing", "payoff"), [("zero", [5.5, 3]), ("forbid", [-np.inf, np.inf])])
def test_missing_cells_are_filled_only_when_asked(tmp_path, missing, payoff):
    graph = read(tmp_path, PAIRS.replace("fan,1,pump,on,1,inf\n", ""), missing=missing)

    assert mojax.payoff(graph, [1, 1]).tolist() == payoff


def test_a_factor_column_allows_two_on_one_scope_and_constants(tmp_path):
    text = "factor,agent,action,noise\na,x,0,1\na,x,1,2\nb,x,1,20\nb,x,0,10\nbase,,,100"

    assert mojax.payoff(read(tmp_path, text), [[0], [1]]).tolist() == [[111], [122]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("fan,1,pump,on,1,inf\n", "", "No row has the cell {'pump': 'on', 'fan': 1}"),
        ("fan,1,pump,on", "fan,0,pump,on", "Lines 6 and 7 are both the cell"),
        ("pump,on,,", "pump,On,,", "differ only in letter case"),
        ("pump,on,,", "Pump,on,,", "differ only in letter case"),
        ("pump,on,,", "pump,on,fan,", "Line 3 has only one of an agent and its action"),
        ("pump,on,,", "pump,on,pump,off", "Line 3 names 'pump' twice"),
        ("5.5", "", "Line 3: expected a plain number"),
        ("5.5", "inf", "Line 3 has inf in 'cooling'"),
        ("0.25,1\n", "0.25,1\n,,,,8.75,4.5\n", "Line 8 names no agent"),
        ("pump,on,,", '"pump,on,,', "a quote runs over rows"),
        ("0.25,1\n", "0.25,1\nTotal,,,,8.75,4.5\n", "Line 8, 'Total', looks like a sum"),
        (PAIRS, "agent;action;noise\na;x;1.200\na;y;950", "may mark thousands"),
        ("action_2", "state_2", "`action_2` must both be columns"),
        ("cooling", "noise", "Two columns are named 'noise'"),
        (PAIRS, COLUMNS, "with `objectives` to name the others"),
        (PAIRS, "Cooling plant\n" + PAIRS, "The header is .*Cooling"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_table_is_refused_with_the_cause(tmp_path, old, new, message):
    with pytest.raises(ValueError, match=rf"cells\.csv: .*{message}"):
        read(tmp_path, PAIRS.replace(old, new))


def test_numbers_as_labels_and_a_named_index_read_alike(tmp_path):
    text = "yaw,noise\n0.50,1\n-0.5,2\n0,3\n"
    frame = pd.read_csv(io.StringIO(text), index_col="yaw")

    for graph in read(tmp_path, text, objectives="noise"), mojax.from_table(frame, "noise"):
        assert graph.labels == (("yaw",), ((-0.5, 0, 0.5),))
        assert graph.factors()[0][1].ravel().tolist() == [2, 3, 1]


def test_a_few_rows_cannot_ask_for_a_huge_table():
    frame = pd.DataFrame({name: range(100) for name in "abcdefgz"})

    with pytest.raises(ValueError, match="table cells; the limit is"):
        mojax.from_table(frame, ["z"], missing="zero")
