"""What a solver provides, and the one loop that drives every solver. Traced.

Arrays have their lanes, one for each weight, on the last axis.
"""

import abc
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from mojax.graphs.structure import Structure
from mojax.loops import fold
from mojax.solvers.tables import Scale, Tables, scalarise


class Report(NamedTuple):
    """What a solver knows so far: `upper` bounds the optimum, and `action` has value `lower`."""

    action: jax.Array  # [agent, lane]
    lower: jax.Array  # [lane]: -inf until a feasible action is found
    upper: jax.Array  # [lane]: -inf if there is none
    rounding: jax.Array  # [lane]: the part of `upper` that is an allowance for rounding
    exhausted: jax.Array  # [lane]: more steps would not help
    steps: jax.Array  # [lane]: the work so far
    warm_start: Any  # floats [..., lane]; convex combinations of warm starts are warm starts


class Estimate(NamedTuple):
    """What one step finds."""

    bound: jax.Array  # [lane]
    rounding: jax.Array  # [lane]: the allowance within it
    action: jax.Array  # [agent, lane]
    value: jax.Array  # [lane]: -inf if the action is forbidden


def blank_report(num_agents: int, warm_start: jax.Array) -> Report:
    zeros = jnp.zeros(warm_start.shape[-1], warm_start.dtype)
    action = jnp.zeros((num_agents, len(zeros)), jnp.int32)
    return Report(action, zeros - jnp.inf, zeros + jnp.inf, zeros, zeros > 0, action[0], warm_start)


def improve(report: Report, estimate: Estimate) -> Report:
    """Counts a step, and keeps the better of each bound."""
    is_lower, is_higher = estimate.bound < report.upper, estimate.value > report.lower
    return report._replace(
        action=jnp.where(is_higher, estimate.action, report.action),
        lower=jnp.where(is_higher, estimate.value, report.lower),
        upper=jnp.where(is_lower, estimate.bound, report.upper),
        rounding=jnp.where(is_lower, estimate.rounding, report.rounding),
        steps=report.steps + 1,
    )


class Capacity(NamedTuple):
    lanes: int  # of one batch: the most that run efficiently together
    batches: int  # that fit in memory at once
    refines: bool  # whether a solve can stop at a loose tolerance, and later go on from there
    steps: int  # that take some tens of milliseconds at most, or else 1
    workers: int = 0  # of a search: the steps that it takes at once, on whichever lanes need them


class Steppable(abc.ABC):
    """A solver's parts. They work on centred values: no cell's value is above 0."""

    is_native = True  # whether its steps keep to what `compiling.native` allows

    @property
    def llvm_level(self) -> int:
        """The one that suits its kernel; see `compiling.tuned_jit`."""
        return 1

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
    def init(
        self, plan: Any, values: jax.Array, warm_start: Any, known: jax.Array, tolerance: jax.Array
    ) -> Any:
        """Returns a state. Its leaves all end in the lane axis, unless `refill` is overridden.

        `values` [cell, lane] is -inf at forbidden cells and masked actions. `known` [lane] is
        the best value that the caller already has, or -inf, and `tolerance` the gap that will do.
        """

    @abc.abstractmethod
    def step(self, plan: Any, state: Any, done: jax.Array) -> Any:
        """Does a bounded amount of work. The solutions of lanes that are `done` do not change."""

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
    done: jax.Array  # [lane]


def start(solver: Steppable, plan: Any, problem: Problem, dtype: Any) -> Run:
    """The solver works in `dtype`, which may be narrower than the problem's numbers."""
    num_lanes = max(leaf.shape[-1] for leaf in jax.tree.leaves(problem))
    weight, warm_start, known, tolerance = jax.tree.map(
        lambda leaf: jnp.broadcast_to(leaf, (*leaf.shape[:-1], num_lanes)), problem[1:]
    )
    values, scale = scalarise(problem.tables, weight, dtype)
    warm_start = jax.tree.map(lambda leaf: _finite(leaf.astype(dtype)), warm_start)
    inputs = warm_start, known - scale.offset, tolerance + scale.absolute
    state = solver.init(plan, values, *jax.tree.map(lambda leaf: leaf.astype(dtype), inputs))
    return Run(state, scale, known, tolerance, jnp.zeros(num_lanes, bool))


def _finite(array: jax.Array) -> jax.Array:
    return jnp.where(jnp.isfinite(array), array, 0)


def advance(solver: Steppable, plan: Any, run: Run, max_steps: Any, max_running: Any = 0) -> Run:
    """Steps until at most `max_running` lanes are not done, `max_steps` times at most."""

    def unfinished(carry: tuple[Run, jax.Array]) -> jax.Array:
        run, count = carry
        return (fold("add", (~run.done).astype(jnp.int32)) > max_running) & (count < max_steps)

    def step(carry: tuple[Run, jax.Array]) -> tuple[Run, jax.Array]:
        run, count = carry
        run = run._replace(state=solver.step(plan, run.state, run.done))
        found = report(solver, plan, run)
        best = jnp.maximum(found.lower, run.known)
        done = found.exhausted | (found.upper <= best + run.tolerance + 2 * found.rounding)
        return run._replace(done=run.done | done), count + 1

    return jax.lax.while_loop(unfinished, step, (run, jnp.int32(0)))[0]


def refill(solver: Steppable, plan: Any, lanes: jax.Array, fresh: Run, old: Run) -> Run:
    """Starts the marked lanes over, as in `fresh`."""
    rest = select(lanes, fresh._replace(state=None), old._replace(state=None))
    return rest._replace(state=solver.refill(plan, lanes, fresh.state, old.state))


def select(lanes: jax.Array, chosen: Any, others: Any) -> Any:
    """Takes the marked lanes from one pytree and the rest from another."""
    return jax.tree.map(lambda a, b: jnp.where(lanes, a, b), chosen, others)


def report(solver: Steppable, plan: Any, run: Run) -> Report:
    """Returns the solver's solution, in the user's units."""
    centred, scale = solver.solution(plan, run.state), run.scale
    size = jnp.where(jnp.isfinite(centred.upper), jnp.abs(centred.upper), 0)
    allowance = scale.absolute + scale.relative * size
    return centred._replace(
        lower=scale.offset + centred.lower,
        upper=scale.offset + centred.upper + allowance,
        rounding=centred.rounding + allowance,
    )
