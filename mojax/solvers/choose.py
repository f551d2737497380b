"""Chooses a solver for a whole coverage set. Host."""

import math

from mojax.graphs.graph import Graph
from mojax.solvers.elimination.solver import TooWideError, VariableElimination
from mojax.solvers.messages.mini_bucket import WeightedMiniBucket
from mojax.solvers.solver import Solver

MAX_WORK = 2**32  # cells over all solves: some ten seconds on two cores


def choose_solver(graph: Graph) -> Solver:
    """Returns exact elimination if it is affordable, else mini-buckets."""
    # A rough fit to random graphs: 150 agents and 3 objectives have some 5,000 corners.
    corners = math.prod(1 + graph.num_agents / (1.5 * k) for k in range(1, graph.num_objectives))
    solver = VariableElimination()
    try:
        plan = solver.plan(graph.structure)
    except TooWideError:
        return WeightedMiniBucket()
    return solver if plan.choices_size * corners <= MAX_WORK else WeightedMiniBucket()
