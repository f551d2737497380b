import itertools

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy.special import logsumexp

import mojax
from tests.problems import EXACT, is_exact, ragged_problem, solvers

PROBLEM = ragged_problem(4, 3, forbidden=0.15, scopes_seed=0)
GRAPH, TABLES = PROBLEM.graph, [table for _, table in PROBLEM.factors]
WEIGHTS = np.random.default_rng(0).random((3, 3))
ACTIONS = np.array(list(itertools.product(*map(range, PROBLEM.actions))))


def all_values(tables, weight):
    factors = [(scope, table) for (scope, _), table in zip(PROBLEM.factors, tables, strict=True)]
    return PROBLEM._replace(factors=factors).vectors() @ weight


def check_gradients(ours, oracle):
    """Under jit(vmap(grad)), against central differences along random directions."""

    def function(tables, weight):
        return ours(GRAPH.with_tables(tables), weight)

    with jax.enable_x64(True):
        batched = jax.jit(jax.vmap(jax.value_and_grad(function, (0, 1)), (None, 0)))
        values, (by_table, by_weight) = jax.device_get(batched(TABLES, WEIGHTS))
    rng, step = np.random.default_rng(1), 1e-6
    for index, weight in enumerate(WEIGHTS):
        assert values[index] == pytest.approx(oracle(TABLES, weight), abs=1e-10)
        for table, gradient in zip(TABLES, by_table, strict=True):
            assert not gradient[index][~np.isfinite(table).all(-1)].any()
        for _ in range(4):
            moves, move = [rng.normal(size=table.shape) for table in TABLES], rng.normal(size=3)
            ahead, behind = (
                oracle([t + h * m for t, m in zip(TABLES, moves, strict=True)], weight + h * move)
                for h in (step, -step)
            )
            slope = sum((g[index] * m).sum() for g, m in zip(by_table, moves, strict=True))
            slope += by_weight[index] @ move
            assert slope == pytest.approx((ahead - behind) / (2 * step), abs=1e-6)


@solvers("ve")
def test_the_gradient_of_the_best_value(solver):
    def oracle(tables, weight):
        if is_exact(solver):
            return all_values(tables, weight).max()
        # An approximate solver's action is held fixed.
        index = np.abs(WEIGHTS - weight).sum(1).argmin()
        return (mojax.payoff(GRAPH.with_tables(tables), found[index]) * PROBLEM.signs) @ weight

    with jax.enable_x64(True):
        found = [] if is_exact(solver) else [solver.solve(GRAPH, w).action for w in WEIGHTS]
    check_gradients(lambda graph, weight: mojax.best_value(graph, weight, solver), oracle)


@pytest.mark.parametrize("temperature", [0.05, 2.0])
def test_the_gradient_of_the_soft_value(temperature):
    check_gradients(
        lambda graph, weight: mojax.soft_value(graph, weight, temperature),
        lambda tables, weight: temperature * logsumexp(all_values(tables, weight) / temperature),
    )


@pytest.mark.usefixtures("accelerator_kernels")
def test_the_accelerator_form_of_the_soft_value():
    check_gradients(mojax.soft_value, lambda tables, weight: logsumexp(all_values(tables, weight)))


def test_the_gradient_of_the_holder_bound():
    def bound(tables, weight):
        with jax.enable_x64(True):
            return float(mojax.soft_value(GRAPH.with_tables(tables), weight, i_bound=1))

    check_gradients(lambda graph, weight: mojax.soft_value(graph, weight, i_bound=1), bound)


def test_the_gradient_of_the_loss():
    action = ACTIONS[np.isfinite(PROBLEM.payoff(ACTIONS)).all(1)][5]

    check_gradients(
        lambda graph, weight: mojax.fenchel_young_loss(graph, weight, action),
        lambda tables, weight: logsumexp(values := all_values(tables, weight)) - values[5],
    )


def test_marginals_and_the_temperature_can_be_differentiated():
    weight, vectors = WEIGHTS[0], PROBLEM.vectors()
    chances = np.exp(vectors @ weight - logsumexp(vectors @ weight))

    with jax.enable_x64(True):
        hessian = jax.jit(jax.jacrev(jax.grad(mojax.soft_value, 1), 1))(GRAPH, weight)
        entropy = jax.jit(jax.jacfwd(mojax.soft_value, 2))(GRAPH, weight, 1.0)

    np.testing.assert_allclose(hessian, np.cov(vectors.T, aweights=chances, ddof=0), atol=1e-10)
    assert float(entropy) == pytest.approx(-chances @ np.log(chances))


def test_the_holder_bound_falls_to_the_exact_value():
    graph = mojax.random_graph(0, 10, 35, num_objectives=1)
    exact = logsumexp(mojax.payoff(graph, list(np.ndindex(*[2] * 10))))

    loose, tighter, full = (float(mojax.soft_value(graph, [1.0], 1.0, i)) for i in (1, 4, 9))

    assert loose > tighter > exact + 0.1
    assert full == pytest.approx(exact, rel=1e-6)


def test_a_wide_graph_is_refused_unless_it_has_an_i_bound():
    graph = mojax.random_graph(0, 40, 780, num_objectives=1)

    with pytest.raises(mojax.TooWideError, match=r"width 39.*i_bound"):
        mojax.soft_value(graph, [1.0])
    assert mojax.soft_value(graph, [1.0], i_bound=2) < graph.tables[0].max((1, 2)).sum() + 28


