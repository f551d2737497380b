import csv

import jax
import numpy as np
import pytest

from mojax import bandits
from mojax.cli import bandit
from mojax_command import main

SMALL = ["--steps", "5e2", "--trials", "70", "--checkpoints", "5"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "means.csv").write_text("arm,Gain,Cost\nA,5,1\nB,4,2\nC,9,3\n")
    return tmp_path


def curves(folder):
    return list(csv.DictReader((folder / "curves.csv").read_text().splitlines()))


def test_the_table_and_curves_are_those_of_the_library(folder, capsys):
    assert (
        main(["bandit", "six-arms", *SMALL, "--seed", "3", "--weight", "1,2", "-o", "curves.csv"])
        == 0
    )

    arms, rows = bandits.six_arms(), curves(folder)
    runs = bandits.simulate(jax.random.key(3), bandits.ParetoUCB1Star(), arms, 500, 70, 5)
    assert [row["policy"] for row in rows[::5]] == list(bandit.POLICIES)
    for name, estimate in runs.summary([1, 2]).items():
        np.testing.assert_allclose(
            [[float(row[name + x]) for row in rows[:5]] for x in ("", "_se")], estimate
        )
    assert float(rows[4]["regret_bound"]) == bandits.ucb1_star_bound(arms, 500)
    assert float(rows[9]["regret_bound"]) == bandits.ucb1_bound(arms, 500)
    assert rows[-1]["regret_bound"] == ""
    assert f"ucb1-star  {runs.regret()[:, -1].mean():.5g} ±" in capsys.readouterr().out


def test_a_file_with_a_minimised_objective(capsys):
    arguments = ["means.csv", "--std", "1,0.5", "--minimize", "cost", "--policy", "uniform"]

    assert main(["bandit", *arguments, *SMALL]) == 0
    assert (
        "(3 arms; Gain, Cost (min))\nOptimal arms, counted from 0: 0, 2" in capsys.readouterr().out
    )


def test_ctrl_c_keeps_the_policies_that_finished(folder, monkeypatch):
    def simulate(key, policy, *arguments, real=bandits.simulate, **options):
        if isinstance(policy, bandits.ParetoUCB1):
            raise KeyboardInterrupt
        return real(key, policy, *arguments, **options)

    monkeypatch.setattr(bandits, "simulate", simulate)

    assert main(["bandit", "six-arms", *SMALL, "-o", "curves.csv"]) == 130
    assert {row["policy"] for row in curves(folder)} == {"ucb1-star"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("means.csv", "For Gaussian arms, give --std"),
        ("missing.csv", "neither a file nor one of"),
        ("means.csv --objectives gain,time", "one column named 'time'"),
        ("means.csv --std 1 -o means.csv", "it holds the input"),
        ("six-arms -o curves.txt", "must end in .csv"),
        ("six-arms --weight 1,2,3", "each of the 2 objectives"),
        ("six-arms --delta 0", "needs --identify"),
        ("six-arms --steps 0", "whole number from 1"),
    ],
)
def test_bad_input_gets_one_line(arguments, cause, capsys):
    assert main(["bandit", *arguments.split()]) == 1

    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_identification_gives_the_librarys_figures(folder, capsys):
    options = "--identify ape,rejects --budget 50,4e2 --delta 0.1 --std Gain=1,Cost=0.5 --trials 70"
    files = ["-o", "curves.csv", "-o", "found.npz", "-o", "errors.svg"]

    assert main(["bandit", "means.csv", *options.split(), *files]) == 0

    arms, rows = bandits.Gaussian([[5, 1], [4, 2], [9, 3]], [1, 0.5]), curves(folder)
    found = bandits.identify(jax.random.key(0), bandits.APE(0.1), arms, 70)
    assert [(row["rule"], row["budget"]) for row in rows] == [
        ("ape", ""),
        ("rejects", "50"),
        ("rejects", "400"),
    ]
    assert float(rows[0]["num_samples"]) == found.num_samples.mean()
    assert str(found.summary()["num_samples"]) in capsys.readouterr().out
    assert "wrong set" in (folder / "errors.svg").read_text()
    assert main(["plot", "samples", "found.npz", "-o", "samples.svg"]) == 0
    for wrong in "--identify rejects", "--delta 0.1", "--identify ape --policy ucb1":
        assert main(["bandit", "six-arms", *wrong.split()]) == 1
