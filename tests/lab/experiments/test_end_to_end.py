"""Real experiments, and their reports in Chromium."""

import csv
import json
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from sweep_lab.comparison import compare
from sweep_lab.experiments.result import rebuild_report
from sweep_lab.experiments.store import Store
from sweep_lab.results.files import write_result
from tests.lab.experiments.made_up import experiment
from tests.support import SWEEPFARM, has_ended, sweepfarm, wait_until

RUNS = """
title = "<script>alert(1)</script>"
duration = 1
repeats = 1
[set]
strategy = "blind"
trace = 1
[[vary]]
LATENCY__FLAG = [1, 250]
[[vary]]
strategy = ["=raises.py"]
"""
RAISES = """
from sweep_farm.strategy import Strategy
class Raises(Strategy):
    def play(self, replies, elapsed_s):
        raise RuntimeError("on purpose")
"""
LOADS = "duration = 1\nrepeats = 1\n[vary]\nrate = [20, 40, 60]"


@pytest.fixture
def read_page(browser):
    """A page's text and each chart's, having seen it fetch nothing and fit its window."""

    def read(path):
        page, fetched, complaints = browser.new_page(), [], []
        page.on("request", lambda request: fetched.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(url := path.resolve().as_uri())
        assert (fetched, complaints, page.locator("script").count()) == ([url], [], 0)
        page.set_viewport_size({"width": 400, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
        charts = {}
        for figure in page.locator("figure").all():
            assert figure.locator("svg").bounding_box()["height"] > 80
            charts[figure.get_attribute("aria-label")] = figure.locator("text").all_text_contents()
        return page.inner_text("body"), charts

    return read


def as_a_single_result(trial, kind):
    Path(kind).mkdir()
    write_result(Path(kind, "summary.json"), kind, trial.result.as_json())
    return Path(kind)


def test_a_sweep_of_contests(read_page):
    Path("plan.toml").write_text(RUNS)
    Path("=raises.py").write_text(RAISES)
    done = sweepfarm("experiment", "plan.toml", "--out", "out", "--json")
    assert done.returncode == 5, done.stderr
    text, charts = read_page(Path("out/trials/0002-0/report.html"))
    assert "the worst, its strategy raised" in text
    assert any(title.startswith("Board 1") for title in charts)
    quick, slow, broken = json.loads(done.stdout)["points"]
    assert (quick["trials"], slow["trials"], broken["trials"], broken["left_out"]) == (1, 1, 0, 1)
    assert slow["p50_ms"]["mean"] >= 250
    assert quick["predicted_points_per_second"] > slow["predicted_points_per_second"] > 0
    assert "on purpose" in done.stderr

    with Path("out/results.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0])[:4] == ["LATENCY__FLAG", "strategy", "status", "score"]
    assert [row["strategy"] for row in rows] == ["blind", "blind", "'=raises.py"]
    assert float(rows[0]["points_per_second"]) == quick["points_per_second"]["mean"]
    trials = Store.read(Path("out")).trials
    assert [trials[n, 0].result.settings["LATENCY__FLAG"] for n in (0, 1)] == ["1", "250"]

    text, charts = read_page(Path("out/report.html"))
    assert text.startswith("<script>alert(1)</script>")
    assert "the strategy raised" in text
    assert "The score was limited by" in text
    assert "simulator" in charts["Score against LATENCY__FLAG"]
    assert {"deal", "play", "check"} <= set(charts["The mean board"])
    assert {"p50", "p99"} <= set(charts["Hits and flags"])

    text, charts = read_page(rebuild_report(as_a_single_result(trials[1, 0], "run")))
    assert text.startswith(f"Contest: {trials[1, 0].result.score:,} points")
    assert "/flag" in charts["By endpoint"]


def stop_once_there_are(trials, how):
    command = [*SWEEPFARM, "experiment", "plan.toml", "--out", "out"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        wait_until(lambda: len(list(Path("out/trials").glob("[0-9]*.json"))) >= trials, 120)
        children = wait_until(psutil.Process(process.pid).children)
        process.send_signal(how)
    wait_until(lambda: all(map(has_ended, children)))
    return process.returncode, Store.read(Path("out")).trials


def test_a_sweep_of_load_tests_resumes_after_a_kill_and_after_ctrl_c(read_page):
    Path("plan.toml").write_text(LOADS)
    _, first = stop_once_there_are(1, signal.SIGKILL)
    code, second = stop_once_there_are(2, signal.SIGINT)
    assert (code, len(first), len(second)) == (130, 1, 2)
    assert "Only 2 of 3 trials have run" in Path("out/report.html").read_text()

    done = sweepfarm("experiment", "plan.toml", "--out", "out")
    trials = Store.read(Path("out")).trials
    # A busy machine can starve the generator, and such a trial is rightly left out.
    assert done.returncode == (5 if any(t.problems for t in trials.values()) else 0), done.stderr
    assert all(trials[slot] == trial for slot, trial in (first | second).items())
    assert [trials[n, 0].result.options["rate"] for n in range(3)] == [20, 40, 60]

    text, charts = read_page(rebuild_report(as_a_single_result(trials[2, 0], "load")))
    assert "Open model at 60 requests a second" in text
    assert {"sent", "target"} <= set(charts["Requests"])


def test_the_knee_and_a_comparison_are_drawn(read_page):
    plan = "[vary]\nworkers = [1, 2, 4]"
    experiment(plan, lambda settings: 1000 * min(int(settings["workers"]), 2), "a")
    experiment(plan, lambda _: 1000, "b")
    _, charts = read_page(rebuild_report(Path("a"), pictures=True))
    assert Path("a/charts/1-score-against-workers.png").read_bytes().startswith(b"\x89PNG")
    assert "knee" in charts["Score against workers"]
    assert "knee" in charts["Throughput against workers"]
    compare(Path("a"), Path("b"), 0.05, html=Path("changes.html"))
    text, charts = read_page(Path("changes.html"))
    assert text.startswith("Regression in 2 figures")
    assert "worse" in charts["points_per_second"]


def test_a_plan_that_cannot_be_placed_is_refused_before_any_trial():
    Path("plan.toml").write_text("[vary]\nworkers = [1, 10000]")
    done = sweepfarm("experiment", "plan.toml")
    assert (done.returncode, done.stdout, list(Path().glob("results/*"))) == (2, "", [])
    assert "not 10000" in done.stderr
