"""The result of `simulate` on a graph. NumPy on the host, or traced."""

from typing import Any

import jax
import numpy as np

from mojax.archive import Saveable, saved
from mojax.arrays import namespace
from mojax.bandits import checks
from mojax.bandits.metrics import Estimate, estimate
from mojax.display import Columns, Exported, Lines, Summarised, counted
from mojax.graphs.graph import Graph
from mojax.pytree import frozen


@saved
@frozen
class GraphRuns(Summarised, Exported, Saveable):
    """Many trials of one policy. A `vmap` adds its axes in front of every field."""

    totals: Any  # [trial, checkpoint]: of the regret
    steps: Any  # [checkpoint]
    records: Any  # what `record` returned, with leaves [trial, checkpoint, ...]
    state: Any  # the policy's last, with leaves [trial, ...]
    valid: Any  # [trial]

    def regret(self) -> Any:
        """The value lost against the best joint action for each step's weight, summed."""
        return namespace(self).where(self.valid[..., None], self.totals, np.nan)

    def posterior_graph(self, trial: int = 0) -> Graph:
        """Returns what one trial has learnt: the posterior means, ready for `coverage_set`."""
        return jax.tree.map(lambda leaf: leaf[trial], self.state).graph()

    def summary(self) -> dict[str, Estimate]:
        return {"regret": estimate(self.regret(), axis=-2)}

    def _summary(self) -> tuple[str, Lines]:
        if np.ndim(self.totals) != 2:
            return f"GraphRuns(regret of shape {np.shape(self.totals)})", []
        title = f"{counted(len(self.totals), 'trial')} of {counted(int(self.steps[-1]), 'step')}"
        return f"{title} (mean ± standard error)", [("regret", str(estimate(self.regret()[:, -1])))]

    def _columns(self) -> Columns:
        checks.one_run(self.totals, 2)
        columns = zip(
            ("step", "regret", "regret_se"), (self.steps, *self.summary()["regret"]), strict=True
        )
        return [(name, np.asarray(column).tolist()) for name, column in columns]
