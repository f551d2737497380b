"""Pareto Thompson sampling. Traced, for one trial."""

from dataclasses import KW_ONLY
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from mojax.archive import saved
from mojax.bandits import checks, draws
from mojax.bandits.front import pick_undominated
from mojax.bandits.policy import Averages, AveragingPolicy, Choice
from mojax.bandits.spec import Spec


@saved
class ParetoThompson(AveragingPolicy):
    """Draws from each posterior, and pulls uniformly among the arms whose draw is not dominated.

    Attributes:
        posterior: "beta", for bounded rewards mapped to [0, 1]; "gaussian", with a flat prior and
            a standard deviation of half the scale; or "auto", which is Beta if it can be.
        prior: both parameters of the Beta prior.
    """

    posterior: str = "auto"
    _: KW_ONLY
    prior: float = 1.0
    strict: bool = False

    def __post_init__(self) -> None:
        checks.one_of("posterior", self.posterior, "auto", "beta", "gaussian")
        checks.parameter(self, "prior", "above 0", lambda x: x > 0)

    def init(self, spec: Spec) -> Averages:
        if self.posterior == "beta" and not spec.bounded:
            raise ValueError('A Beta posterior needs bounded rewards. Use posterior="gaussian".')
        state = super().init(spec)
        if self.posterior == "gaussian" or not spec.bounded:
            return state
        terms = draws.beta_terms(*self._parameters(state, slice(None)))
        return state._replace(cache=jnp.moveaxis(terms, 0, 1))

    def update(self, state: Averages, choice: Choice, reward: ArrayLike) -> Averages:
        state = super().update(state, choice, reward)
        if state.cache is None:
            return state
        terms = draws.beta_terms(*self._parameters(state, choice.arm))
        return state._replace(cache=state.cache.at[choice.arm].set(terms))

    def _parameters(self, state: Averages, arms: Any) -> tuple[jax.Array, jax.Array]:
        counts = state.counts[arms][..., None]
        wins = counts * state.spec.to_unit(state.totals[arms] / jnp.maximum(counts, 1))
        return self.prior + wins, self.prior + (counts - wins)

    def draw(self, key: jax.Array, state: Averages) -> jax.Array:
        """Returns [arm, objective]: oriented means or, from a Beta posterior, their logits."""
        if state.cache is None:
            noise = draws.normal(key, state.totals.shape) * (state.spec.scale / 2)
            radii = state.radii[:, None]
            return jnp.where(radii > 1, jnp.inf, state.means + noise * radii)

        def correct(logits: jax.Array) -> jax.Array:
            parameters = self._parameters(state, slice(None))
            return logits + draws.small_shapes(key, *parameters)

        logits = draws.beta_logit(key, [state.cache[:, term] for term in range(3)])
        return jax.lax.cond(self.prior < 1, correct, lambda logits: logits, logits)

    def select(self, key: jax.Array, state: Averages) -> tuple[Choice, Averages]:
        to_draw, to_pick = jax.random.split(key)
        arm = pick_undominated(to_pick, self.draw(to_draw, state), strict=self.strict)
        return Choice(arm), state
