import os
import signal
import sys
from pathlib import Path

import jax
import pytest

from mojax.solvers.elimination import solver as elimination


@pytest.fixture(scope="session")
def data():
    folder = os.environ.get("MOJAX_DATA")
    if not folder:
        pytest.skip("MOJAX_DATA does not name the folder of public problems")
    return Path(folder)


@pytest.fixture(params=[False, True], ids=["float32", "float64"])
def x64(request):
    with jax.enable_x64(request.param):
        yield request.param


@pytest.fixture
def compilations():
    """A list that grows by one for each program that XLA compiles, on any thread."""
    events = []

    def listen(name, _duration, **_):
        if name == "/jax/core/compile/backend_compile_duration":
            events.append(name)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield events
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.fixture
def accelerator_kernels(monkeypatch):
    """Runs on the CPU the blocks and whole-array operations that an accelerator gets."""

    def forget():
        jax.clear_caches()
        elimination._plan.cache_clear()

    for name, module in list(sys.modules.items()):
        if name.startswith("mojax.") and hasattr(module, "on_cpu"):
            monkeypatch.setattr(module, "on_cpu", lambda: False)
    forget()
    yield
    forget()


@pytest.fixture(autouse=True)
def ctrl_c():
    """A job in the background ignores SIGINT, and the tests of Ctrl-C would then never end."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)
