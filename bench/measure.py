"""What the benchmarks share: clocks, memory, and a command line of parts."""

import argparse
import multiprocessing
import os
import platform
import resource
import sys
import time
from pathlib import Path

import jax

FIGURES = Path(__file__).parents[1] / "docs" / "figures"


def timed(function, *arguments, **options):
    start = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - start, result


def _with_peak(function, *arguments):
    result, unit = function(*arguments), 1 if sys.platform == "darwin" else 1024
    return result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**30


def alone(function, *arguments, limit=None):
    """Calls `function` in a new process. Returns its result and the peak memory in GiB."""
    # A process that is spawned directly would inherit this one's peak.
    with multiprocessing.get_context("forkserver").Pool(1) as process:
        return process.apply_async(_with_peak, (function, *arguments)).get(limit)


def run_parts(description, parts, **defaults):
    """Runs the parts that the command line names. Each gets the integer options in `defaults`."""
    parser = argparse.ArgumentParser(description=description)
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"unknown parts: {sorted(unknown)}")
    print(
        f"{jax.devices()[0].device_kind}, {platform.machine()}, {os.cpu_count()} cores; "
        f"Python {platform.python_version()}, JAX {jax.__version__}"
    )
    for name in arguments.parts or parts:
        parts[name](*(getattr(arguments, option) for option in defaults))
