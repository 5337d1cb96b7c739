"""Every Python example in the docs runs as it is written."""

import re
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest

from tests.lab.hunter_host import hunter_host

ROOT = Path(__file__).parent.parent
EXAMPLES = {
    f"{page.stem}-{number}": code
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for number, code in enumerate(re.findall(r"(?s)```python\n(.*?)```", page.read_text()), 1)
}


def test_the_examples_are_found():
    assert {"hunter-1", "python-3", "predict-1", "solver-1", "strategies-1"} <= EXAMPLES.keys()


# api/test_notebook.py runs the one left out, in a cell.
@pytest.mark.parametrize("name", [name for name in EXAMPLES if name != "python-3"])
def test_an_example_runs_and_prints_what_its_comments_say(name):
    code = EXAMPLES[name]
    with hunter_host() if "9000" in code else nullcontext() as host:
        Path("example.py").write_text(code.replace("9000", host.port) if host else code)
        done = subprocess.run([sys.executable, "example.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for promised in re.findall(r"(?m)^print\(.*\)  # (.*)$", code):
        assert promised in done.stdout
