"""The user's names for agents and actions. Host."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from mojax.archive import saved


@saved
class Labels(NamedTuple):
    """None stands for the indices themselves."""

    agents: tuple[Hashable, ...] | None
    actions: tuple[tuple[Hashable, ...] | None, ...] | None

    def name(self, action: Sequence[int] | np.ndarray) -> dict[Hashable, Hashable]:
        """Returns a joint action as {agent: action}."""
        indices = np.asarray(action).tolist()
        agents = self.agents or range(len(indices))
        choices = self.actions or [None] * len(indices)
        return {
            agent: index if labels is None else labels[index]
            for agent, labels, index in zip(agents, choices, indices, strict=True)
        }

    def choices(self, agent: int, count: int) -> Sequence[Hashable]:
        """Returns the labels of an agent that has `count` actions."""
        return (self.actions and self.actions[agent]) or range(count)
