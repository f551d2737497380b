import networkx as nx
import numpy as np
import pytest

import mojax

ACTIONS = {"yaw": [-10.0, 0.0, 25.0], "fan": 2}


@pytest.mark.parametrize("vectorized", [False, True])
def test_functions_get_labels_in_the_order_of_their_scope(vectorized):
    factors = [(["fan", "yaw"], lambda fan, yaw: (fan * yaw, 1)), ([], lambda: (0.5, 0))]

    graph = mojax.from_functions(ACTIONS, factors, ["power", "load"], vectorized=vectorized)

    assert mojax.payoff(graph, [[2, 1], [0, 1], [0, 0]]).tolist() == [
        [25.5, 1],
        [-9.5, 1],
        [0.5, 1],
    ]


def test_mixed_labels_keep_their_types_in_arrays():
    graph = mojax.from_functions(
        [[0, "off"]], [([0], lambda a: (a == 0, a == "off"))], vectorized=True
    )

    assert graph.factors()[0][1].tolist() == [[1, 0], [0, 1]]


def test_an_absurd_scope_is_refused_before_any_call():
    with pytest.raises(ValueError, match="table cells; the limit is"):
        mojax.from_functions([10] * 20, [(range(20), lambda *_: pytest.fail("called"))])


@pytest.mark.parametrize("function", [lambda fan: None, lambda fan: [1] * (fan + 1)])
def test_a_bad_return_names_its_factor_and_cell(function):
    with pytest.raises(ValueError, match=r"(?s)a number for each objective at \(.*In factor 0"):
        mojax.from_functions(ACTIONS, [(["fan"], function)])


def test_a_directed_edge_says_which_axis_is_whose():
    network = nx.DiGraph()
    network.add_node((0, 0), actions=["a", "b"], payoff=[[0], [100]])
    network.add_node((0, 1), actions=3)
    network.add_edge((0, 1), (0, 0), payoff=np.arange(6).reshape(3, 2, 1))

    graph = mojax.from_networkx(network)

    assert mojax.payoff(graph, [[1, 2], [0, 1]]).tolist() == [[105], [2]]
    assert graph.labels.agents == ((0, 0), (0, 1))


def test_an_undirected_edge_needs_a_symmetric_table_or_a_function():
    network = nx.cycle_graph(5)
    nx.set_edge_attributes(network, np.arange(4).reshape(2, 2, 1), "payoff")

    with pytest.raises(ValueError, match="not symmetric"):
        mojax.from_networkx(network, 2)
    with pytest.raises(ValueError, match="Node 0 has no attribute 'actions'"):
        mojax.from_networkx(network)
    cut = mojax.from_networkx(network, 2, edge_payoff=lambda u, v, _: 1 - np.eye(2)[..., None])
    assert mojax.pareto_front(cut).payoffs == 4
