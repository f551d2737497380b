import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import mojax
from mojax import bandits
from tests.bandits import oracles
from tests.problems import ragged_problem

KEY = jax.random.key(0)
CHAIN = mojax.from_factors(
    [2] * 20, [([(k, k + 1) for k in range(19)], np.random.default_rng(0).random((19, 2, 2, 3)))]
)


@pytest.mark.slow
@pytest.mark.parametrize("std", [0.5, None])
def test_on_a_chain_regret_is_sublinear_and_the_learnt_set_nears_the_true_one(std):
    truth, arms, losses = mojax.coverage_set(CHAIN), bandits.NoisyGraph(CHAIN, std), []
    weights = truth.sample_weights(500)
    for num_steps in 30, 300, 8000:
        runs = bandits.simulate(KEY, bandits.GraphThompson(), arms, num_steps, 64, 4)

        sets = mojax.coverage_sets([runs.posterior_graph(trial) for trial in range(4)])
        values = [(mojax.payoff(CHAIN, x.best_action(weights)) * weights).sum(1) for x in sets]
        losses.append((truth.value(weights) - values).mean())

    first, *_, last = np.diff(runs.regret().mean(0), prepend=0)
    assert 0 < last < first / 6
    assert losses[0] > 3 * losses[1] > 20 * losses[2] > 0
    assert losses[2] < 0.003


def test_a_vague_prior_keeps_learning_and_blank_tables_need_one():
    graph = mojax.random_graph(0, 4)
    policy = bandits.GraphThompson(prior_std=1e5)

    runs = bandits.simulate(KEY, policy, bandits.NoisyGraph(graph, 2), 2000, 64, 4)

    first, *_, last = np.diff(runs.regret().mean(0), prepend=0)
    assert last < first / 6
    with pytest.raises(ValueError, match="prior_std"):
        bandits.GraphExperiment(
            bandits.GraphThompson(), graph.with_tables(0 * graph.tables[0]), std=1
        )


class AtRandom(bandits.Policy):
    """It remembers its last joint action and reward."""

    counts: tuple[int, ...]

    def init(self, spec):
        return jnp.zeros(7, int), jnp.zeros((spec.graph.num_factors, 2))

    def select(self, key, state):
        return bandits.Choice(
            jax.random.randint(key, (7,), 0, np.array(self.counts)), jnp.array([1.0, 2.0])
        ), state

    def update(self, state, choice, reward):
        return choice.arm, reward


def test_rewards_come_in_the_factors_order_and_regret_agrees_with_brute_force():
    problem = ragged_problem(2, 2)
    arms, policy = bandits.NoisyGraph(problem.graph, 0), AtRandom(tuple(problem.actions))

    runs = bandits.simulate(KEY, policy, arms, 20, 3, record=lambda state: state)

    actions, rewards = runs.records
    for factor, (scope, table) in enumerate(problem.factors):
        expected = table[tuple(actions[..., agent] for agent in scope)]
        np.testing.assert_allclose(rewards[:, :, factor], expected + 0 * rewards[:, :, 0], 1e-6)
    losses = (problem.vectors() @ [1, 2]).max() - problem.payoff(actions) * problem.signs @ [1, 2]
    np.testing.assert_allclose(runs.regret(), losses.cumsum(1), 1e-5)
    with pytest.raises(ValueError, match="forbidden"):
        bandits.simulate(
            KEY, policy, bandits.NoisyGraph(problem.graph.with_mask(np.eye(7, 4, 1) == 0)), 50
        )


def test_a_real_team_has_the_conjugate_posterior_and_survives_saving(tmp_path):
    problem, rng = ragged_problem(1, 2, forbidden=0.05), np.random.default_rng(0)
    policy = bandits.GraphThompson(weights=[[1, 0], [1, 1]], prior_mean=[1, -1], prior_std=3)
    run = bandits.GraphExperiment(policy, problem.graph, std=[0.5, 2])
    counts, totals = ([np.zeros(table.shape) for _, table in problem.factors] for _ in "ab")

    for step in range(25):
        if step == 10:
            run.save(tmp_path / "run.npz")
            loaded = mojax.load(tmp_path / "run.npz")
        action, reward = run.ask(), rng.normal(size=(len(counts), 2))
        run.tell(action, reward)
        if step >= 10:
            assert loaded.ask() == action
            loaded.tell(list(action.values()), reward)
        for (scope, _), count, total, own in zip(
            problem.factors, counts, totals, reward, strict=True
        ):
            count[tuple(map(action.get, scope))] += 1
            total[tuple(map(action.get, scope))] += own

    learnt = run.posterior_graph().factors()
    for (_, table), (_, truth), count, total in zip(
        learnt, problem.factors, counts, totals, strict=True
    ):
        expected = (np.array([1, -1]) / 9 + total / [0.25, 4]) / (1 / 9 + count / [0.25, 4])
        np.testing.assert_allclose(table, np.where(np.isfinite(truth), expected, truth), 1e-10)


@pytest.mark.slow
@pytest.mark.parametrize("solver", [None, mojax.BranchAndBound()], ids=repr)
def test_forbidden_cells_large_offsets_and_saved_runs(tmp_path, solver):
    problem = ragged_problem(1, 2, forbidden=0.05)
    graph = problem.graph.with_tables([table * [1, 100] + [1e6, 0] for _, table in problem.factors])

    runs = bandits.simulate(
        KEY, bandits.GraphThompson(solver), bandits.NoisyGraph(graph, [1, 100]), 500, 64, 4
    )
    runs.save(tmp_path / "runs.npz")

    level = problem.graph.with_tables([table * [1, 100] for _, table in problem.factors])
    same = bandits.simulate(
        KEY, bandits.GraphThompson(solver), bandits.NoisyGraph(level, [1, 100]), 500, 64, 4
    )
    oracles.assert_same_means(runs.regret(), same.regret())
    actions = list(itertools.product(*map(range, problem.actions)))
    learnt = mojax.payoff(mojax.load(tmp_path / "runs.npz").posterior_graph(3), actions)
    np.testing.assert_array_equal(
        np.isfinite(learnt).all(1), np.isfinite(problem.payoff(actions)).all(1)
    )


def test_runs_with_axes_from_vmap_are_not_exported_as_one():
    arms = bandits.NoisyGraph(mojax.random_graph(0, 3))
    runs = bandits.simulate(KEY, bandits.GraphThompson(), arms, 4, 2)
    stacked = jax.tree.map(lambda leaf: np.stack([leaf, leaf]), runs)

    assert len(runs.to_pandas()) == 4
    with pytest.raises(ValueError, match="one run at a time"):
        stacked.to_pandas()
