"""`GraphExperiment`: a real team, one joint action at a time. Host."""

from collections.abc import Hashable, Mapping
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

import mojax.archive as archive
from mojax.bandits import checks
from mojax.bandits.experiments.base import Driven
from mojax.bandits.teams.noisy import spec_of
from mojax.bandits.teams.spec import entries_of
from mojax.bandits.teams.thompson import GraphThompson
from mojax.graphs.graph import Graph, payoff


class GraphExperiment(Driven):
    """As `Experiment`, where an arm is {agent: action} and a reward is [factor, objective].

    Args:
        policy: such as `GraphThompson()`.
        graph: gives the factors and the forbidden cells. Of its entries only the range counts, as
            the default prior.
        std: of the noise in a factor's reward, for all objectives or each.
        seed: of the policy's random choices.
    """

    def __init__(self, policy: Any, graph: Graph, *, std: ArrayLike, seed: int = 0) -> None:
        spec = spec_of(graph, std)
        entries = entries_of(graph.tables)
        is_blank = not np.ptp(entries[np.isfinite(entries).all(1)], axis=0).all()
        if is_blank and isinstance(policy, GraphThompson) and policy.prior_std is None:
            raise ValueError(
                "The graph's entries have no range to take a prior from. Give the policy a "
                "`prior_mean` and a `prior_std` that cover any payoff that a factor may have."
            )
        archive.check(graph.labels)
        super().__init__(policy, spec, seed)

    def posterior_graph(self) -> Graph:
        """Returns the posterior means, ready for `coverage_set`."""
        return jax.tree.map(np.asarray, self.state).graph()

    def __repr__(self) -> str:
        agents, count = self._spec.graph.num_agents, self.num_observations
        return f"GraphExperiment({agents} agents, {count:,} observations)"

    def _count_pending(self) -> None:
        return None

    def _name(self, arm: tuple[int, ...]) -> dict[Hashable, Hashable]:
        return self._spec.graph.labels.name(self._index(arm))

    def _index(self, arm: Any) -> tuple[int, ...]:
        graph = self._spec.graph
        if isinstance(arm, Mapping):
            agents = enumerate(graph.labels.agents or range(graph.num_agents))
            try:
                arm = [
                    graph.labels.choices(k, graph.num_actions[k]).index(arm[name])
                    for k, name in agents
                ]
            except (KeyError, ValueError):
                raise ValueError(
                    f"Expected one of its own actions for each agent; got {arm}."
                ) from None
        if np.ndim(arm) != 1 or not np.isfinite(payoff(graph, arm)).all():
            raise ValueError(f"Expected one joint action that is not forbidden; got {arm}.")
        return tuple(np.asarray(arm).tolist())

    def _reward(self, reward: Any) -> np.ndarray:
        array, graph = checks.numbers("reward", reward), self._spec.graph
        if array.shape != (shape := (graph.num_factors, graph.num_objectives)):
            raise ValueError(f"A reward must be [factor, objective] {shape}; got {array.shape}.")
        return array


archive.declare(GraphExperiment, GraphExperiment._progress, GraphExperiment._restore)
