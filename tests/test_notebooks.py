from pathlib import Path

import pytest

NOTEBOOKS = sorted((Path(__file__).parent.parent / "notebooks").glob("*.ipynb"))


@pytest.mark.slow
@pytest.mark.filterwarnings("default")  # those of Jupyter's own libraries
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_the_notebook_runs_and_draws(path):
    nbformat, nbclient = map(pytest.importorskip, ["nbformat", "nbclient"])
    if "py_wake" in path.read_text("utf-8"):
        pytest.importorskip("py_wake")

    notebook = nbclient.execute(nbformat.read(path, 4), timeout=600)

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
