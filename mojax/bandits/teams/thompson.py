"""Thompson sampling on a coordination graph. Traced, for one trial."""

from dataclasses import KW_ONLY
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from mojax.archive import saved
from mojax.arrays import namespace
from mojax.bandits import checks, draws
from mojax.bandits.policy import Choice, Policy
from mojax.bandits.teams.spec import GraphSpec
from mojax.graphs.graph import Graph
from mojax.solvers.choose import choose_solver
from mojax.solvers.solver import check_solver

NUM_SOLVES = 10**5  # that the default solver is chosen for


@saved
class Posterior(NamedTuple):
    """Independent Gaussians. Arrays are [cell, objective], in the user's units."""

    spec: GraphSpec
    means: jax.Array
    lost: jax.Array  # what rounding has left out of the means
    variances: jax.Array  # as shares of the square of `spec.reach`

    def graph(self) -> Graph:
        """Returns the graph of the means."""
        xp = namespace(self)
        return self.spec.graph_with(xp.asarray(self.means, float) + xp.asarray(self.lost, float))


@saved
class GraphThompson(Policy):
    """Draws every table from its posterior and a weight, and plays the best joint action for them.

    A choice's `arm` is the joint action, and its `memo` the weight.

    Attributes:
        solver: by default an exact one, chosen by the graph's width.
        weights: [weight, objective], of which each step draws one. By default the weights sum to
            1, and are uniform once each objective is divided by the range of its entries.
        prior_mean, prior_std: of each entry, for all objectives or each. By default, the middle of
            the range of the graph's entries, and half that range.
    """

    solver: Any = None
    _: KW_ONLY
    weights: Any = None
    prior_mean: Any = None
    prior_std: Any = None

    def __post_init__(self) -> None:
        check_solver(self.solver)
        if self.weights is not None:
            vars(self)["weights"] = checks.weights(self.weights)
        if self.prior_mean is not None:
            vars(self)["prior_mean"] = checks.numbers("prior_mean", self.prior_mean)
        if self.prior_std is not None:
            vars(self)["prior_std"] = checks.numbers(
                "prior_std", self.prior_std, "above 0", lambda x: x > 0
            )

    def init(self, spec: GraphSpec) -> Posterior:
        if not isinstance(spec, GraphSpec):
            raise TypeError("`GraphThompson` plays a `NoisyGraph`. For arms, use `ParetoThompson`.")
        zeros, shape = jnp.zeros((spec.num_cells, spec.num_objectives)), (spec.num_objectives,)
        if self.weights is not None and self.weights.shape[1:] != shape:
            raise ValueError(
                f"`weights` has {self.weights.shape[1]} objectives, but the graph has {shape[0]}."
            )
        mean, std = (
            default
            if getattr(self, name) is None
            else checks.fitted(name, getattr(self, name), shape)
            for name, default in [("prior_mean", spec.middle), ("prior_std", spec.reach)]
        )
        return Posterior(spec, zeros + mean, zeros, zeros + (std / spec.reach) ** 2)

    def select(self, key: jax.Array, state: Posterior) -> tuple[Choice, Posterior]:
        (to_draw, to_weigh), spec = jax.random.split(key), state.spec
        if self.weights is None:
            weight = (jax.random.exponential(to_weigh, spec.reach.shape) + 1e-30) * (
                spec.reach.min() / spec.reach
            )
            weight /= weight.sum()
        else:
            weight = jnp.asarray(self.weights, float)[draws.below(to_weigh, len(self.weights))]
        noise = spec.reach * jnp.sqrt(state.variances) * draws.normal(to_draw, state.means.shape)
        solver = self.solver or choose_solver(spec.graph.structure, NUM_SOLVES)
        return Choice(
            solver.solve(spec.graph_with(state.means + noise), weight).action, weight
        ), state

    def update(self, state: Posterior, choice: Choice, reward: ArrayLike) -> Posterior:
        spec = state.spec
        is_seen, seen = spec.spread(jnp.asarray(choice.arm, jnp.int32), jnp.asarray(reward, float))
        noise = (spec.std / spec.reach) ** 2
        is_new = is_seen[:, None] & (state.variances + noise > 0)
        gain = jnp.where(is_new, state.variances / jnp.where(is_new, state.variances + noise, 1), 0)
        change = gain * ((seen - state.means) - state.lost) + state.lost
        means = state.means + change
        # Not `1 - gain` times the variance, which a vague prior would round to 0.
        variances = jnp.where(is_new, gain * noise, state.variances)
        return Posterior(spec, means, change - (means - state.means), variances)
