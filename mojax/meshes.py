"""Splits work among the devices and the processes of a mesh. Host.

Each process takes whole graphs or trials, and results are exchanged once, at the end. So no
process waits on another's decision to stop.
"""

import os
import pickle
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather
from jax.sharding import Mesh

from mojax.compiling import on_cpu

T = TypeVar("T")


def num_cores() -> int:
    """Returns the number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def check_mesh(mesh: Any) -> None:
    if mesh is None:
        return
    if not isinstance(mesh, Mesh):
        raise TypeError(f"`mesh` must be a mesh, as `jax.make_mesh` makes; got {mesh!r}.")
    if _processes(mesh) not in ({jax.process_index()}, set(range(jax.process_count()))):
        raise ValueError("`mesh` must have devices of this process alone, or of every process.")


def _processes(mesh: Mesh) -> set[int]:
    return {device.process_index for device in mesh.devices.flat}


def thread_devices(mesh: Mesh | None) -> list[Any]:
    """Returns the device of each thread that feeds this process's devices. None is the default."""
    devices = [None] if mesh is None else mesh.local_devices
    # XLA runs a kernel on one core, so a CPU device takes several at once.
    count = max(len(devices), num_cores() if on_cpu() else 1)
    return [devices[index % len(devices)] for index in range(count)]


def across_processes(mesh: Mesh | None, count: int, work: Callable[[range], T]) -> list[T]:
    """Has each process do `work` on its part of `range(count)`, and returns all parts' results.

    An error in any process is raised in all.
    """
    if mesh is None or len(_processes(mesh)) == 1:
        return [work(range(count))]
    index, size = jax.process_index(), jax.process_count()
    try:
        outcome: Any = work(range(count * index // size, count * (index + 1) // size))
    except Exception as error:
        outcome = error
    data = np.frombuffer(pickle.dumps(outcome), np.uint8)
    padding = int(process_allgather(np.uint32(len(data))).max()) - len(data)
    outcomes = [
        pickle.loads(row.tobytes()) for row in process_allgather(np.pad(data, (0, padding)))
    ]
    for failure in (outcome, *outcomes):
        if isinstance(failure, Exception):
            raise failure
    return outcomes


def across_devices(mesh: Mesh, function: Callable[[Any], Any], lanes: Any) -> Any:
    """Splits the columns of `lanes` among the devices, and joins the outputs' rows. Traced."""
    auto, count = Mesh(mesh.devices, mesh.axis_names), lanes.shape[-1]
    padded = jax.numpy.pad(lanes, [(0, 0), (0, -count % auto.size)], mode="edge")
    specs: Any = {"in_specs": jax.P(None, mesh.axis_names), "out_specs": jax.P(mesh.axis_names)}
    outputs = jax.shard_map(function, mesh=auto, check_vma=False, **specs)(padded)
    return jax.tree.map(lambda leaf: leaf[:count], outputs)
