import re
import runpy
import shlex
from pathlib import Path

import pytest

from mojax_command import main

ROOT = Path(__file__).parent.parent
EXAMPLES = {
    f"{page.stem}-{index}": code
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    for index, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S))
}


@pytest.mark.slow
@pytest.mark.parametrize("name", EXAMPLES)
def test_the_example_runs_and_its_assertions_hold(name):
    exec(EXAMPLES[name], {})


def test_the_reference_is_up_to_date():
    script = runpy.run_path(ROOT / "docs" / "reference.py")

    assert script["PAGE"].read_text("utf-8") == script["build"](), "run docs/reference.py"


def test_every_link_leads_to_a_file_and_a_heading():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
                slugs = [re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings]
                assert anchor in slugs, (page.name, name, anchor)


@pytest.mark.slow
def test_the_commands_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("yield.uai").write_text("MARKOV 2 2 2 1 2 0 1 4 1 2 4 9")
    Path("cost.wcsp").write_text("cost 2 2 2 100 2 2 1 0 0 1 1 25 1 1 0 1 1 15")
    Path("means.csv").write_text("gain,cost\n5,1\n4,2\n9,3\n")
    lines = re.findall(r"^mojax (.*)", (ROOT / "docs/command-line.md").read_text("utf-8"), re.M)

    assert len(lines) > 5
    assert [main(shlex.split(line, comments=True)) for line in lines] == [0] * len(lines)
