"""A graph whose factors give noisy rewards. Checked on the host, played under a trace."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from mojax.arrays import accurate_sum
from mojax.bandits import checks, draws
from mojax.bandits.environment import Environment, blurs
from mojax.bandits.teams.spec import GraphSpec, entries_of
from mojax.coverage.driver import coverage_set
from mojax.graphs.graph import Graph, check_graph
from mojax.pytree import frozen


def spec_of(graph: Graph, std: ArrayLike) -> GraphSpec:
    check_graph(graph)
    if graph.ceilings or not graph.num_factors:
        raise ValueError("A graph bandit needs at least one factor, and a graph without ceilings.")
    noise = checks.numbers("std", std, "at least 0", lambda x: x >= 0)
    noise, entries = checks.fitted("std", noise, (graph.num_objectives,)), entries_of(graph.tables)
    allowed = entries[np.isfinite(entries).all(1)]
    if not len(allowed):
        raise ValueError("Every cell of the graph is forbidden.")
    low, high = allowed.min(0), allowed.max(0)
    blank = tuple(np.where(np.isfinite(table), 0, table) for table in graph.tables)
    reach = np.maximum((high - low) / 2, noise)
    return GraphSpec(
        dataclasses.replace(graph, tables=blank),
        noise,
        (low + high) / 2,
        np.where(reach > 0, reach, 1),
    )


@frozen
class NoisyGraph(Environment):
    """Each step gives every factor's reward [factor, objective]: its table's entry, with noise.

    Args:
        graph: the true means.
        std: of the Gaussian noise, for all objectives or each. With None, rewards are Bernoulli.
        best: a set that holds the best payoff at each weight, against which regret is measured.
            By default, the graph's exact coverage set.
    """

    graph: Graph
    spec: GraphSpec
    std: Any
    best: Any  # [vector, objective], less the ideal, with minimised objectives negated
    ideal: Any  # [objective], likewise

    def __init__(self, graph: Graph, std: ArrayLike | None = 1.0, *, best: Any = None) -> None:
        spec = spec_of(graph, 0.5 if std is None else std)
        if std is None:
            entries = entries_of(graph.tables)
            checks.numbers(
                "graph",
                entries[np.isfinite(entries)],
                "from 0 to 1 for Bernoulli rewards",
                lambda x: (x >= 0) & (x <= 1),
            )
        signed = (coverage_set(graph) if best is None else best).payoffs * graph.objectives.signs
        noise, ideal = None if std is None else spec.std, signed.max(0)
        vars(self).update(graph=graph, spec=spec, std=noise, best=signed - ideal, ideal=ideal)

    def __repr__(self) -> str:
        return f"NoisyGraph({self.graph.num_agents} agents; {self.graph.objectives})"

    def begin(self) -> tuple[jax.Array, jax.Array]:
        """The tally is the scalarised regret, and what rounding has left out of it."""
        return jnp.zeros(2), jnp.int32(-1)

    def play(self, key: jax.Array, choice: Any, tally: Any) -> tuple[jax.Array, Any, jax.Array]:
        action, weight, graph = jnp.asarray(choice.arm, jnp.int32), choice.memo, self.graph
        means = entries_of(graph.tables)[self.spec.cells_of(action)]
        is_allowed = (
            jnp.isfinite(means).all() & ((action >= 0) & (action < graph.num_actions)).all()
        )
        if graph.mask is not None:
            is_allowed &= (
                (graph.mask & (jnp.arange(graph.mask.shape[1]) == action[:, None])).any(1).all()
            )
        if self.std is None:
            reward = jax.random.bernoulli(key, means).astype(float)
        else:
            reward = means + self.std * draws.normal(key, means.shape)

        own = accurate_sum(means) * graph.objectives.signs - self.ideal
        loss = jnp.maximum(((self.best - own) * weight).sum(1).max(), 0) + tally[1]
        total = tally[0] + loss
        return (
            reward,
            jnp.stack([total, loss - (total - tally[0])]),
            is_allowed.astype(jnp.int32) * -1,
        )

    def shapes(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        return (self.graph.num_agents,), (self.graph.num_factors, self.graph.num_objectives)

    def needs_float64(self) -> bool:
        sizes = np.abs(self.spec.middle) + self.spec.reach
        return blurs(sizes, self.spec.reach) or blurs(sizes / 100, np.asarray(self.spec.std))

    def check(self, tally: Any, fault: Any, steps: Any) -> None:
        if fault.max() >= 0:
            raise ValueError(
                "The policy chose a joint action that is forbidden or out of range. With hard "
                "constraints, give it an exact solver."
            )
