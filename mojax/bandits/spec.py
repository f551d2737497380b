"""What a policy is told about the arms. Traced."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from mojax.archive import saved
from mojax.arrays import is_traced
from mojax.pytree import frozen, static


@saved
@frozen
class Spec:
    """The number of arms, and each objective's scale and direction.

    `scale` and `low` describe oriented rewards, in which more is always better.
    """

    num_arms: int = static()
    minimized: tuple[bool, ...] = static()  # [objective]
    scale: Any  # [objective]: the rewards' range, or twice their standard deviation
    unit: Any  # [objective]: the scale or, where there is no noise, the range of the means
    low: Any = None  # [objective]: if given, oriented rewards lie in [low, low + scale]

    @property
    def num_objectives(self) -> int:
        return len(self.minimized)

    @property
    def bounded(self) -> bool:
        return self.low is not None

    def orient(self, reward: ArrayLike) -> jax.Array:
        """Returns `reward` [objective] with the minimised objectives negated."""
        reward = jnp.asarray(reward, float)
        if reward.shape != (self.num_objectives,):
            raise ValueError(
                f"A reward needs one entry for each of the {self.num_objectives} objectives; "
                f"got shape {reward.shape}."
            )
        oriented = jnp.where(np.array(self.minimized), -reward, reward)
        if not is_traced((oriented, self)) and not self.admits(oriented):
            raise ValueError(f"Got the reward {reward}; {self.rule}.")
        return oriented

    def admits(self, oriented: Any) -> Any:
        if not self.bounded:
            return (abs(oriented) < np.inf).all()
        slack = 4 * np.finfo(oriented.dtype).eps * (abs(self.low) + self.scale)
        return ((oriented >= self.low - slack) & (oriented <= self.low + self.scale + slack)).all()

    @property
    def rule(self) -> str:
        """What `admits` asks, in words."""
        return f"a reward must not be NaN or {'outside its bounds' if self.bounded else 'infinite'}"

    def to_unit(self, oriented: jax.Array) -> jax.Array:
        """Maps bounded, oriented rewards to [0, 1]."""
        return jnp.clip(
            (oriented - self.low) * (1 / jnp.where(self.scale > 0, self.scale, 1)), 0, 1
        )