@pytest.mark.parametrize(
    "function",
    [
        mojax.soft_value,
        lambda graph, weight: mojax.best_value(graph, weight, EXACT),
        lambda graph, weight: -mojax.fenchel_young_loss(graph, weight, np.zeros(7, int)),
    ],
    ids=["soft", "best", "loss"],
)
def test_no_available_action_gives_minus_infinity_and_no_gradient(function):
    mask = np.arange(7)[:, None] != np.full(4, 3)

    value, gradients = jax.jit(
        jax.value_and_grad(lambda t, w: function(GRAPH.with_tables(t).with_mask(mask), w), (0, 1))
    )(TABLES, np.array([1.0, 0.0, 2.0]))

    assert value == -np.inf
    chex.assert_trees_all_equal(gradients, jax.tree.map(jnp.zeros_like, gradients))


@pytest.mark.parametrize("temperature", [0, -1, np.nan, [1, 2]])
def test_a_bad_temperature_is_refused(temperature):
    with pytest.raises(ValueError, match="temperature"):
        mojax.soft_value(GRAPH, WEIGHTS[0], temperature)


def test_nan_from_a_network_is_not_hidden():
    graph = mojax.random_graph(0, 4)
    tables = graph.tables[0].copy()
    tables[0, 1, 1, 2] = np.nan

    def loss(tables, solver):
        return mojax.fenchel_young_loss(graph.with_tables(tables), WEIGHTS[0], [0] * 4, solver)

    assert np.isnan([jax.jit(loss)(tables, solver) for solver in (None, EXACT)]).all()


def test_marginals_sum_to_one_among_ties_and_beside_huge_cells():
    graph, mask = mojax.random_graph(0, 6, num_objectives=1), np.ones((6, 2), bool)
    tables, mask[0, 1] = np.random.default_rng(0).integers(0, 2, graph.table_shapes[0]) * 1.0, False
    raised = tables.copy()
    raised[0, 1] += 1e9  # the masked action

    @jax.jit
    @jax.value_and_grad
    def value(tables, temperature):
        return mojax.soft_value(graph.with_tables(tables).with_mask(mask), [1.0], temperature)

    np.testing.assert_allclose(value(tables, 1e-8)[1].sum((1, 2, 3)), 1, rtol=1e-5)
    chex.assert_trees_all_close(value(raised, 1.0), value(tables, 1.0))


def train(loss, parameters, num_steps, rate):
    optimizer = optax.adam(rate)

    def step(carry, _):
        updates, state = optimizer.update(jax.grad(loss)(carry[0]), carry[1])
        return (optax.apply_updates(carry[0], updates), state), None

    return jax.lax.scan(step, (parameters, optimizer.init(parameters)), length=num_steps)[0][0]


@pytest.mark.slow
@pytest.mark.parametrize("solver", [None, EXACT], ids=["soft", "best"])
def test_training_improves_decisions_on_unseen_inputs(solver):
    graph, rng = mojax.random_graph(0, 8, num_objectives=1), np.random.default_rng(0)
    truth, start = rng.normal(size=(2, *graph.table_shapes[0], 4))
    seen, unseen = rng.normal(size=(2, 256, 4))

    @jax.jit
    def decide(matrix, inputs):
        return jax.vmap(lambda x: EXACT.solve(graph.with_tables(matrix @ x), [1.0]).action)(inputs)

    def regret(matrix):
        score = jax.vmap(lambda x, action: mojax.payoff(graph.with_tables(truth @ x), action))
        return (score(unseen, decide(truth, unseen)) - score(unseen, decide(matrix, unseen))).mean()

    def loss(matrix):
        def one(x, action):
            return mojax.fenchel_young_loss(graph.with_tables(matrix @ x), [1.0], action, solver)

        return jax.vmap(one)(seen, examples).mean()

    examples = decide(truth, seen)
    learned = train(loss, jnp.asarray(start), 150, 0.1)

    assert 0 <= regret(learned) < 0.05 * regret(start)


@pytest.mark.slow
def test_a_weight_is_learned_from_choices():
    graph, rng = mojax.random_graph(0, 8), np.random.default_rng(0)
    tables, truth = rng.normal(size=(256, *graph.table_shapes[0])), np.array([0.6, 0.1, 0.3])
    choices = jax.vmap(lambda table: EXACT.solve(graph.with_tables(table), truth).action)(tables)

    def loss(logits):
        def one(table, action):
            weight = jax.nn.softmax(logits)
            return mojax.fenchel_young_loss(graph.with_tables(table), weight, action, EXACT)

        return jax.vmap(one)(tables, choices).mean()

    np.testing.assert_allclose(
        jax.nn.softmax(train(loss, jnp.zeros(3), 150, 0.03)), truth, atol=0.02
    )


@pytest.mark.parametrize("option", [{"temperature": 0.5}, {"i_bound": 2}])
def test_the_loss_refuses_soft_options_beside_a_solver(option):
    action, solver = np.zeros(GRAPH.num_agents, int), mojax.VariableElimination()

    with pytest.raises(ValueError, match="for the soft value"):
        mojax.fenchel_young_loss(GRAPH, WEIGHTS[0], action, solver, **option)
