"""Scalarised UCB1, linear and Chebyshev. Traced, for one trial."""

import itertools
import math
from dataclasses import KW_ONLY
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from mojax.archive import saved
from mojax.bandits import checks
from mojax.bandits.draws import below
from mojax.bandits.front import pick_undominated
from mojax.bandits.metrics import scalarize
from mojax.bandits.policy import Averages, Choice, Policy
from mojax.bandits.spec import Spec

MAX_WEIGHTS = 2**12
MAX_GRID, MAX_DIVISIONS = 15, 10  # of the default weights
MARGIN = 0.05  # of each objective's scale, between the estimated front and the reference


@saved
class ScalarizedUCB1(Policy):
    """Each round, draws one of its weights and plays UCB1 on that weight's own statistics.

    Attributes:
        scalarization: "linear" or "chebyshev".
        weights: [weight, objective], prices per unit of each objective. By default, an even grid
            over the objectives divided by their scales.
        reference: Chebyshev's point [objective] in the user's units, worse than the front. By
            default it follows the estimated front.
    """

    scalarization: str = "linear"
    _: KW_ONLY
    weights: Any = None
    reference: Any = None
    exploration: float = 2.0

    def __post_init__(self) -> None:
        checks.one_of("scalarization", self.scalarization, "linear", "chebyshev")
        checks.parameter(self, "exploration", "at least 0", lambda x: x >= 0)
        if self.weights is not None:
            vars(self)["weights"] = checks.weights(self.weights)
            checks.count("len(weights)", len(self.weights), MAX_WEIGHTS)
        if self.reference is not None:
            if self.scalarization == "linear":
                raise ValueError('`reference` applies only to scalarization="chebyshev".')
            vars(self)["reference"] = checks.numbers("reference", self.reference)

    def weights_for(self, spec: Spec) -> jax.Array:
        """Returns the weights [weight, objective] in use."""
        if self.weights is None:
            grid, units = _grid(spec.num_objectives), jnp.where(spec.unit > 0, spec.unit, jnp.inf)
            # A weight on constant objectives alone would tie all arms forever.
            return jnp.where((grid / units).any(1, keepdims=True), grid, grid.mean(0)) / units
        if self.weights.shape[1] != spec.num_objectives:
            raise ValueError(
                f"`weights` has {self.weights.shape[1]} objectives, but the arms have "
                f"{spec.num_objectives}."
            )
        return jnp.asarray(self.weights, float)

    def init(self, spec: Spec) -> Averages:
        return Averages.empty(spec, (len(self.weights_for(spec)),))

    def index(self, state: Averages, which: ArrayLike) -> jax.Array:
        """Returns [arm] under one of the weights, infinite for an arm that it has yet to pull."""
        own = state.group(which)
        spec, means, radii = own.spec, own.means, own.radii
        weight = self.weights_for(spec)[which]
        level = self.exploration * jnp.log(own.num_pulls + 1.0)
        bonus = (weight * spec.scale).sum() * jnp.sqrt(level) * radii
        value = scalarize(means, weight, self._reference(spec, means))
        return jnp.where(radii < jnp.inf, value + bonus, jnp.inf)

    def _reference(self, spec: Spec, means: jax.Array) -> jax.Array | None:
        if self.scalarization == "linear":
            return None
        if self.reference is not None:
            point = checks.fitted("reference", self.reference, (spec.num_objectives,))
            return jnp.where(np.array(spec.minimized), -point, point)
        # The arms that are best in some objective span the front, and take linear time to find.
        is_extreme = (means == means.max(0)).any(1, keepdims=True)
        return jnp.where(is_extreme, means, jnp.inf).min(0) - MARGIN * spec.unit

    def select(self, key: jax.Array, state: Averages) -> tuple[Choice, Averages]:
        to_draw, to_pick = jax.random.split(key)
        which = below(to_draw, len(state.counts))
        return Choice(pick_undominated(to_pick, self.index(state, which)[:, None]), which), state

    def update(self, state: Averages, choice: Choice, reward: ArrayLike) -> Averages:
        return state.add(choice.arm, reward, (choice.memo,))


def _grid(size: int) -> np.ndarray:
    """Returns even weights that sum to 1 or, for many objectives, the corners and the centre."""
    fits = (n for n in range(MAX_DIVISIONS, 1, -1) if math.comb(n + size - 1, n) <= MAX_GRID)
    if not (divisions := next(fits, 0)):
        return np.vstack([np.eye(size), np.full(size, 1 / size)])
    shares = itertools.combinations_with_replacement(range(size), divisions)
    return np.array([np.bincount(share, minlength=size) for share in shares]) / divisions
