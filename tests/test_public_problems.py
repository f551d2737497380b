"""Published and independently computed answers, from the folder that MOJAX_DATA names."""

import numpy as np
import pytest

import mojax
from tests import datasets
from tests.problems import (
    BOUNDED,
    EXACT,
    SEARCH,
    assert_same_vectors,
    true_loss,
)


def check_solvers(graph, expected):
    exact = mojax.coverage_set(graph, EXACT)
    assert exact.status == "converged"
    assert_same_vectors(exact.payoffs, expected, atol=1e-9)

    assert_same_vectors(mojax.coverage_set(graph, SEARCH).payoffs, expected, atol=1e-9)

    bounded, weights = mojax.coverage_set(graph, BOUNDED), exact.history.weight
    assert (exact.value(weights) - bounded.value(weights)).max() <= bounded.epsilon < np.inf


@pytest.mark.parametrize(("name", "count"), [("42q_3o", 120), ("27q_4o", 423)])
def test_max_cut(data, name, count):
    graph = datasets.max_cut(data / "qamoo" / name)
    expected = datasets.published_set(
        data / f"qamoo/derived/{name}.float.ccs.tsv", graph.num_objectives
    )

    assert len(expected) == count
    check_solvers(graph, expected)


def test_max_cut_in_whole_numbers_gives_the_hull_of_the_published_front(data):
    ccs = mojax.coverage_set(datasets.max_cut(data / "qamoo/42q_3o", scale=10000))

    assert_same_vectors(
        ccs.payoffs, datasets.published_set(data / "qamoo/derived/42q_3o.x10000.ccs.tsv", 3)
    )


@pytest.mark.parametrize(
    "name",
    [
        "rmnk_0_2_50_2_0",
        "rmnk_0_3_100_1_0",
        pytest.param("rmnk_0_2_100_2_0", marks=pytest.mark.slow),
    ],
)
def test_landscapes(data, name):
    graph = datasets.landscape(data / f"rmnk/{name}.dat")

    check_solvers(
        graph, datasets.published_set(data / f"rmnk/derived/{name}.ccs.tsv", graph.num_objectives)
    )


@pytest.mark.parametrize(
    "name",
    [
        "2mis100_300A",
        "2mis100_300E",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("2mis100_500A", "2spp100_300A")),
    ],
)
def test_set_packing(data, name):
    graph = datasets.set_packing(data / f"voptlib_spp/{name}.dat")
    front = np.array((data / f"voptlib_spp/{name}.01").read_text().split(), float).reshape(-1, 2)
    expected = datasets.published_set(data / f"voptlib_spp/derived/{name}.ccs.tsv", 2)

    exact, bounded = mojax.coverage_set(graph), mojax.coverage_set(graph, BOUNDED)

    assert exact.status == "converged"
    assert_same_vectors(exact.payoffs, expected)
    assert true_loss(front, exact.payoffs) <= exact.epsilon < 1e-9
    assert true_loss(front, bounded.payoffs) <= bounded.epsilon < graph.tables[0].sum((0, 1)).max()
    for ccs in exact, bounded:
        np.testing.assert_array_equal(mojax.payoff(graph, ccs.actions), ccs.payoffs)


# The natural log of the optimum without evidence, from the folder's MANIFEST.tsv.
NARROW = {
    "cancer.uai": -1.059699,
    "ChestClinic.uai": -1.236627,
    "uai-test-model.uai": -1.386294,
    "pedigree1.uai": -104.955409,
    "BN_0.uai": -37.231905,
    "CSP_12.uai": -3.155394,
    "DBN_11.uai": 133.464195,
    "Grids_12.uai": 695.824870,
    "ObjectDetection_74.uai": -172.941494,
    "pdb1etl.uai": -6.723009,
    "grid20x20.f10.uai": 3015.744725,
    "or_chain_111.fg.uai": -0.146732,
}
WIDE = {"pedigree9.uai.xz": -282.997, "grid40x40.f2.uai": 1167.8 * np.log(10)}


@pytest.mark.parametrize("name", NARROW)
def test_the_known_optimum_of_a_narrow_model(data, name):
    ccs = mojax.coverage_set(mojax.read(data / "uai" / name))

    assert ccs.status == "converged"
    assert ccs.payoffs.item() == pytest.approx(NARROW[name], abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("name", NARROW | WIDE)
def test_mini_buckets_enclose_the_known_optimum(data, name):
    known, digits = (NARROW[name], 1e-6) if name in NARROW else (WIDE[name], 0.12)

    solution = BOUNDED.solve(mojax.read(data / "uai" / name), [1.0])

    assert solution.lower - digits <= known <= solution.upper + digits < np.inf
