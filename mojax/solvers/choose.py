"""Chooses a solver for many solves of one graph. Host."""

import functools
import math

from mojax.graphs.structure import Structure
from mojax.solvers.elimination.orders import find_order, is_narrow
from mojax.solvers.elimination.solver import VariableElimination
from mojax.solvers.layout import lay_out
from mojax.solvers.mini_bucket import WeightedMiniBucket
from mojax.solvers.options import TooWideError
from mojax.solvers.search.solver import BranchAndBound
from mojax.solvers.solver import Solver

SMALL = 2**24  # cells over all solves: a few hundredths of a second
CHEAP = 8  # cells for each of the graph's own: elimination then costs no more than the root does
ENTRIES_PER_CELL = 4  # of a search's program, that take as long as a cell of elimination


def expected_corners(num_agents: int, num_objectives: int) -> float:
    """A rough fit to random graphs: 150 agents and 3 objectives have some 5,000 corners."""
    return math.prod(1 + num_agents / (1.5 * k) for k in range(1, num_objectives))


def _work_per_cell(structure: Structure) -> float:
    """Elimination tries each of an agent's actions at each cell. The constants are for two."""
    return max(float(structure.num_actions.mean()) / 2, 1)


@functools.lru_cache(maxsize=16)
def choose_solver(structure: Structure, num_solves: float) -> Solver:
    """Returns elimination if it is cheap, else search, unless the tables are too large for it."""
    layout = lay_out(structure)
    cheap = int(max(SMALL / num_solves, CHEAP * layout.num_cells))
    if num_solves < 8:  # there is time to look for good orders, and no solves to pay for compiling
        is_cheap = find_order(layout, 8 * cheap).complete
    else:
        is_cheap = is_narrow(layout, int(cheap / _work_per_cell(structure)))
    solvers = [BranchAndBound(), VariableElimination()]
    for solver in solvers[::-1] if is_cheap else solvers:
        try:
            solver.plan(structure)
        except TooWideError:
            continue
        return solver
    return WeightedMiniBucket()


@functools.lru_cache(maxsize=16)
def steps_to_match_elimination(structure: Structure) -> float:
    """Returns the steps of the default search that take as long as eliminating one weight."""
    try:
        cells = VariableElimination().plan(structure).choices_size
    except TooWideError:
        return math.inf
    return (
        ENTRIES_PER_CELL
        * _work_per_cell(structure)
        * cells
        / int(BranchAndBound().plan(structure).program.length)
    )
