import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import mojax
from tests.problems import ragged_problem

PAIR = np.arange(12.0).reshape(2, 3, 2)


@pytest.mark.parametrize("seed", range(5))
def test_payoff_is_the_sum_of_the_selected_cells(seed):
    problem = ragged_problem(seed, 3, forbidden=0.05)
    actions = np.array(list(itertools.product(*map(range, problem.actions))))

    payoffs = mojax.payoff(problem.graph, actions)

    assert payoffs.dtype == np.float64
    np.testing.assert_allclose(payoffs, problem.payoff(actions), rtol=0, atol=1e-14)
    traced = jax.jit(jax.vmap(mojax.payoff, (None, 0)))(problem.graph, actions)
    np.testing.assert_allclose(traced, payoffs, atol=1e-5)


def test_names_and_labels_follow_the_declared_order():
    graph = mojax.from_factors(
        {"pump": ["off", "low", "high"], (0, 1): 2},
        [(((0, 1), "pump"), PAIR), ([["pump"], ["pump"]], np.ones((2, 3, 2)))],
        objectives=["flow", "noise"],
        minimize="noise",
    )

    assert mojax.payoff(graph, [2, 1]).tolist() == (PAIR[1, 2] + 2).tolist()
    assert graph.labels.name([2, 1]) == {"pump": "high", (0, 1): 1}
    assert graph.objectives.signs.tolist() == [1, -1]


@pytest.mark.parametrize("convert", [np.array, jnp.array, list])
def test_a_stack_is_the_same_as_its_factors(convert):
    scopes, tables = [(0, 1), (2, 1), (0, 2)], np.random.default_rng(0).random((3, 2, 2, 2))

    stacked = mojax.from_factors([2, 2, 2], [(convert(scopes), tables)])
    single = mojax.from_factors([2, 2, 2], zip(scopes, tables, strict=True))

    assert stacked.structure == single.structure
    np.testing.assert_array_equal(stacked.tables[0], single.tables[0])


def test_tables_may_be_traced():
    def first_objective(table):
        graph = mojax.from_factors([2, 3, 9], [((0, 1), table), ((2,), np.ones((9, 2)))])
        return mojax.payoff(graph, [1, 2, 8])[0]

    value, gradient = jax.jit(jax.value_and_grad(first_objective))(PAIR)

    assert value == PAIR[1, 2, 0] + 1
    assert np.argwhere(gradient).tolist() == [[1, 2, 0]]


def test_the_graph_does_not_share_the_callers_arrays():
    table = PAIR.copy()
    graph = mojax.from_factors([2, 3], [((0, 1), table)])

    table[:] = 0

    assert mojax.payoff(graph, [1, 2]).tolist() == [10, 11]


def with_entry(value):
    table = PAIR.copy()
    table[1, 2, 1] = value
    return table


@pytest.mark.parametrize(
    ("factor", "message"),
    [
        (((0, 1), with_entry(np.nan)), r"Factor 1 on agents \(0, 1\) has nan at actions \(1, 2\)"),
        (((0, 1), with_entry(np.inf)), r"Factor 1 .* has inf .* -inf to forbid"),
        (((0, 1), with_entry(-1e308)), r"Factor 1 .* -inf to forbid"),
        (((1, 0), PAIR), r"Factor 1 on agents \(1, 0\) .* \(2, 3, 2\); expected \(3, 2, 2\)"),
        (((0, 1), PAIR[..., 0]), r"Factor 1 .* objectives go on the last axis"),
        (((0, 1), np.zeros((2, 3, 3))), r"Factor 1 .* expected \(2, 3, 2\)"),
        (((0, 5), PAIR), "Factor 1 names the unknown agent 5"),
        (((0, -1), PAIR), "Factor 1 names the unknown agent -1"),
        (((0, 1.5), PAIR), "Factor 1 names the unknown agent"),
        (((0, 0), np.zeros((2, 2, 2))), r"Factor 1 on agents \(0, 0\) repeats an agent"),
        (([(0, 1), (1, 0)], [PAIR, PAIR]), r"Factor 1, row 1, on agents \(1, 0\)"),
        (([(0, 1), (0, 1)], [PAIR]), "Factor 1 stacks 2 scopes"),
        (([(0, 1), (0,)], [PAIR, PAIR]), "Factor 1 stacks scopes that are not all of one length"),
        ((0, PAIR[:, 0]), "Factor 1 has the scope 0"),
        (((0, 1), [["a"]]), "Factor 1 is not a pair"),
        (((0, 1), np.ma.masked_greater(PAIR, 4)), "Factor 1 .* is masked"),
        (((0, 1),), "Factor 1 is not a pair"),
    ],
)
def test_an_error_names_the_factor(factor, message):
    with pytest.raises(ValueError, match=message):
        mojax.from_factors([2, 3], [((0, 1), PAIR), factor])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"actions": []}, "at least one agent"),
        ({"actions": 2}, "one entry for each agent"),
        ({"actions": [2, 0]}, "Agent 1 has the actions 0"),
        ({"actions": [2, ["a", "a", "b"]]}, "different labels"),
        ({"actions": [2, 3, 10**12]}, "the limit is"),
        ({"actions": {"a": 2, "b": 3}}, "Factor 0 names the unknown agent 0"),
        ({"objectives": ["x", "x"]}, "different objective names"),
        ({"minimize": ["cost"]}, "Cannot minimize 'cost'"),
        ({"minimize": [False, True]}, "Cannot minimize False"),
        ({"factors": []}, "needs `objectives`"),
    ],
)
def test_bad_declarations_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        mojax.from_factors(**{"actions": [2, 3], "factors": [((0, 1), PAIR)], **arguments})


def test_a_huge_table_is_refused_before_it_is_copied():
    view = np.broadcast_to(np.float32(0), (10**5, 10**5, 2))

    with pytest.raises(ValueError, match="table cells; the limit"):
        mojax.from_factors([10**5, 10**5], [((0, 1), view)])


@pytest.mark.parametrize("action", [[0], [0, 3], [-1, 0], [0.0, 1.0]])
def test_payoff_refuses_what_is_no_joint_action(action):
    with pytest.raises(ValueError, match="action"):
        mojax.payoff(mojax.from_factors([2, 3], [((0, 1), PAIR)]), action)


def test_with_tables_is_as_if_built_from_them():
    rng = np.random.default_rng(0)
    scopes, shapes = [[(0, 1), (1, 0)], (2,), (), (1, 2)], [(2, 2, 2), (9,), (), (2, 9)]
    old, new = ([rng.random((*shape, 2)) for shape in shapes] for _ in range(2))
    before, after = (
        mojax.from_factors([2, 2, 9], zip(scopes, tables, strict=True), minimize=1)
        for tables in (old, new)
    )

    assert before.table_shapes == tuple(table.shape for table in old)
    for changed in before.with_tables(new), jax.jit(before.with_tables)(new):
        for found, expected in zip(changed.tables, after.tables, strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ([], "each of the 1 factors or stacks"),
        ([np.zeros((4, 2, 2, 2))], r"Table 0 has shape \(4, 2, 2, 2\); expected \(4, 2, 2, 3\)"),
        (np.full((4, 2, 2, 3), np.nan), "Table 0, row 0, has nan"),
    ],
)
def test_with_tables_says_what_is_wrong(tables, message):
    with pytest.raises(ValueError, match=message):
        mojax.random_graph(0, 4, 4).with_tables(tables)
