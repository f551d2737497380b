import itertools

import jax
import numpy as np
import pytest

import mojax
from mojax import SolutionStatus
from tests.problems import EXACT, SEARCH, Problem, assert_same_vectors, some_weights
from tests.solvers.test_properties import check_family, check_solutions

WEIGHT = np.array([0.2, 0.5, 0.3])


def colouring(seed, num_agents, num_factors, num_colours=3):
    """Neighbours must differ, and each agent has a payoff for each colour."""
    scopes = mojax.random_graph(seed, num_agents, num_factors).structure.scopes[0]
    differ = np.where(np.eye(num_colours), -np.inf, 0)[..., None]
    gains = np.random.default_rng(seed).random((num_agents, num_colours, 1))
    factors = [(tuple(scope), differ) for scope in scopes]
    factors += [((agent,), gain) for agent, gain in enumerate(gains)]
    return Problem([num_colours] * num_agents, factors, np.ones(1))


def test_bounds_enclose_the_optimum():
    check_family(mojax.BranchAndBound(i_bound=1), 3, scopes_seed=3, num_seeds=5)


@pytest.mark.slow
def test_small_colourings_are_decided():
    statuses = set()
    for seed in range(20):
        problem = colouring(seed, 9, 17)

        solution = jax.tree.map(lambda x: x[None], SEARCH.solve(problem.graph, [1.0]))

        check_solutions(problem, np.ones((1, 1)), solution, exact=True)
        statuses.add(solution.status.item())
    assert statuses == {SolutionStatus.OPTIMAL, SolutionStatus.INFEASIBLE}


@pytest.mark.slow
def test_none_found_yet_is_not_none_exists():
    differ = np.where(np.eye(6), -np.inf, 0)[..., None]
    pigeons = mojax.from_factors(
        [6] * 7, [(s, differ) for s in itertools.combinations(range(7), 2)]
    )
    hasty = mojax.BranchAndBound(max_steps=3)

    assert hasty.solve(pigeons, [1.0]).status == SolutionStatus.NONE_FOUND
    assert SEARCH.solve(pigeons, [1.0]).status == SolutionStatus.INFEASIBLE


@pytest.mark.slow
def test_bounds_hold_and_tighten_as_the_budget_grows():
    graph, weights = mojax.random_graph(0, 20, 90), some_weights(3, 20)
    optimum = mojax.coverage_set(graph, EXACT).value(weights)
    gaps = []
    for max_steps in 1, 20, None:
        solve = jax.vmap(mojax.BranchAndBound(max_steps=max_steps).solve, (None, 0))
        lower, upper = solve(graph, weights)[2:4]

        assert ((lower <= optimum) & (optimum <= upper)).all()
        gaps.append((upper - lower).mean())
    assert gaps[0] > gaps[1] > 0.02 > gaps[2]


@pytest.mark.parametrize("kind", ["real", "ties", "forbidden"])
def test_dense_graphs_agree_with_elimination(kind):
    for seed in range(3):
        scopes = mojax.random_graph(0, 20, 90).structure.scopes[0]
        rng = np.random.default_rng(seed)
        tables = rng.normal(size=(90, 2, 2, 3))
        tables = np.round(tables) if kind == "ties" else tables
        tables[rng.random(tables.shape[:-1]) < 0.03 * (kind == "forbidden")] = -np.inf
        graph = mojax.from_factors([2] * 20, [(scopes, tables)])

        ccs = mojax.coverage_set(graph, SEARCH)

        assert (ccs.status, ccs.relative_epsilon) == ("converged", 0)
        assert ccs.history.steps.max() > 10
        assert_same_vectors(ccs.payoffs, mojax.coverage_set(graph, EXACT).payoffs)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seed", "num_agents", "num_actions"),
    [(0, 150, 2), (1, 70, 3)],
)
def test_the_default_is_exact_on_the_papers_graphs(seed, num_agents, num_actions):
    pytest.importorskip("pytoulbar2")
    from bench import toulbar2_route

    graph = mojax.random_graph(seed, num_agents, num_actions=num_actions)
    stacks = [(np.array(graph.structure.scopes[0]), graph.tables[0])]

    ccs = mojax.coverage_set(graph)

    # Where the set is best at each of its own corners, it is best everywhere.
    corners = toulbar2_route.corners(ccs.payoffs)
    optima = (np.array(toulbar2_route.solve((stacks, corners, 0))) * corners).sum(1)
    assert (ccs.status, ccs.relative_epsilon) == ("converged", 0)
    assert (
        -1e-10 < (ccs.value(corners) - optima).min() <= (ccs.value(corners) - optima).max() < 1e-3
    )


@pytest.mark.slow
def test_a_warm_start_gives_a_tighter_root():
    graph, one_step = mojax.random_graph(0, 20, 90), mojax.BranchAndBound(max_steps=1)
    near = SEARCH.solve(graph, WEIGHT + np.array([0.01, -0.01, 0]))

    warm, cold = one_step.solve(graph, WEIGHT, near.warm_start), one_step.solve(graph, WEIGHT)

    assert near.lower < warm.upper < cold.upper


def test_a_graph_whose_clusters_do_not_fit_is_refused():
    with pytest.raises(mojax.TooWideError, match="max_memory"):
        mojax.BranchAndBound(max_memory=1e5).plan(mojax.random_graph(0, 150).structure)


@pytest.mark.parametrize("option", [{"i_bound": 0}, {"max_steps": 1.5}, {"max_memory": 0}])
def test_bad_options_are_refused(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        mojax.BranchAndBound(**option)
