import socket
import subprocess
import sys
from pathlib import Path

import pytest

import mojax


def run(*commands):
    program, root = [sys.executable, "-m", "tests.mesh_program"], Path(__file__).parents[1]
    processes = [subprocess.Popen([*program, *map(str, each)], cwd=root) for each in commands]
    try:
        assert [process.wait(timeout=400) for process in processes] == [0] * len(commands)
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.mark.slow
def test_four_devices_give_the_answers_of_one():
    run([4])


@pytest.mark.slow
def test_two_processes_give_the_answers_of_one():
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]

    run([1, port, 0], [1, port, 1])


def test_what_is_no_mesh_is_refused():
    with pytest.raises(TypeError, match="make_mesh"):
        mojax.coverage_set(mojax.random_graph(0, 5), mesh=4)
