import itertools

import jax
import numpy as np
import pytest

import mojax
from tests.problems import ragged_problem, some_weights


def pairwise(size, scopes):
    tables = np.random.default_rng(0).random((len(scopes), 2, 2, 2))
    return mojax.from_factors([2] * size, [(np.array(scopes), tables)])


def test_any_order_gives_the_optimum():
    problem, weight = ragged_problem(0, 3, scopes_seed=0), np.array([0.5, 0.2, 0.3])
    for seed in range(3):
        solver = mojax.VariableElimination(order=np.random.default_rng(seed).permutation(7))

        value = solver.solve(problem.graph, weight).lower

        np.testing.assert_allclose(value, (problem.vectors() @ weight).max(), atol=1e-4)


def test_the_users_order_is_the_one_used():
    star = pairwise(41, [(0, leaf) for leaf in range(1, 41)])

    assert mojax.VariableElimination().solve(star, [1, 1]).status == mojax.SolutionStatus.OPTIMAL
    with pytest.raises(mojax.TooWideError, match="this order reaches width 40"):
        mojax.VariableElimination(order=range(41)).solve(star, [1, 1])


@pytest.mark.parametrize("order", [[0, 1], [0, 1, 1], [0, 1, 3], ["a", "b", "c"]])
def test_an_order_must_list_each_agent_once(order):
    with pytest.raises(ValueError, match="`order` must list"):
        mojax.VariableElimination(order=order).solve(mojax.random_graph(0, 3), [1, 1, 1])


def test_a_complete_graph_is_refused_with_its_width_and_memory(compilations):
    graph = pairwise(40, list(itertools.combinations(range(40), 2)))

    with pytest.raises(mojax.TooWideError, match=r"width 39 .* GiB .* WeightedMiniBucket"):
        mojax.coverage_set(graph, mojax.VariableElimination())
    assert not compilations


def test_a_shuffled_grid_is_swept_rather_than_eaten_greedily():
    cells = np.random.default_rng(0).permutation(18 * 18).reshape(18, 18)
    scopes = np.vstack([np.stack([a[:-1], a[1:]], -1).reshape(-1, 2) for a in (cells, cells.T)])

    plan = mojax.VariableElimination().plan(pairwise(cells.size, scopes).structure)

    assert plan.arena_size <= 2**21


@pytest.mark.parametrize("lanes_that_fit", [1.5, 20])
def test_a_batch_is_split_to_fit_the_memory(lanes_that_fit):
    graph, weights = mojax.random_graph(0, 70), some_weights(3, 100)
    limit = lanes_that_fit * mojax.VariableElimination().plan(graph.structure).lane_bytes

    def run(solver):
        solve = jax.jit(jax.vmap(lambda weight: solver.solve(graph, weight).lower))
        program = solve.lower(weights).compile()
        return program(weights), program.memory_analysis().temp_size_in_bytes

    with jax.enable_x64(True):
        values, used = run(mojax.VariableElimination(max_memory=limit))

    assert used <= limit + 2**21, "the rest is the batch's own actions and payoffs"
    np.testing.assert_allclose(values, mojax.coverage_set(graph).value(weights), rtol=1e-12)
