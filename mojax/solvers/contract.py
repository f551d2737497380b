"""What a solver provides, and the one loop that drives every solver. Traced.

Arrays have their lanes, one for each weight, on the last axis.
"""

import abc
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from mojax.graphs.structure import Structure
from mojax.solvers.tables import Scale, Tables, scalarise


class Report(NamedTuple):
    """What a solver knows so far: `upper` bounds the optimum, and `action` has value `lower`."""

    action: jax.Array  # [agent, lane]
    lower: jax.Array  # [lane]: -inf until a feasible action is found
    upper: jax.Array  # [lane]: -inf if there is none
    rounding: jax.Array  # [lane]: the part of `upper` that is an allowance for rounding
    exhausted: jax.Array  # [lane]: more steps would not help
    warm_start: Any  # floats [..., lane]; convex combinations of warm starts are warm starts


class Capacity(NamedTuple):
    lanes: int  # of one batch: the most that run efficiently together
    batches: int  # that fit in memory at once
    refines: bool  # whether a solve can stop at a loose tolerance, and later go on from there
    steps: int  # that take some tens of milliseconds at most, or else 1


class Steppable(abc.ABC):
    """A solver's parts. They work on centred values: no cell's value is above 0."""

    @abc.abstractmethod
    def plan(self, structure: Structure) -> Any:
        """Returns index arrays, built on the host. Plans of one shape share a program."""

    @abc.abstractmethod
    def capacity(self, plan: Any) -> Capacity:
        """Says how to batch, before anything is allocated."""

    @abc.abstractmethod
    def cold_start(self, plan: Any) -> Any:
        """Returns the warm start that knows nothing, as NumPy arrays without a lane axis."""

    @abc.abstractmethod
    def init(self, plan: Any, values: jax.Array, warm_start: Any, known: jax.Array) -> Any:
        """Returns a state whose leaves all end in the lane axis.

        `values` [cell, lane] is -inf at forbidden cells and masked actions. `known` [lane] is
        the best value that the caller already has, or -inf.
        """

    @abc.abstractmethod
    def step(self, plan: Any, state: Any) -> Any:
        """Does a bounded amount of work. A lane's result must not depend on the other lanes."""

    @abc.abstractmethod
    def solution(self, plan: Any, state: Any) -> Report:
        """Reads off bounds that hold after any number of steps."""

    def refill(self, plan: Any, lanes: jax.Array, fresh: Any, old: Any) -> Any:
        """Returns the state `old`, with the marked lanes taken from the `fresh` one."""
        return select(lanes, fresh, old)


class Problem(NamedTuple):
    """A batch of scalarised problems. A leaf with one lane serves all lanes."""

    tables: Tables
    weight: Any  # [objective, lane]
    warm_start: Any
    known: Any  # [lane]: a value that some joint action reaches, or -inf
    tolerance: Any  # [lane]: a gap that is good enough


class Run(NamedTuple):
    """A batch under way."""

    state: Any
    scale: Scale
    known: jax.Array  # [lane]
    tolerance: jax.Array  # [lane]
    report: Report  # in the user's units; it stays as it is once its lane is done
    steps: jax.Array  # [lane]
    done: jax.Array  # [lane]


def start(solver: Steppable, plan: Any, problem: Problem, dtype: Any) -> Run:
    """The solver works in `dtype`, which may be narrower than the problem's numbers."""
    num_lanes = max(leaf.shape[-1] for leaf in jax.tree.leaves(problem))
    weight, warm_start, known, tolerance = jax.tree.map(
        lambda leaf: jnp.broadcast_to(leaf, (*leaf.shape[:-1], num_lanes)), problem[1:]
    )
    values, scale = scalarise(problem.tables, weight, dtype)
    state = solver.init(
        plan,
        values,
        *jax.tree.map(lambda leaf: leaf.astype(dtype), (warm_start, known - scale.offset)),
    )
    report = _uncentre(solver.solution(plan, state), scale)
    steps, done = jnp.zeros(num_lanes, jnp.int32), jnp.zeros(num_lanes, bool)
    return Run(state, scale, known, tolerance, report, steps, done)


def advance(solver: Steppable, plan: Any, run: Run, max_steps: Any, max_running: Any = 0) -> Run:
    """Steps until at most `max_running` lanes are not done, `max_steps` times at most."""

    def unfinished(carry: tuple[Run, jax.Array]) -> jax.Array:
        run, count = carry
        return ((~run.done).sum() > max_running) & (count < max_steps)

    def step(carry: tuple[Run, jax.Array]) -> tuple[Run, jax.Array]:
        run, count = carry
        state = solver.step(plan, run.state)
        report = select(run.done, run.report, _uncentre(solver.solution(plan, state), run.scale))
        best = jnp.maximum(report.lower, run.known)
        done = report.exhausted | (report.upper <= best + run.tolerance + 2 * report.rounding)
        steps = run.steps + ~run.done
        return run._replace(
            state=state, report=report, steps=steps, done=run.done | done
        ), count + 1

    return jax.lax.while_loop(unfinished, step, (run, jnp.int32(0)))[0]


def refill(solver: Steppable, plan: Any, lanes: jax.Array, fresh: Run, old: Run) -> Run:
    """Starts the marked lanes over, as in `fresh`."""
    rest = select(lanes, fresh._replace(state=None), old._replace(state=None))
    return rest._replace(state=solver.refill(plan, lanes, fresh.state, old.state))


def select(lanes: jax.Array, chosen: Any, others: Any) -> Any:
    """Takes the marked lanes from one pytree and the rest from another."""
    return jax.tree.map(lambda a, b: jnp.where(lanes, a, b), chosen, others)


def _uncentre(report: Report, scale: Scale) -> Report:
    size = jnp.where(jnp.isfinite(report.upper), jnp.abs(report.upper), 0)
    allowance = scale.absolute + scale.relative * size
    return report._replace(
        lower=scale.offset + report.lower,
        upper=scale.offset + report.upper + allowance,
        rounding=report.rounding + allowance,
    )
