"""Small seeded problems, and oracles that share no code with mojax."""

import itertools
from typing import NamedTuple

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.sparse import lil_array

import mojax

NAMED_SOLVERS = {
    "ve": mojax.VariableElimination(),
    "wmb": mojax.WeightedMiniBucket(),
    "wmb2": mojax.WeightedMiniBucket(i_bound=2),
    "dual": mojax.DualDecomposition(max_steps=3),
    "smooth": mojax.DualDecomposition(smooth=True, max_steps=3),
    "search": mojax.BranchAndBound(),
    "search1": mojax.BranchAndBound(i_bound=1),  # which must branch even on a small graph
}
EXACT, BOUNDED, SEARCH = (NAMED_SOLVERS[name] for name in ("ve", "wmb", "search"))
DIFFER = np.array([[-np.inf, 0.0], [0.0, -np.inf]])[..., None]  # two agents must differ
TRIANGLE = [(0, 1), (1, 2), (0, 2)]


def solvers(*quick):
    """Runs a test with every solver. All but those named are slow."""
    marks = {name: () if name in quick else pytest.mark.slow for name in NAMED_SOLVERS}
    cases = [pytest.param(s, id=name, marks=marks[name]) for name, s in NAMED_SOLVERS.items()]
    return pytest.mark.parametrize("solver", cases)


def in_turn(name, cases):
    """Gives each case to one solver, and a search to every other one too."""
    pairs = [*zip(itertools.cycle(NAMED_SOLVERS), cases), *(("search1", k) for k in cases[::2])]
    pairs = [pytest.param(NAMED_SOLVERS[s], k, id=f"{s}-{k}") for s, k in dict.fromkeys(pairs)]
    return pytest.mark.parametrize(("solver", name), pairs)


def is_exact(solver):
    return isinstance(solver, mojax.VariableElimination | mojax.BranchAndBound)


class Problem(NamedTuple):
    actions: list
    factors: list
    signs: np.ndarray

    @property
    def graph(self):
        minimize = np.flatnonzero(self.signs < 0).tolist()
        return mojax.from_factors(self.actions, self.factors, minimize=minimize)

    def payoff(self, action):
        """Sums in extended precision, where there is any."""
        action = np.asarray(action)
        total = np.zeros((*action.shape[:-1], len(self.signs)), np.longdouble)
        for scope, table in self.factors:
            total += table[tuple(action[..., agent] for agent in scope)]
        return total.astype(float)

    def vectors(self):
        """Returns the payoffs of all feasible joint actions, with minimised objectives negated."""
        payoffs = self.payoff(list(itertools.product(*map(range, self.actions)))) * self.signs
        return payoffs[np.isfinite(payoffs).all(1)]


def ragged_problem(seed, num_objectives, kind="real", forbidden=0.0, scopes_seed=None):
    """Seven agents with 1 to 4 actions, and factors of 0 to 3 agents, some on one scope.

    Problems with one `scopes_seed` share a structure, and so a compiled program.
    """
    rng = np.random.default_rng(seed if scopes_seed is None else scopes_seed)
    actions = rng.permutation([1, 2, 2, 2, 3, 3, 4]).tolist()
    scopes = [tuple(rng.permutation(7)[:arity].tolist()) for arity in [0, 1, *[2] * 8, 3, 3]]
    scopes.append(scopes[2][::-1])

    rng = np.random.default_rng([seed, 1])
    signs = rng.choice([1.0, -1.0], num_objectives, p=[0.7, 0.3])
    draw = {
        "real": lambda shape: rng.normal(size=shape),
        "negative": lambda shape: rng.uniform(-9, -1, shape),
        "ties": lambda shape: rng.integers(0, 3, shape) / 10,
        "penalties": lambda shape: rng.normal(size=shape) - 1e9 * (rng.random(shape) < 0.03),
    }[kind]
    factors = []
    for scope in scopes:
        table = draw((*(actions[agent] for agent in scope), num_objectives))
        if scope:
            table[rng.random(table.shape) < forbidden / num_objectives] = -np.inf
        factors.append((scope, table * signs))
    return Problem(actions, factors, signs)


def one_agent(vectors, **options):
    return mojax.from_factors([len(vectors)], [((0,), np.array(vectors, float))], **options)


