"""What the driver needs of the thing that a policy plays. Traced for one trial, unless marked."""

from typing import Any

import jax
import numpy as np

MAX_SINGLE = 100  # of a mean over its objective's scale, in float32


class Environment:
    """It gives rewards and keeps a tally. A fault is -1, or a number that `check` explains."""

    spec: Any  # what a policy is told

    def begin(self) -> tuple[Any, jax.Array]:
        """Returns the tally and the fault before any step."""
        raise NotImplementedError

    def play(self, key: jax.Array, choice: Any, tally: Any) -> tuple[jax.Array, Any, jax.Array]:
        """Returns the reward, the new tally, and this step's fault."""
        raise NotImplementedError

    def shapes(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Host. Returns the shapes of a choice's `arm` and of a reward."""
        raise NotImplementedError

    def needs_float64(self) -> bool:
        """Host. Whether float32 would round rewards by over 1e-5 of their scale, or overflow."""
        raise NotImplementedError

    def check(self, tally: Any, fault: Any, steps: Any) -> None:
        """Host. Raises for the first bad trial. The trials are on the last axis."""
        raise NotImplementedError


def blurs(sizes: np.ndarray, units: np.ndarray) -> bool:
    """Whether float32 is too coarse for rewards of these sizes and scales [objective]."""
    is_extreme = (sizes > MAX_SINGLE * units) | (units < 1e-20) | (units > 1e20)
    return bool(((units > 0) & is_extreme).any())
