"""Builds `pareto_ucb.c` for this machine, at the vector width that runs fastest."""

import ctypes
import subprocess
import tempfile
import timeit
from pathlib import Path

import numpy as np

FLAGS = (
    "-O3 -march=native -mprefer-vector-width=512 -fno-math-errno -fopenmp -shared -fPIC -Wno-psabi"
)


def _build(means, width):
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(__file__).with_name("pareto_ucb.c"), Path(folder, "loop.so")
        sizes = [f"-DNUM_ARMS={len(means)}", f"-DWIDTH={width}"]
        subprocess.run(["gcc", *FLAGS.split(), *sizes, source, "-o", target, "-lm"], check=True)
        library = ctypes.CDLL(str(target))

    def simulate(num_steps, num_trials):
        pulls = np.empty((num_trials, len(means)), np.int32)
        library.simulate(means.ctypes, num_steps, num_trials, ctypes.c_uint64(0), pulls.ctypes)
        return pulls

    return simulate


def fastest(means):
    """Returns `simulate(num_steps, num_trials)`, which gives the pulls [trial, arm]."""
    loops = [_build(np.ascontiguousarray(means, float), width) for width in (4, 8, 16)]
    return min(loops, key=lambda loop: min(timeit.repeat(lambda: loop(10_000, 256), number=1)))
