"""Certified convex coverage sets of coordination graphs, and multi-objective bandits."""

from mojax import bandits
from mojax.coverage.driver import InfeasibleError, NoSolutionError, coverage_set
from mojax.coverage.linear_support import LinearSupport
from mojax.coverage.many import coverage_sets
from mojax.coverage.result import Coverage, CoverageSet, Status
from mojax.graphs.factors import from_factors
from mojax.graphs.graph import Graph, payoff
from mojax.graphs.mining import mining_day
from mojax.graphs.random import random_graph
from mojax.io.read import read
from mojax.learning.values import best_value, fenchel_young_loss, soft_value
from mojax.solvers.dual.solver import DualDecomposition
from mojax.solvers.elimination.solver import VariableElimination
from mojax.solvers.mini_bucket import WeightedMiniBucket
from mojax.solvers.options import TooWideError
from mojax.solvers.search.solver import BranchAndBound
from mojax.solvers.solver import Solution, SolutionStatus, Solver

__all__ = [
    "BranchAndBound",
    "Coverage",
    "CoverageSet",
    "DualDecomposition",
    "Graph",
    "InfeasibleError",
    "LinearSupport",
    "NoSolutionError",
    "Solution",
    "SolutionStatus",
    "Solver",
    "Status",
    "TooWideError",
    "VariableElimination",
    "WeightedMiniBucket",
    "bandits",
    "best_value",
    "coverage_set",
    "coverage_sets",
    "fenchel_young_loss",
    "from_factors",
    "mining_day",
    "payoff",
    "random_graph",
    "read",
    "soft_value",
]
