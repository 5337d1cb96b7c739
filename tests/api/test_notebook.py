"""`import sweepfarm` under a real Jupyter kernel."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from jupyter_client.manager import KernelManager

from tests.farm.contests import QUICK
from tests.support import wait_until
from tests.test_docs import EXAMPLES

PRELUDE = f"""
import os, signal, matplotlib, pandas, sweepfarm
from sweep_farm.strategy import Strategy, flag

QUICK, FLAGS = {QUICK}, 3

class Mine(Strategy):
    def play(self, replies, elapsed_s):
        return [] if replies else map(flag, range(FLAGS))

def surroundings():
    return dict(os.environ), list(map(signal.getsignal, signal.valid_signals()))
"""


class Notebook:
    def __init__(self, manager):
        self.manager, self.client = manager, manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(120)

    def run(self, code, status="ok"):
        """What the cell printed, and its value in each form."""
        shown = SimpleNamespace(text="", value={})

        def note(message):
            content = message["content"]
            shown.text += content.get("text", "") + "".join(content.get("traceback", []))
            shown.value |= content.get("data", {})

        reply = self.client.execute_interactive(code, output_hook=note, timeout=200)
        assert reply["content"]["status"] == status, shown.text
        return shown


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernel")
    manager = KernelManager(transport="ipc", ip=str(folder / "k"))
    manager.start_kernel(cwd=folder)
    try:
        (notebook := Notebook(manager)).run(PRELUDE)
        yield notebook
        notebook.client.stop_channels()
    finally:
        manager.shutdown_kernel(now=True)


@pytest.fixture
def notebook(kernel, tmp_path):
    kernel.run(f"os.chdir({str(tmp_path)!r})")
    return kernel


def test_a_class_from_a_cell_is_played_predicted_and_swept_with_charts(notebook):
    notebook.run("before = surroundings()")
    shown = notebook.run("run = sweepfarm.run(strategy=Mine, duration=2, settings=QUICK); run")
    assert "playing: left" in shown.text and "\x1b" not in shown.text
    assert "<svg" in shown.value["text/html"] and "<html" not in shown.value["text/html"]
    notebook.run("assert run.endpoints[1]['ok'] == 3 * run.boards > 0")

    shown = notebook.run("sweepfarm.predict(strategy=Mine, effort=0.2, calibrate=False)")
    assert "Strategy: Mine" in shown.value["text/html"] and "<svg" in shown.value["text/html"]

    plan = "{'duration': 1, 'repeats': 1, 'vary': {'strategy': [Mine, 'blind'], 'boards': [2]}}"
    shown = notebook.run(f"sweep = sweepfarm.experiment({plan}, settings=QUICK); sweep")
    assert "Score against strategy" in shown.value["text/html"]
    shown = notebook.run("pandas.DataFrame(sweep.rows)[['strategy', 'boards']].values.tolist()")
    assert shown.value["text/plain"] == "[['Mine', 2], ['blind', 2]]"
    assert "text/html" in notebook.run("sweepfarm.compare(run, run)").value
    notebook.run("assert surroundings() == before and not matplotlib.rcParams['axes.grid']")


def test_a_class_that_raises_shows_the_cell_s_line(notebook):
    notebook.run("class Bad(Strategy):\n    def play(self, *_):\n        return 1 / 0  # mine")
    code = "bad = sweepfarm.run(strategy=Bad, duration=1, settings=QUICK); print(bad)"
    assert "return 1 / 0  # mine" in notebook.run(code).text
    notebook.run("assert bad.exit_code == 1")


def test_interrupting_the_kernel_keeps_the_results_and_the_kernel(notebook):
    notebook.client.execute("sweepfarm.load(duration='1h', out='out')", stop_on_error=False)
    wait_until(Path("out/timeline.csv").exists)
    notebook.manager.interrupt_kernel()
    assert notebook.client.get_shell_msg(timeout=60)["content"]["ename"] == "KeyboardInterrupt"
    assert json.loads(Path("out/summary.json").read_text())["interrupted"]
    notebook.run("assert sweepfarm.load(duration=0.5).requests")


def test_the_example_of_contests_on_one_ray_runs_in_a_cell(notebook):
    printed = notebook.run(EXAMPLES["python-3"].replace("duration_s=5", "duration_s=1")).text
    assert [line.split()[0] for line in printed.splitlines()[-2:]] == ["20", "200"]
