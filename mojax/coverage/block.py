"""The one program that `coverage_set` runs: fill the free lanes, step, and report. Traced."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mojax.arrays import accurate_sum
from mojax.compiling import native, tuned_jit
from mojax.graphs.graph import Graph, flat_cells, payoff_lookup
from mojax.graphs.lookup import Lookup, selected_cells
from mojax.loops import fold, gather
from mojax.solvers import contract
from mojax.solvers.contract import Problem, Run, Steppable, advance, refill, start
from mojax.solvers.tables import Tables

BUSY, FRESH, IDLE = range(3)


class Fixed(NamedTuple):
    """What stays the same for a whole run."""

    solver: Steppable
    plan: Any
    tables: Tables  # with a graph in each lane
    cells: Any  # [graph, cell, objective]: the graphs' own, for payoffs in the user's units
    lookup: Lookup


def fix(solver: Steppable, plan: Any, graphs: Sequence[Graph], tables: Sequence[Tables]) -> Fixed:
    """Host. The graphs are padded to a power of 4, so that few counts need a program."""
    spare = 4 ** math.ceil(math.log2(len(graphs)) / 2) - len(graphs)
    joined = jax.tree.map(lambda *x: np.concatenate(x + x[:1] * spare, -1), *tables)
    cells = np.pad(list(map(flat_cells, graphs)), [(0, spare), (0, 0), (0, 0)])
    return Fixed(solver, plan, joined, cells, payoff_lookup(graphs[0].structure))


class Orders(NamedTuple):
    """Each field is [lane]. They travel as the rows of one array, followed by the weights."""

    role: Any  # BUSY, FRESH or IDLE
    graph: Any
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
    orders = Orders(*inputs[:size])
    lanes_last = jax.tree.map(lambda x: jnp.moveaxis(x, 0, -1), warm_start)
    tables = fixed.tables
    if len(fixed.cells) > 1:
        tables = jax.tree.map(lambda leaf: leaf[..., orders.graph.astype(jnp.int32)], tables)
    problem = Problem(tables, inputs[size:], lanes_last, orders.known, orders.tolerance)
    return start(fixed.solver, fixed.plan, problem, dtype)


_start_jitted = jax.jit(_start, static_argnums=3)  # for its cache of shapes


def blank_run(fixed: Fixed, inputs: Any, warm_start: Any, dtype: Any, device: Any) -> Run:
    shapes = _start_jitted.eval_shape(fixed, inputs, warm_start, dtype)
    zeros = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
    return zeros if device is None else jax.device_put(zeros, device)


def run_block(fixed: Fixed, inputs: Any, warm_start: Any, dtype: Any, run: Run) -> Any:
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
        first = orders.graph.astype(jnp.int32) * fixed.cells.shape[1]
        cells = first + selected_cells(fixed.lookup, report.action)
        entries = gather(fixed.cells.reshape(-1, fixed.cells.shape[2]), cells)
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
