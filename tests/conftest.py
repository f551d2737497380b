import os
from pathlib import Path

import jax
import pytest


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
