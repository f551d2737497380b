import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mojax
from mojax import display
from mojax.cli import bandit, identify, solve
from mojax_command import bandits, graphs, main

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "=gain.LG").write_text("MARKOV 1 3 1 1 0 3 5 5 1")
    (tmp_path / "cost.LG").write_text("MARKOV 1 3 1 1 0 3 2 3 0")
    (tmp_path / "cut.uai").write_text("MARKOV 1 3 1 1 0 3 2")
    (tmp_path / "none.uai").write_text("MARKOV 1 2 1 1 0 2 0 0")


@pytest.mark.parametrize("cost", ["cost", "1"])
def test_files_give_a_csv_whose_names_stay_text(tmp_path, capsys, cost):
    assert main(["solve", "=gain.LG", "--minimize", cost, "cost.LG", "-o", "out.csv"]) == 0

    rows = list(csv.reader((tmp_path / "out.csv").read_text().splitlines()))
    assert rows == [["'=gain", "cost", "agent_0"], ["5.0", "2.0", "0"], ["1.0", "0.0", "2"]]
    assert "2 vectors" in capsys.readouterr().out


def test_a_generated_graph_gives_json_that_matches_the_library(tmp_path):
    options = "--random 12 --seed 4 --num-objectives 2 --solver wmb --reuse none --atol 0.1,0.2"
    assert main(["solve", *options.split(), "-o", "out.json"]) == 0

    document = json.loads((tmp_path / "out.json").read_text())
    graph = mojax.random_graph(4, 12, num_objectives=2)
    ccs = mojax.coverage_set(graph, mojax.WeightedMiniBucket(), reuse=None, atol=[0.1, 0.2])
    assert (document["status"], document["epsilon"]) == (ccs.status, ccs.epsilon)
    np.testing.assert_array_equal(document["payoffs"], ccs.payoffs)
    np.testing.assert_array_equal(document["actions"], ccs.actions)


def test_an_infinite_epsilon_is_valid_json(tmp_path):
    assert main(["solve", "--random", "12", "--max-solves", "1", "-o", "out.json"]) == 0

    assert json.loads((tmp_path / "out.json").read_text())["epsilon"] is None


def test_a_failed_write_leaves_the_earlier_file_whole(tmp_path, monkeypatch):
    def fill_the_disk(stream, _):
        stream.write("half")
        raise OSError("No space left on device")

    monkeypatch.setattr(display, "write_rows", fill_the_disk)
    (tmp_path / "out.csv").write_text("earlier")

    assert main(["solve", "cost.LG", "-o", "out.csv"]) == 1
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "required"),
        ("solve", "either files or --random"),
        ("solve cost.LG --random 5", "either files or --random"),
        ("solve missing.uai", "missing.uai: No such file"),
        ("solve cut.uai", "cut.uai: it ends early"),
        ("solve none.uai", "none exists"),
        ("solve cost.LG --minimize price", "Cannot minimize 'price'"),
        ("solve cost.LG --seed 1", "--seed applies to --random"),
        ("solve cost.LG -o out.xlsx", "must end in .csv or .json"),
        ("solve cost.LG -o nowhere/out.csv", "folder"),
        ("solve cost.LG --fast", "unrecognized arguments: --fast"),
        ("solve --random many", "invalid int value"),
        ("solve --random 5 --atol x", "expected numbers"),
        ("solve cost.LG --atol cost=1,Cost=2", "names an objective twice"),
        ("solve cost.LG --minimize cost,price", "Cannot minimize 'price'"),
        ("solve --random 5 --rtol -1", "rtol"),
        ("solve --random 400 --solver ve", "too wide"),
    ],
)
def test_bad_input_gets_one_line_and_a_failure(capsys, arguments, message):
    with pytest.raises(SystemExit) as raised:
        sys.exit(main(arguments.split()))

    (line,) = capsys.readouterr().err.splitlines()
    assert raised.value.code
    assert line.startswith("mojax: ")
    assert message in line


def test_help_imports_no_library():
    lines = "import sys, mojax_command", "try: mojax_command.main(['bandit', '-h'])"
    code = "\n".join([*lines, "finally: print(*sys.modules, file=sys.stderr)"])

    run = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, cwd=ROOT, check=True
    )

    assert "--identify" in run.stdout
    assert not {"jax", "numpy", "mojax"} & set(run.stderr.split())


def test_each_name_on_offer_has_its_meaning():
    offered = graphs.SOLVERS, bandits.POLICIES, bandits.INSTANCES, bandits.BUDGETED

    assert offered == tuple(
        map(tuple, [solve.SOLVERS, bandit.POLICIES, bandit.INSTANCES, identify.BUDGETED])
    )
    assert {*graphs.OF_SETS, *graphs.OF_RUNS, "graph"} == set(mojax.plot.__all__)


def test_the_script_runs_as_a_program():
    command = [Path(sys.executable).with_name("mojax"), "solve", "cost.LG"]

    run = subprocess.run(command, capture_output=True, text=True, check=True)

    assert "converged" in run.stdout
