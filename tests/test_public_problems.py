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


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ["rmnk_0_2_50_2_0", "rmnk_0_3_100_1_0", "rmnk_0_2_100_2_0"],
)
def test_landscapes(data, name):
    graph = datasets.landscape(data / f"rmnk/{name}.dat")

    check_solvers(
        graph, datasets.published_set(data / f"rmnk/derived/{name}.ccs.tsv", graph.num_objectives)
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ["2mis100_300A", "2mis100_300E", "2mis100_500A", "2spp100_300A"],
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


@pytest.mark.slow
@pytest.mark.parametrize("name", NARROW)
def test_the_known_optimum_of_a_narrow_model(data, name):
    ccs = mojax.coverage_set(mojax.read(data / "uai" / name))

    assert ccs.status == "converged"
    assert ccs.payoffs.item() == pytest.approx(NARROW[name], abs=1e-6)


WITH_EVIDENCE = {
    "cancer.evid": -2.617844,
    "ChestClinic.evid": -3.652222,
    "pedigree1.evid": -107.930754,
    "BN_0.uai.evid": -45.105019,
    "or_chain_111.fg.uai.evid": -14.051126,
}
COSTS = {"example": 27, "warehouse": 328, "oconnell": 1, "zebra": 0}


@pytest.mark.parametrize("name", WITH_EVIDENCE)
def test_the_known_optimum_with_evidence(data, name):
    model = name.removesuffix(".evid").removesuffix(".uai") + ".uai"

    ccs = mojax.coverage_set(mojax.read(data / "uai" / model, evidence=data / "uai" / name))

    assert ccs.payoffs.item() == pytest.approx(WITH_EVIDENCE[name], abs=1e-6)


def test_impossible_evidence_is_proved_so(data):
    model = data / "uai/uai-test-model.uai"

    with pytest.raises(mojax.InfeasibleError):
        mojax.coverage_set(mojax.read(model, evidence=model.with_suffix(".evid")))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "cost"),
    [
        *((f"{name}.wcsp", cost) for name, cost in COSTS.items()),
        ("404.wcsp.xz", 114),
    ],
)
def test_the_known_least_cost(data, name, cost):
    ccs = mojax.coverage_set(mojax.read(data / "wcsp" / name))

    assert (ccs.status, ccs.payoffs.item()) == ("converged", cost)


@pytest.mark.slow
def test_the_known_least_cost_of_a_wide_model_lies_between_the_bounds(data):
    ccs = mojax.coverage_set(mojax.read(data / "wcsp/cap131.wcsp"), time_limit=10)

    assert -np.inf < ccs.payoffs.item() - ccs.epsilon <= 7934385 <= ccs.payoffs.item()


@pytest.mark.parametrize(
    ("name", "cause"), [("knapsack", "global function 'knapsack'"), ("10_1", "interval variable")]
)
def test_what_no_table_holds_is_refused_by_name(data, name, cause):
    with pytest.raises(ValueError, match=cause):
        mojax.read(data / f"wcsp/{name}.wcsp")


def test_the_published_max_cut_front(data):
    published = (data / "qamoo/42q_3o/dpa_3o_10000.sol").read_text().split("---")[0]

    front = mojax.pareto_front(datasets.max_cut(data / "qamoo/42q_3o", scale=10000))

    assert len(front) == 2067
    expected = np.array(published.split(), float).reshape(-1, 3)
    assert sorted(front.payoffs.tolist()) == sorted(expected.tolist())


@pytest.mark.slow
@pytest.mark.parametrize("name", NARROW | WIDE)
def test_mini_buckets_enclose_the_known_optimum(data, name):
    known, digits = (NARROW[name], 1e-6) if name in NARROW else (WIDE[name], 0.12)

    solution = BOUNDED.solve(mojax.read(data / "uai" / name), [1.0])

    assert solution.lower - digits <= known <= solution.upper + digits < np.inf
