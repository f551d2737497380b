"""Builds the C loops for this machine, at the vector width that runs fastest."""

import ctypes
import functools
import subprocess
import tempfile
import timeit
from pathlib import Path

import numpy as np

FLAGS = (
    "-O3 -march=native -mprefer-vector-width=512 -fno-math-errno -fopenmp -shared -fPIC -Wno-psabi"
)


WIDTHS = 4, 8, 16


def _build(name, num_arms, width, *flags):
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(__file__).with_name(name), Path(folder, "loop.so")
        options = [*FLAGS.split(), *flags, f"-DNUM_ARMS={num_arms}", f"-DWIDTH={width}"]
        subprocess.run(["gcc", *options, source, "-o", target, "-lm"], check=True)
        return ctypes.CDLL(str(target))


def _fastest(function, libraries, *example):
    loops = [functools.partial(function, library) for library in libraries]
    return min(loops, key=lambda loop: min(timeit.repeat(lambda: loop(*example), number=1)))


def fastest(means):
    """Returns `simulate(num_steps, num_trials)`, which gives the pulls [trial, arm]."""
    means = np.ascontiguousarray(means, float)

    def simulate(library, num_steps, num_trials):
        pulls = np.empty((num_trials, len(means)), np.int32)
        library.simulate(means.ctypes, num_steps, num_trials, ctypes.c_uint64(0), pulls.ctypes)
        return pulls

    return _fastest(simulate, [_build("pareto_ucb.c", len(means), x) for x in WIDTHS], 10_000, 256)


def fastest_ape(means, delta=0.01):
    """Returns `identify(num_trials)`, likewise. The means are in standard deviations."""
    means = np.ascontiguousarray(means, float)

    def identify(library, num_trials):
        pulls = np.empty((num_trials, len(means)), np.int32)
        library.identify(means.ctypes, ctypes.c_double(delta), 10**6, num_trials, pulls.ctypes)
        return pulls

    # These let GCC call glibc's vector logarithms and cosines.
    flags = "-funsafe-math-optimizations", "-ffinite-math-only", "-D__FAST_MATH__", "-lmvec"
    return _fastest(identify, [_build("ape.c", len(means), x, *flags) for x in WIDTHS], 64)
