"""`simulate`: many trials of one policy. On the host, or under the user's own trace."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh

from mojax.arrays import is_traced
from mojax.bandits import checks
from mojax.bandits.arms import Arms
from mojax.bandits.chunks import LANES, Chunks, shapes_of
from mojax.bandits.hoist import Record, hoist_arms, hoist_policy
from mojax.bandits.policy import Policy
from mojax.bandits.runs import Runs
from mojax.bandits.trials import Setting, advance
from mojax.loops import on_cpu
from mojax.meshes import across_devices, across_processes, check_mesh, thread_devices
from mojax.parallel import lanewise

MAX_STEPS, MAX_TRIALS, MAX_CHECKPOINTS = 2**31 - 1, 2**24, 2**24
MAX_SINGLE = 100  # of a mean over its objective's scale, in float32


def simulate(
    key: jax.Array,
    policy: Policy,
    arms: Arms,
    num_steps: int,
    num_trials: int = 1,
    num_checkpoints: int = 100,
    *,
    mesh: Mesh | None = None,
    spacing: str = "linear",
    record: Record = None,
    progress: bool | None = None,
) -> Runs:
    """Runs independent trials of `policy`. A trial depends only on `key` and its own index.

    It works under `jit`, and under `vmap` over keys, arms and the policy's parameters.

    Args:
        key: a JAX random key.
        policy: anything with `init`, `select` and `update`; see `Policy`.
        arms: where the rewards come from.
        num_steps: pulls in each trial.
        num_trials: how many trials.
        num_checkpoints: at how many steps to record, or at all if there are fewer.
        mesh: its devices share the trials. With several processes, each makes the same call and
            gets all results.
        spacing: of the checkpoints, "linear" or "log". The last is always `num_steps`.
        record: a JAX function of the policy's state, to keep at each checkpoint.
        progress: whether to show a bar. By default, on long runs in a terminal or a notebook.
    """
    if not isinstance(arms, Arms):
        raise TypeError(
            f"`arms` must be arms, such as Bernoulli(means); got {type(arms).__name__}."
        )
    check_mesh(mesh)
    num_steps = checks.count("num_steps", num_steps, MAX_STEPS)
    num_trials = checks.count("num_trials", num_trials, MAX_TRIALS)
    num_checkpoints = checks.count("num_checkpoints", num_checkpoints, MAX_CHECKPOINTS)
    steps = _checkpoints(num_steps, min(num_checkpoints, num_steps), spacing)
    names, seed = ("init", "select", "update"), _seed(key)
    if isinstance(policy, type) or not all(callable(getattr(policy, name, None)) for name in names):
        raise TypeError(f"`policy` must be an instance, such as ParetoUCB1Star(); got {policy!r}.")

    def prepare() -> tuple[Setting, Any]:
        hoisted, recorder = hoist_policy(policy, arms, record)
        setting = Setting(hoisted, hoist_arms(arms), recorder, seed)
        return setting, shapes_of(setting, num_trials, len(steps))

    setting, shapes = prepare()
    if is_traced(setting):
        traced = functools.partial(_run_traced, num_trials, mesh)
        if jax.sharding.get_abstract_mesh().explicit_axes:
            traced = jax.sharding.auto_axes(traced, out_sharding=jax.P())
        trials, checkpoints = traced(setting, steps.astype(np.int32))
    else:
        with contextlib.ExitStack() as stack:
            if not jax.sharding.get_abstract_mesh().empty:  # each chunk goes to one device
                stack.enter_context(jax.set_mesh(None))
                seed = np.asarray(seed)
                setting, shapes = prepare()
            if not jax.enable_x64.value and _needs_float64(arms):
                stack.enter_context(_in_float64())
                setting, shapes = prepare()
            laned = _with_lanes(setting, num_trials, np)

            def run(part: range) -> list[np.ndarray]:
                own = laned._replace(seed=laned.seed[:, part.start : part.stop])
                chunks = Chunks(own, steps, shapes, thread_devices(mesh))
                if part:
                    chunks.run(progress)
                return jax.tree.leaves((chunks.trials, chunks.checkpoints))

            parts = across_processes(mesh, num_trials, run)
        leaves = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        trials, checkpoints = jax.tree.unflatten(jax.tree.structure(shapes), leaves)
    valid = (trials.fault < 0) & (trials.pulls.sum(1) == num_steps)
    for parameter in filter(is_traced, jax.tree.leaves(policy)):
        valid &= (parameter == parameter).all()  # a check that cannot raise leaves NaN
    pulls, records = checkpoints
    return Runs(pulls, steps, records, trials.state, valid, arms.means, arms.objectives)


def _checkpoints(num_steps: int, count: int, spacing: str) -> np.ndarray:
    """Returns `count` increasing steps that end at `num_steps`."""
    checks.one_of("spacing", spacing, "linear", "log")
    ranks = np.arange(1, count + 1)
    if spacing == "linear" or count == 1:
        return ranks * num_steps // count
    # Early steps would round to the same whole number, so those are taken one by one.
    ideal = np.rint(np.geomspace(1, num_steps, count)).astype(int)
    return np.maximum.accumulate(np.minimum(ideal - ranks, num_steps - count)) + ranks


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


def _needs_float64(arms: Arms) -> bool:
    """Whether float32 would round the rewards by more than 1e-5 of their scale, or overflow."""
    size, units = np.abs(np.asarray(arms.means)).max(0), np.asarray(arms.spec.unit)
    return bool(
        ((units > 0) & ((size > MAX_SINGLE * units) | (units < 1e-20) | (units > 1e20))).any()
    )


@contextlib.contextmanager
def _in_float64() -> Iterator[None]:
    try:
        with jax.enable_x64(True):
            yield
    except TypeError as error:
        error.add_note("`simulate` turned on float64, since the means are large for their scale.")
        raise


def _with_lanes(setting: Setting, num_trials: int, xp: Any) -> Setting:
    """Gives each trial a lane, and its own seed."""
    setting = jax.tree.map(lambda leaf: xp.asarray(leaf)[..., None], setting)
    offsets = xp.arange(num_trials, dtype=np.uint32) * np.array([[1], [0]], np.uint32)
    return setting._replace(seed=setting.seed + offsets)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _run_traced(num_trials: int, mesh: Mesh | None, setting: Setting, steps: jax.Array) -> Any:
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
