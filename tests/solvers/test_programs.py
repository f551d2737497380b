"""Compile time and memory, judged by program size, trace counts and array bytes."""

import chex
import jax
import numpy as np
import pytest
from jax.extend.core import jaxprs_in_params

import mojax
from mojax.solvers import layout
from mojax.solvers.tables import centre
from tests.problems import (
    is_exact,
    ragged_problem,
    solvers,
    some_weights,
)
from tests.solvers.test_properties import check_solutions

pytestmark = solvers("ve", "wmb")


def chain(size, seed=0):
    scopes = np.column_stack([np.arange(size - 1), np.arange(1, size)])
    tables = np.random.default_rng(seed).random((size - 1, 2, 2, 3))
    return mojax.from_factors([2] * size, [(scopes, tables)])


def primitives(jaxpr):
    for equation in jaxpr.eqns:
        yield equation.primitive.name
        for inner in jaxprs_in_params(equation.params):
            yield from primitives(inner)


def solve_primitives(solver, graph):
    weights = np.ones((2, graph.num_objectives))
    return list(
        primitives(jax.make_jaxpr(jax.vmap(lambda w: solver.solve(graph, w)))(weights).jaxpr)
    )


def test_a_long_chain_needs_no_larger_program_than_a_short_one(solver):
    short, long = (len(solve_primitives(solver, chain(size))) for size in (10, 1000))

    assert 100 < long <= 1.1 * short


def test_no_matrix_product_lies_on_the_path_to_a_bound(solver):
    used = solve_primitives(solver, ragged_problem(0, 3).graph)

    assert "dot_general" not in used
    assert not [name for name in used if "callback" in name]  # a round trip to the host


@pytest.mark.slow
def test_graphs_of_one_structure_share_one_compilation(solver, compilations):
    chex.clear_trace_counter()
    solve = jax.jit(chex.assert_max_traces(lambda graph: solver.solve(graph, np.ones(3)), n=1))
    solve(chain(12))
    solver.solve(chain(12), np.ones(3))
    mojax.coverage_set(chain(12), solver)
    before = len(compilations), len(jax.live_arrays()), layout.lay_out.cache_info().misses

    for seed in range(1000):
        solve(chain(12, seed))
        solver.solve(chain(12, seed), np.ones(3))
        if seed < 20:
            mojax.coverage_set(chain(12, seed), solver)

    assert before[0] > 0
    assert len(compilations) == before[0]
    assert len(jax.live_arrays()) <= before[1] + 100
    assert layout.lay_out.cache_info().misses == before[2]


def test_new_tables_weights_and_masks_compile_nothing(solver, compilations):
    problem, rng = ragged_problem(0, 3, scopes_seed=0), np.random.default_rng(0)
    graph = problem.graph

    def decide(tables, weight, mask):
        state = graph.with_tables(tables).with_mask(mask)
        action = solver.solve(state, weight).action
        return mojax.best_value(state, weight, solver), mojax.payoff(state, action)

    def episode(tables, weights, masks):
        batched = jax.vmap(jax.vmap(decide, (None, 0, None)), (None, None, 0))
        return jax.lax.map(lambda step: batched(tables, *step), (weights, masks))

    chex.clear_trace_counter()
    run = jax.jit(chex.assert_max_traces(episode, n=1))
    for seed in range(4):
        drawn = ragged_problem(seed, 3, scopes_seed=0)
        tables = [table for _, table in drawn.factors]
        weights, masks = rng.random((2, 3, 3)), rng.random((2, 2, 7, 4)) < 0.95
        masks[0, 0], masks[1, 1, 2] = True, False  # every action; an agent with none

        values, payoffs = jax.device_get(run(tables, weights, masks))

        best = (weights[0] @ drawn._replace(signs=problem.signs).vectors().T).max(1)
        assert (values[0, 0] <= best + 1e-4).all()
        assert not is_exact(solver) or (values[0, 0] >= best - 1e-4).all()
        assert (values[1, 1] == -np.inf).all()
        assert np.isfinite(payoffs).all()
        assert seed == 0 or not compilations
        compilations.clear()


def test_one_wide_factor_does_not_pad_the_others(solver):
    rng = np.random.default_rng(0)
    scopes = np.column_stack([np.arange(1000), np.arange(1, 1001)])
    factors = [(scopes, rng.random((1000, 2, 2, 3))), (range(10), rng.random((*[2] * 10, 3)))]
    graph = mojax.from_factors([2] * 1001, factors)
    given = sum(table.nbytes for _, table in factors)

    def nbytes(tree):
        return sum(leaf.nbytes for leaf in jax.tree.leaves(tree))

    assert nbytes(graph) == given
    assert nbytes(centre(graph)) < 2 * given
    program = jax.jit(solver.solve).lower(graph, np.ones(3)).compile()
    # Padding every table to the widest would take 200 times as much.
    num_lanes = solver.capacity(solver.plan(graph.structure)).workers or 1
    assert program.memory_analysis().temp_size_in_bytes < 10 * given * num_lanes
    assert nbytes(solver.plan(graph.structure)) < 10 * given


@pytest.mark.usefixtures("accelerator_kernels")
def test_the_accelerator_form_of_the_kernels_is_right(solver):
    weights, statuses = some_weights(3, 20), []
    for seed in range(6):
        problem = ragged_problem(seed, 3, forbidden=0.1, scopes_seed=0)
        solutions = jax.vmap(solver.solve, (None, 0))(problem.graph, weights)
        check_solutions(problem, weights, solutions, is_exact(solver))
        statuses += solutions.status.tolist()
    assert mojax.SolutionStatus.OPTIMAL in statuses
