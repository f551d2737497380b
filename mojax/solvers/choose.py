"""Chooses a solver for a whole coverage set. Host."""

import functools
import math

from mojax.graphs.structure import Structure
from mojax.solvers.elimination.orders import find_order
from mojax.solvers.elimination.solver import MAX_CELLS, TooWideError, VariableElimination
from mojax.solvers.layout import lay_out
from mojax.solvers.messages.mini_bucket import WeightedMiniBucket
from mojax.solvers.solver import Solver

MAX_WORK = 2**32  # cells over all solves: some ten seconds on two cores
CHEAP = 64  # cells for each of the graph's own: elimination then costs no more than sweeps do


@functools.lru_cache(maxsize=16)
def choose_solver(structure: Structure, num_objectives: int) -> Solver:
    """Returns exact elimination if it is affordable, else mini-buckets."""
    layout = lay_out(structure)
    # A rough fit to random graphs: 150 agents and 3 objectives have some 5,000 corners.
    corners = math.prod(1 + layout.num_agents / (1.5 * k) for k in range(1, num_objectives))
    affordable = int(max(MAX_WORK / corners, CHEAP * layout.num_cells))
    if affordable < MAX_CELLS and not find_order(layout, affordable).complete:
        return WeightedMiniBucket()
    try:
        VariableElimination().plan(structure)
    except TooWideError:
        return WeightedMiniBucket()
    return VariableElimination()
