"""The one program that `coverage_set` runs: fill the free lanes, step, and report. Traced."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mojax.arrays import accurate_sum
from mojax.graphs.lookup import Lookup, selected_cells
from mojax.loops import fold, gather, native, tuned_jit
from mojax.solvers import contract
from mojax.solvers.contract import Problem, Run, Steppable, advance, refill, start
from mojax.solvers.tables import Tables

BUSY, FRESH, IDLE = range(3)


class Fixed(NamedTuple):
    """What stays the same for a whole run."""

    solver: Steppable
    plan: Any
    tables: Tables
    cells: Any  # the graph's own, for payoffs in the user's units
    lookup: Lookup


class Orders(NamedTuple):
    """Each field is [lane]. They travel as the rows of one array, followed by the weights."""

    role: Any  # BUSY, FRESH or IDLE
    known: Any
    tolerance: Any
    max_steps: Any  # the same in all lanes, as is the next
    max_running: Any


class Readings(NamedTuple):
    """Each field is [lane]. They travel as the rows of one array, followed by the payoffs."""

    lower: Any
    upper: Any
    rounding: Any
    steps: Any
    done: Any
    exhausted: Any


def _start(fixed: Fixed, inputs: jax.Array, warm_start: Any, dtype: Any) -> Run:
    size = len(Orders._fields)
    orders, lanes_last = (
        Orders(*inputs[:size]),
        jax.tree.map(lambda x: jnp.moveaxis(x, 0, -1), warm_start),
    )
    problem = Problem(fixed.tables, inputs[size:], lanes_last, orders.known, orders.tolerance)
    return start(fixed.solver, fixed.plan, problem, dtype)


_start_jitted = jax.jit(_start, static_argnums=3)  # for its cache of shapes


def blank_run(fixed: Fixed, inputs: Any, warm_start: Any, dtype: Any) -> Run:
    shapes = _start_jitted.eval_shape(fixed, inputs, warm_start, dtype)
    # Copies, since a buffer that NumPy owns could not be updated in place.
    return jax.tree.map(
        lambda x: jax.device_put(np.zeros(x.shape, x.dtype), may_alias=False), shapes
    )


def run_block(fixed: Fixed, inputs: jax.Array, warm_start: Any, dtype: Any, run: Run) -> Any:
    """Returns the run, its readings, its actions, and float32 warm starts with the lanes first."""
    program = tuned_jit(_block, fixed.solver.llvm_level, static_argnums=3, donate_argnums=4)
    return program(fixed, inputs, warm_start, dtype, run)


def _block(fixed: Fixed, inputs: jax.Array, warm_start: Any, dtype: Any, run: Run) -> Any:
    def work(fixed: Fixed, inputs: jax.Array, warm_start: Any, run: Run) -> Any:
        orders = Orders(*inputs[: len(Orders._fields)])
        fresh = orders.role == FRESH
        # A loop of one turn or none: unlike `cond`, it leaves a large state in place.
        run = jax.lax.fori_loop(
            0,
            fresh.any().astype(int),
            lambda _, run: refill(
                fixed.solver, fixed.plan, fresh, _start(fixed, inputs, warm_start, dtype), run
            ),
            run,
        )
        run = run._replace(done=run.done | (orders.role == IDLE))
        run = advance(fixed.solver, fixed.plan, run, orders.max_steps[0], orders.max_running[0])

        report = contract.report(fixed.solver, fixed.plan, run)
        entries = gather(fixed.cells, selected_cells(fixed.lookup, report.action))
        payoffs = accurate_sum(entries, functools.partial(fold, "add"))
        readings = Readings(
            report.lower, report.upper, report.rounding, report.steps, run.done, report.exhausted
        )
        warm_start = jax.tree.map(
            lambda x: jnp.moveaxis(x, -1, 0).astype(jnp.float32), report.warm_start
        )
        return run, jnp.vstack([*readings, payoffs.T]), report.action, warm_start

    if not fixed.solver.is_native:
        return work(fixed, inputs, warm_start, run)
    return native(work, fixed, inputs, warm_start, carry=run)
