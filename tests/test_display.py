"""Exports, summaries and plots, all with names that must stay text."""

import csv
import io
import json
from xml.etree import ElementTree

import jax
import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.figure import Figure

import mojax
from mojax import bandits, plot

NAMES = ["<b>", "$x$", "=1+1"]
TABLE = np.array([[3, 0, 0], [0, 3, 0], [0, 0, 3], [1.5, 1.5, 1.5]])
GRAPH = mojax.from_factors({"$\\y$": [*NAMES, "_a"], "@b": 1}, [(["$\\y$"], TABLE)], NAMES)


@pytest.fixture(scope="module")
def ccs():
    return mojax.coverage_set(GRAPH)


@pytest.fixture(scope="module")
def runs():
    return bandits.simulate(jax.random.key(0), bandits.ParetoUCB1Star(), bandits.six_arms(), 200, 8)


def test_exports_have_the_users_names(tmp_path, ccs):
    ccs.to_csv(tmp_path / "a.csv")
    ccs.to_json(tmp_path / "a.json")

    rows = list(csv.reader((tmp_path / "a.csv").read_text().splitlines()))
    assert rows[0] == ["<b>", "$x$", "'=1+1", "$\\y$", "'@b"]
    assert rows[-1] == ["0.0", "0.0", "3.0", "'=1+1", "0"]
    document = json.loads((tmp_path / "a.json").read_text())
    assert document["action_labels"][0][document["actions"][-1][0]] == "=1+1"
    assert (document["objectives"], document["payoffs"][-1]) == (NAMES, [0, 0, 3])
    assert ccs.to_pandas().iloc[1].to_dict() == dict.fromkeys(NAMES, 1.5) | {"$\\y$": "_a", "@b": 0}


def test_bandit_runs_export_their_curves(tmp_path, runs):
    runs.to_json(tmp_path / "a.json")

    expected = runs.regret().mean(0)
    np.testing.assert_allclose(json.loads((tmp_path / "a.json").read_text())["regret"], expected)
    np.testing.assert_allclose(runs.to_pandas()["regret"], expected)


def test_names_stay_text_in_html(ccs):
    for each in GRAPH, ccs, mojax.pareto_front(GRAPH), ccs.choose(), ccs.mix():
        root = ElementTree.fromstring(each._repr_html_())

        assert all(name in "".join(root.itertext()) for name in NAMES)
        assert "tex2jax_ignore" in root.get("class")


def drawn(function, *arguments, **options):
    """Returns the axes, and the texts that a reader sees."""
    figure, stream = Figure(), io.StringIO()
    ax = figure.add_subplot()
    assert function(*arguments, **options, ax=ax) is ax
    with mpl.rc_context({"svg.fonttype": "none"}):
        figure.savefig(stream, format="svg")
    texts = ElementTree.fromstring(stream.getvalue()).iterfind(".//{*}text")
    return ax, "|".join(text.text or "" for text in texts)


def test_payoffs_and_parallel_coordinates(ccs):
    ax, texts = drawn(plot.payoffs, ccs, highlight=ccs.choose())
    np.testing.assert_array_equal(ax.collections[0].get_offsets(), ccs.payoffs[:, :2])
    np.testing.assert_array_equal(ax.collections[1].get_offsets(), [[1.5, 1.5]])
    assert set(NAMES) < set(texts.split("|"))

    ax, texts = drawn(plot.parallel, ccs, highlight=0)
    assert ax.collections[1].get_segments()[0].tolist() == [[0, 1], [1, 0], [2, 0]]
    assert set(NAMES) < set(texts.split("|"))


def test_the_drawn_regions_have_their_shares_of_the_triangle(ccs):
    ax, texts = drawn(plot.regions, ccs)

    corners = [path.vertices.T for path in ax.collections[1].get_paths()]
    areas = [abs(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2 for x, y in corners]
    np.testing.assert_allclose(areas, np.full(4, 3**0.5 / 16))
    assert set(NAMES) < set(texts.split("|"))


def test_the_drawn_bound_is_above_the_true_value():
    ax, texts = drawn(plot.value, mojax.coverage_set(GRAPH, max_solves=3), ["$x$", "=1+1"])

    (shares, lower), (_, upper) = (line.get_data() for line in ax.lines)
    np.testing.assert_allclose(lower, np.maximum(shares, 1 - shares) - 1, atol=1e-12)
    np.testing.assert_allclose(upper, 0, atol=1e-12)
    assert "100% $x$" in texts


def test_epsilon_and_the_graph(ccs):
    ax, texts = drawn(plot.epsilon, ccs, label="_$x$")
    assert ax.lines[0].get_ydata()[0] == pytest.approx(2)
    assert {"exact", "_$x$"} < set(texts.split("|"))

    _, texts = drawn(plot.graph, GRAPH, ccs.choose("$x$"))
    assert {"$\\y$", "@b", "$x$"} < set(texts.split("|"))


def test_regret_and_pulls(runs):
    bound = bandits.ucb1_star_bound(bandits.six_arms(), runs.steps)

    ax, texts = drawn(plot.regret, {"_$x$": runs}, bound=bound)
    np.testing.assert_allclose([x.get_ydata() for x in ax.lines], [runs.regret().mean(0), bound])
    assert "_$x$" in texts.split("|")

    ax, _ = drawn(plot.pulls, runs)
    np.testing.assert_allclose(
        [x.get_height() for x in ax.patches[:6]], runs.pulls[:, -1].mean(0) / 200
    )


def test_errors_and_samples():
    rules = map(bandits.SuccessiveRejects, (100, 20_000))
    found = [bandits.identify(jax.random.key(0), x, bandits.six_arms(), 64) for x in rules]

    ax, texts = drawn(plot.errors, {"$x$": found})
    assert ax.lines[0].get_ydata().tolist() == [found[0].summary()["error"].mean]
    assert ax.lines[1].get_ydata() == pytest.approx(1 - 0.025 ** (1 / 64))
    assert "$x$" in texts.split("|")

    ax, _ = drawn(plot.samples, found[0])
    assert ax.lines[0].get_xydata()[-1].tolist() == [found[0].num_samples.max(), 1]
