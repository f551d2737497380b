"""Pictures of sets, graphs and bandit runs. Each function takes and returns matplotlib axes."""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError('Plots need matplotlib: pip install "mojax[plot]".') from error

from mojax.plot.bandits import errors, pulls, regret, samples
from mojax.plot.graphs import graph
from mojax.plot.sets import epsilon, parallel, payoffs, regions, value

__all__ = [
    "epsilon",
    "errors",
    "graph",
    "parallel",
    "payoffs",
    "pulls",
    "regions",
    "regret",
    "samples",
    "value",
]
