"""Proved bounds on expected Pareto regret. NumPy float64 on the host, or traced."""

import math
from typing import Any

from numpy.typing import ArrayLike

from mojax.arrays import namespace
from mojax.bandits import checks
from mojax.bandits.arms import Arms
from mojax.bandits.metrics import gaps
from mojax.bandits.ucb import ParetoUCB1


def ucb1_bound(arms: Arms, steps: ArrayLike, num_optimal: float | None = None) -> Any:
    """Bounds the expected regret of `ParetoUCB1(num_optimal)` after each of `steps`.

    An arm with a positive gap is pulled at most `8 ln(steps * C**0.25) / gap**2 + 1 + pi**2 / 3`
    times on average, where C is the policy's constant and the gap is in units of the arms' scale.
    """
    xp = namespace((arms, steps, num_optimal))
    horizon = checks.numbers("steps", steps, "at least 1", lambda x: x >= 1)
    level = xp.log(horizon) + xp.log(ParetoUCB1(num_optimal).constant(arms.spec)) / 4
    means, scale = arms.oriented_means, arms.spec.scale
    # An objective without noise never misleads, so any unit for it gives a bound. Take a small one.
    unit = xp.where(scale > 0, scale, 1e-6 * xp.maximum(xp.ptp(means, axis=0), 1e-9))
    losses, scaled = gaps(means), gaps((means - means.min(0)) / unit)
    rate = (losses / xp.where(losses > 0, scaled, 1) ** 2).sum()
    return 8 * level * rate + (1 + math.pi**2 / 3) * losses.sum()


def ucb1_star_bound(arms: Arms, steps: ArrayLike) -> Any:
    """Bounds the expected regret of `ParetoUCB1Star()`: Theorem 1 of Durand, Bordet and Gagné."""
    return ucb1_bound(arms, steps, num_optimal=1)