def some_weights(num_objectives, count=200, seed=0):
    """The extremes, weights with zeros, and interior ones."""
    rng = np.random.default_rng(seed)
    weights = rng.dirichlet(np.ones(num_objectives), count)
    weights[: count // 4] *= rng.random((count // 4, num_objectives)) < 0.7
    weights = np.vstack([np.eye(num_objectives), weights[weights.any(1)]])
    return weights / weights.sum(1, keepdims=True)


def lead(vector, others):
    """Returns the most by which `vector` beats all of `others` at one weight, by a real LP."""
    size = len(vector)
    result = linprog(
        np.append(np.zeros(size), -1),
        # HiGHS fails on entries of 1e9 beside entries of 1.
        A_ub=np.column_stack([np.clip(others - vector, -1e5, 1e5), np.ones(len(others))]),
        b_ub=np.zeros(len(others)),
        A_eq=[np.append(np.ones(size), 0)],
        b_eq=[1],
        bounds=[(0, 1)] * size + [(None, None)],
    )
    weight = np.maximum(result.x[:-1], 0) / np.maximum(result.x[:-1], 0).sum()
    return ((vector - others) @ weight).min()  # checked here, beyond the LP's own tolerance


def undominated(vectors):
    vectors = np.unique(vectors, axis=0)[::-1]
    kept = vectors[:1]
    for vector in vectors[1:]:
        if not (kept >= vector).all(1).any():
            kept = np.vstack([kept, vector])
    return kept


def true_loss(vectors, kept):
    """Returns the largest loss over all weights from having only `kept`."""
    missing = [u for u in undominated(vectors) if not (kept >= u).all(1).any()]
    return max([0.0, *(lead(vector, kept) for vector in missing)])


def assert_minimal(vectors, margin=1e-9):
    for index in range(len(vectors) if len(vectors) > 1 else 0):
        assert lead(vectors[index], np.delete(vectors, index, 0)) > margin


def assert_same_vectors(found, expected, atol=0.0):
    found, expected = np.asarray(found), np.asarray(expected, float)
    assert found.shape == expected.shape
    close = np.abs(found[:, None] - expected).max(-1) <= atol
    assert close.any(0).all()
    assert close.any(1).all()


def run_oracle(vectors, max_weights=None, **options):
    """Runs `LinearSupport` to its end over a list. Of tied vectors, the first is returned."""
    vectors = np.array(vectors, float)
    ols = mojax.LinearSupport(vectors.shape[1], "exact", **options)
    signed = vectors.copy()
    signed[:, options.get("minimize", [])] *= -1
    while len(weights := ols.ask(max_weights)):
        best = (weights @ (signed - signed.max(0)).T).argmax(1)
        ols.tell(weights, vectors[best], solutions=best.tolist())
    return ols.result()


def relaxation(problem, weight):
    """Returns the optimum over the local polytope, by HiGHS, or -inf if that is empty."""
    merged = {}
    for scope, table in problem.factors:
        signed = table * problem.signs
        values = np.where(np.isfinite(signed).all(-1), np.nan_to_num(signed) @ weight, -np.inf)
        values = values.transpose(np.argsort(scope)).squeeze()
        key = tuple(sorted(agent for agent in scope if problem.actions[agent] > 1))
        merged[key] = merged.get(key, 0) + values

    starts = np.cumsum([0, *problem.actions])
    costs, equations = (
        [np.zeros(starts[-1])],
        [(range(*s), [], 1) for s in itertools.pairwise(starts)],
    )
    for scope, values in merged.items():
        cells = sum(map(len, costs)) + np.arange(values.size).reshape(values.shape)
        costs.append(values.ravel())
        equations.append((cells.ravel(), [], 1))
        for axis, agent in enumerate(scope):
            for action in range(problem.actions[agent]):
                equations.append((cells.take(action, axis).ravel(), [starts[agent] + action], 0))
    costs = np.concatenate(costs)
    matrix, allowed = lil_array((len(equations), len(costs))), costs > -np.inf
    for row, (plus, minus, _) in enumerate(equations):
        matrix[row, plus], matrix[row, minus] = 1, -1
    totals, bounds = [total for *_, total in equations], np.outer(allowed, [0, 1])
    result = linprog(-np.where(allowed, costs, 0), A_eq=matrix, b_eq=totals, bounds=bounds)
    return -result.fun if result.success else -np.inf


def random_problem(*arguments, **options):
    graph = mojax.random_graph(*arguments, **options)
    size = graph.num_actions[0]
    tables = graph.tables[0][:, :size, :size]
    factors = list(zip(map(tuple, graph.structure.scopes[0]), tables, strict=True))
    return Problem(graph.num_actions.tolist(), factors, np.ones(graph.num_objectives))
