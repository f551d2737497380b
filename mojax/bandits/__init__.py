"""Multi-objective bandits: arms, policies, one simulator for them all, and metrics."""

from mojax.bandits import draws
from mojax.bandits.arms import Arms, Bernoulli, Custom, Gaussian, Recorded
from mojax.bandits.bounds import ucb1_bound, ucb1_star_bound
from mojax.bandits.experiments.arms import Experiment
from mojax.bandits.experiments.graphs import GraphExperiment
from mojax.bandits.front import pick, pick_undominated
from mojax.bandits.gini import GeneralizedGini
from mojax.bandits.identification.ape import APE
from mojax.bandits.identification.budget import (
    SuccessiveHalving,
    SuccessiveRejects,
    UniformAllocation,
)
from mojax.bandits.identification.identify import Identified, identify
from mojax.bandits.identification.rule import Rule
from mojax.bandits.instances import drugan_nowe, six_arms
from mojax.bandits.metrics import (
    Estimate,
    entropy,
    estimate,
    gaps,
    optimal_share,
    pareto_set,
    regret,
    scalarized_regret,
    unfairness,
)
from mojax.bandits.policy import Averages, AveragingPolicy, Choice, Policy, Uniform
from mojax.bandits.runs import Runs
from mojax.bandits.scalarized import ScalarizedUCB1
from mojax.bandits.simulate import simulate
from mojax.bandits.spec import Spec
from mojax.bandits.teams.noisy import NoisyGraph
from mojax.bandits.teams.runs import GraphRuns
from mojax.bandits.teams.thompson import GraphThompson
from mojax.bandits.thompson import ParetoThompson
from mojax.bandits.ucb import ParetoKLUCB, ParetoUCB1, ParetoUCB1Star

__all__ = [
    "APE",
    "Arms",
    "Averages",
    "AveragingPolicy",
    "Bernoulli",
    "Choice",
    "Custom",
    "Estimate",
    "Experiment",
    "Gaussian",
    "GeneralizedGini",
    "GraphExperiment",
    "GraphRuns",
    "GraphThompson",
    "Identified",
    "NoisyGraph",
    "ParetoKLUCB",
    "ParetoThompson",
    "ParetoUCB1",
    "ParetoUCB1Star",
    "Policy",
    "Recorded",
    "Rule",
    "Runs",
    "ScalarizedUCB1",
    "Spec",
    "SuccessiveHalving",
    "SuccessiveRejects",
    "Uniform",
    "UniformAllocation",
    "draws",
    "drugan_nowe",
    "entropy",
    "estimate",
    "gaps",
    "identify",
    "optimal_share",
    "pareto_set",
    "pick",
    "pick_undominated",
    "regret",
    "scalarized_regret",
    "simulate",
    "six_arms",
    "ucb1_bound",
    "ucb1_star_bound",
    "unfairness",
]
