"""Resuming and saving, with a made-up server and trials."""

import pickle
from contextlib import nullcontext
from pathlib import Path

import pytest

from sweep_core.errors import InputError
from sweep_core.settings import parse_settings
from sweep_farm.client.probe import ServerInfo
from sweep_lab.experiments.runner import run_experiment
from sweep_lab.inputs.options import Placement
from sweep_lab.results.result import UnsavedResultError
from sweep_lab.workloads.load import LoadResult, LoadWorkload
from sweep_lab.workloads.workload import measure
from tests.lab.experiments.made_up import summary_of

PLAN = {"server": "127.0.0.1:1", "header": "X-Key: s3cret", "rate": 5, "repeats": 2}


class Server:
    """Stands in for a running server and its load tests. Each test first takes a step."""

    def __init__(self):
        self.settings, self.steps = parse_settings({}), []

    def find(self, urls, access):
        return [ServerInfo(url, self.settings, None, None) for url in urls]

    def test(self, workload, context):
        if self.steps:
            self.steps.pop(0)()
        return LoadResult.read(summary_of(50, "load"))

    def slow_down(self):
        self.settings = parse_settings({"LATENCY__HIT": 500})


@pytest.fixture
def server(monkeypatch):
    server = Server()
    monkeypatch.setattr("sweep_lab.workloads.workload.find_servers", server.find)
    monkeypatch.setattr(LoadWorkload, "session", lambda *_: nullcontext(server.test))
    monkeypatch.setattr("sweep_lab.reports.page.render", lambda _: "")  # charts are slow to draw
    return server


def run():
    return run_experiment(PLAN, {}, Placement(), Path("out"), fresh=False)


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize("then", ["the same", "slower", "silent"])
def test_an_experiment_resumes_only_on_the_same_server_settings(server, then):
    if then == "silent":
        server.settings = None
    server.steps = [lambda: None, interrupt]
    assert run().exit_code == 130
    if then == "slower":
        server.slow_down()
    result = run()
    assert (result.exit_code, result.folder == Path("out")) == (0, then == "the same")
    assert not any(b"s3cret" in path.read_bytes() for path in Path("out").rglob("*.*"))


def test_a_server_that_changes_between_trials_ends_the_experiment(server):
    server.steps = [server.slow_down]
    with pytest.raises(InputError, match="changed while the experiment ran"):
        run()


@pytest.mark.parametrize(("blocked", "done"), [("trials/0000-0.json", 1), ("report.html", 2)])
def test_an_experiment_that_cannot_be_saved_comes_with_the_error(server, blocked, done):
    server.steps = [lambda: Path("out", blocked).mkdir(parents=True)]
    with pytest.raises(UnsavedResultError, match="cannot write") as raised:
        run()
    assert len(pickle.loads(pickle.dumps(raised.value)).result.rows) == done


@pytest.mark.parametrize("blocked", ["summary.json", "report.html"])
def test_a_measurement_that_cannot_be_saved_comes_with_the_error(server, blocked):
    server.steps = [Path("out", blocked).mkdir]
    with pytest.raises(UnsavedResultError, match="cannot write") as raised:
        measure(LoadWorkload, {}, Path("out"))
    assert pickle.loads(pickle.dumps(raised.value)).result.requests == 20_000
