"""Pareto Thompson sampling. Traced, for one trial."""

from dataclasses import KW_ONLY

import jax
import jax.numpy as jnp

from mojax.bandits import checks, draws
from mojax.bandits.front import pick_undominated
from mojax.bandits.policy import Averages, AveragingPolicy, Choice
from mojax.bandits.spec import Spec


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
        checks.number("prior", self.prior, "above 0", lambda x: x > 0)

    def init(self, spec: Spec) -> Averages:
        if self.posterior == "beta" and not spec.bounded:
            raise ValueError('A Beta posterior needs bounded rewards. Use posterior="gaussian".')
        return super().init(spec)

    def draw(self, key: jax.Array, state: Averages) -> jax.Array:
        """Returns [arm, objective]: oriented means or, from a Beta posterior, their odds."""
        spec, counts = state.spec, state.counts[:, None]
        if self.posterior == "gaussian" or not spec.bounded:
            noise = draws.normal(key, state.means.shape) * (spec.scale / 2)
            return jnp.where(counts > 0, state.means + noise * state.radii[:, None], jnp.inf)
        wins = counts * spec.to_unit(state.means)
        return draws.beta_odds(key, self.prior + wins, self.prior + (counts - wins), self.prior)

    def select(self, key: jax.Array, state: Averages) -> tuple[Choice, Averages]:
        to_draw, to_pick = jax.random.split(key)
        arm = pick_undominated(to_pick, self.draw(to_draw, state), strict=self.strict)
        return Choice(arm), state
