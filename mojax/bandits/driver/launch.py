"""Starts trials: on the host's threads and processes, or under the user's own trace."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh

from mojax.arrays import is_traced
from mojax.bandits.driver.chunks import LANES, shapes_of
from mojax.bandits.driver.hoist import hoist_arms, hoist_policy
from mojax.bandits.driver.trials import Setting, Trial
from mojax.bandits.environment import Environment
from mojax.compiling import on_cpu
from mojax.meshes import across_devices, across_processes, check_mesh, thread_devices
from mojax.parallel import lanewise

MAX_STEPS, MAX_TRIALS = 2**31 - 1, 2**24


class Job(NamedTuple):
    """How trials are run. Both ways return the trials at their end, and what was recorded."""

    methods: tuple[str, ...]  # that the policy must have
    steps: np.ndarray  # of the checkpoints
    kernel: Callable[[Setting, jax.Array], Any]  # traced, with the trials in lanes
    chunks: Any  # a kind of `Chunks`


def launch(
    job: Job,
    key: Any,
    policy: Any,
    arms: Environment,
    num_trials: int,
    *,
    record: Any,
    mesh: Mesh | None,
    progress: bool | None,
) -> tuple[Trial, Any]:
    """Returns leaves [trial, ...]. A trial with a bad parameter has a fault."""
    check_mesh(mesh)
    seed = _seed(key)
    check_policy(policy, job.methods)

    def prepare() -> tuple[Setting, Any]:
        hoisted, recorder = hoist_policy(policy, arms, record, job.methods)
        setting = Setting(hoisted, hoist_arms(arms), recorder, seed)
        return setting, shapes_of(setting, num_trials, len(job.steps))

    setting, shapes = prepare()
    if is_traced(setting):
        traced = functools.partial(_run_traced, job.kernel, num_trials, mesh)
        if jax.sharding.get_abstract_mesh().explicit_axes:
            traced = jax.sharding.auto_axes(traced, out_sharding=jax.P())
        trials, recorded = traced(setting, job.steps.astype(np.int32))
        for parameter in filter(is_traced, jax.tree.leaves(policy)):
            is_number = (parameter == parameter).all()  # a check that cannot raise leaves NaN
            trials = trials._replace(fault=jnp.where(is_number, trials.fault, 0))
        return trials, recorded

    with contextlib.ExitStack() as stack:
        if not jax.sharding.get_abstract_mesh().empty:  # each chunk goes to one device
            stack.enter_context(jax.set_mesh(None))
            seed = np.asarray(seed)
            setting, shapes = prepare()
        if not jax.enable_x64.value and arms.needs_float64():
            stack.enter_context(_in_float64())
            setting, shapes = prepare()
        laned = _with_lanes(setting, num_trials, np)

        def run(part: range) -> list[np.ndarray]:
            own = laned._replace(seed=laned.seed[:, part.start : part.stop])
            chunks = job.chunks(own, job.steps, shapes, thread_devices(mesh))
            if part:
                chunks.run(progress)
            return jax.tree.leaves((chunks.trials, chunks.checkpoints))

        parts = across_processes(mesh, num_trials, run)
    leaves = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    return jax.tree.unflatten(jax.tree.structure(shapes), leaves)


def check_policy(policy: Any, methods: tuple[str, ...]) -> None:
    if isinstance(policy, type) or not all(callable(getattr(policy, x, None)) for x in methods):
        example = "APE()" if "done" in methods else "ParetoUCB1Star()"
        raise TypeError(
            f"Expected an instance with {', '.join(methods)}, such as {example}; got {policy!r}."
        )


def _seed(key: Any) -> Any:
    try:
        return _two_words(key)
    except (TypeError, ValueError):
        raise TypeError(
            f"`key` must be one JAX key, such as jax.random.key(0); got {key!r}."
        ) from None


@jax.jit
def _two_words(key: jax.Array) -> jax.Array:
    return jax.random.bits(key, (2,), jnp.uint32)


@contextlib.contextmanager
def _in_float64() -> Iterator[None]:
    try:
        with jax.enable_x64(True):
            yield
    except TypeError as error:
        error.add_note("Float64 was turned on, since the means are large for their scale.")
        raise


def _with_lanes(setting: Setting, num_trials: int, xp: Any) -> Setting:
    """Gives each trial a lane, and its own seed."""
    setting = jax.tree.map(lambda leaf: xp.asarray(leaf)[..., None], setting)
    offsets = xp.arange(num_trials, dtype=np.uint32) * np.array([[1], [0]], np.uint32)
    return setting._replace(seed=setting.seed + offsets)


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _run_traced(
    advance: Any, num_trials: int, mesh: Mesh | None, setting: Setting, steps: jax.Array
) -> Any:
    def kernel(steps: jax.Array, setting: Setting) -> Any:
        # A `vmap` over the arms alone leaves a single trial's seed unbatched.
        num_lanes = max(leaf.shape[-1] for leaf in jax.tree.leaves(setting))
        return advance(setting._replace(seed=jnp.broadcast_to(setting.seed, (2, num_lanes))), steps)

    run = lanewise(kernel, LANES if on_cpu() else MAX_TRIALS)
    inputs = jax.lax.stop_gradient(_with_lanes(setting, num_trials, jnp))

    def run_trials(seeds: Any) -> Any:
        outputs = run(steps, inputs._replace(seed=seeds))
        return jax.tree.map(lambda leaf: jnp.moveaxis(leaf, -1, 0), outputs)

    return (
        run_trials(inputs.seed) if mesh is None else across_devices(mesh, run_trials, inputs.seed)
    )
