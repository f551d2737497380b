"""Certified convex coverage sets of coordination graphs, and multi-objective bandits."""

import importlib
from typing import Any

import mojax.graphs.saving  # noqa: F401, which declares how graphs are saved
from mojax import bandits
from mojax.archive import load, save
from mojax.coverage.driver import coverage_set
from mojax.coverage.fronts.front import pareto_front
from mojax.coverage.linear_support import LinearSupport
from mojax.coverage.many import coverage_sets
from mojax.coverage.result import Coverage, CoverageSet, Status
from mojax.graphs.factors import from_factors
from mojax.graphs.graph import Graph, payoff
from mojax.graphs.mining import mining_day
from mojax.graphs.random import random_graph
from mojax.graphs.sources import from_functions, from_networkx
from mojax.io.cells import from_table
from mojax.io.read import read
from mojax.io.write import write
from mojax.learning.values import best_value, fenchel_young_loss, soft_value
from mojax.sets.decisions import Decision, InfeasibleError, Mixture, NoSolutionError
from mojax.sets.front import Front, payoff_set
from mojax.sets.payoff_set import PayoffSet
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
    "Decision",
    "DualDecomposition",
    "Front",
    "Graph",
    "InfeasibleError",
    "LinearSupport",
    "Mixture",
    "NoSolutionError",
    "PayoffSet",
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
    "from_functions",
    "from_networkx",
    "from_table",
    "load",
    "mining_day",
    "pareto_front",
    "payoff",
    "payoff_set",
    "random_graph",
    "read",
    "save",
    "soft_value",
    "write",
]


def __getattr__(name: str) -> Any:
    if name == "plot":  # it needs matplotlib, which is an extra
        return importlib.import_module("mojax.plot")
    raise AttributeError(f"module 'mojax' has no attribute {name!r}")
