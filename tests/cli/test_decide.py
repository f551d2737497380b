"""From a file to a decision, through saved files."""

import io
import shlex

import pytest

import mojax
from mojax_command import main

CELLS = "agent,action,power,load\nyaw,none,0,0\nyaw,some,4,5\nyaw,low,2,1\nyaw,full,10,10\n"


@pytest.fixture(autouse=True)
def run(tmp_path, monkeypatch, capsys):
    def run(command, status=0):
        assert main(shlex.split(command)) == status
        return " ".join("".join(capsys.readouterr()).split())

    monkeypatch.chdir(tmp_path)
    (tmp_path / "cells.csv").write_text(CELLS)
    run("describe cells.csv --minimize load -o graph.npz -o power.LG -o load.LG")
    run("solve graph.npz -o ccs.npz -o ccs.csv")
    run("front graph.npz -o front.npz")
    return run


def test_describe(run):
    assert "1 agent, 1 factor objectives power, load (min)" in run("describe graph.npz")
    assert "induced width 0" in run("describe power.LG load.LG")
    assert "Pareto front: 4 vectors" in run("describe front.npz")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("ccs.npz --weight 1,1", "yaw: low"),
        ("ccs.npz --importance load=1", "yaw: none"),
        ("ccs.npz --scale power=1", "yaw: full"),
        ("ccs.npz --where 'power >= 2 load'", "yaw: full"),
        ("ccs.npz --best power --limit load=5.5", "loss at most 4 action yaw: low"),
        ("front.npz --best power --limit load=5.5", "yaw: some"),
        ("ccs.npz --best power --limit load=5.5 --mix", "power 6 load 5.5"),
        ("ccs.npz --keep 2", "; 5% of the objectives' ranges"),
    ],
)
def test_choose(run, options, expected):
    assert expected in run(f"choose {options}")


def test_questions_narrow_the_set(run, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("what?\nA\na\n"))

    assert "3 vectors remain" in run("choose ccs.npz --ask -o left.npz")
    assert len(mojax.load("left.npz")) == 1


def test_resume_and_checkpoint(run):
    assert "max_solves" in run("solve graph.npz --max-solves 2 --checkpoint run.npz")
    assert "3 vectors from 3 solves" in run("solve graph.npz --max-solves 1 --checkpoint run.npz")
    assert "converged" in run("solve cells.csv --minimize load --resume run.npz -o run.npz")
    assert "another graph" in run("solve cells.csv --resume run.npz", 1)


@pytest.mark.parametrize(
    "command",
    [
        "plot regions ccs.npz --best load",
        "plot value front.npz --axes load,power",
        "plot graph graph.npz --result ccs.npz",
    ],
)
def test_plot(run, tmp_path, command):
    run(f"{command} -o a.png")

    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_bandit_runs_are_saved_and_drawn(run, tmp_path):
    run("bandit six-arms --policy ucb1-star --steps 50 --trials 4 -o runs.npz -o regret.svg")
    run("plot pulls runs.npz -o pulls.svg")

    assert "ucb1-star, bound" in (tmp_path / "regret.svg").read_text()
    assert "optimal arm" in (tmp_path / "pulls.svg").read_text()
    assert "ucb1-star: 4 trials of 50 steps" in run("describe runs.npz")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("solve cells.csv -o cells.csv", "it holds the input"),
        ("solve graph.npz --checkpoint ccs.csv", "must end in .npz"),
        ("solve graph.npz --minimize 0", "not to a saved graph"),
        ("solve ccs.npz", "not a graph"),
        ("choose graph.npz", "not a set"),
        ("choose ccs.csv", "Cannot load ccs.csv"),
        ("choose ccs.npz --limit 3", "as in --limit load=30"),
        ("choose ccs.npz --limit power=11", "none exists"),
        ("choose ccs.npz --where speed>1", "Cannot read the constraint"),
        ("plot regret ccs.npz -o a.png", "a result of `simulate`"),
        ("plot epsilon front.npz -o a.png", "has times"),
        ("plot graph graph.npz --best load -o a.png", "no choice to mark without --result"),
        ("plot payoffs ccs.npz --result ccs.npz -o a.png", "takes no --result"),
        ("plot payoffs ccs.npz --minimize load -o a.png", "not to a saved graph"),
        ("plot regret ccs.npz --axes load -o a.png", "takes no --axes"),
        ("plot epsilon ccs.npz --scale 1 -o a.png", "takes no --scale"),
        ("plot payoffs ccs.npz", "-o picture.png"),
    ],
)
def test_bad_input_is_named(run, command, message):
    assert message in run(command, 1)
