"""What the tests of whole contests share."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener
from uuid import uuid4

import psutil

from sweep_core.settings import parse_settings
from sweep_lab.contest import RunOptions
from sweep_lab.runtime.interrupts import StopRequests
from sweep_lab.workloads.run import RunResult
from tests.support import SWEEPFARM, free_port, wait_until

# Short waits and small boards: many boards a second, for little CPU.
QUICK = {
    "LATENCY__BOARD": "10",
    "LATENCY__HIT": "10,20",
    "LATENCY__FLAG": "10,20",
    "LATENCY__CHECK": "10",
    "LATENCY__IS_SPACE_BLANK": "40",
    "LATENCY__GET_SPACE_VALUE": "60",
    "LATENCY__IS_SPACE_A_MINE": "60",
    "BOARD__LENGTH": "6",
    "BOARD__HEIGHT": "5",
    "BOARD__MINES": "4",
    "APP__MAX_BOARDS": "4",
}


SETTINGS = parse_settings(QUICK)


def play(stage, *urls, settings=SETTINGS, script=None, option_changes=(), **options):
    """`script` is a generator that is sent the state each second; the run ends when it does."""
    stop = StopRequests()

    def watch(state):
        try:
            script.send(state)
        except StopIteration:
            stop.count = 1

    if script:
        next(script)
    run = RunOptions(**{"duration_s": 60 if script else 1, "workers": 2} | options)
    shown = watch if script else lambda _: None
    return stage.play(run, settings, urls, stop=stop, watch=shown, option_changes=option_changes)


def play_traced(stage, url, stop=None, watch=lambda _: None, **options):
    """The summary of a contest that keeps three boards, and their traces."""
    states = []
    run = RunOptions(**{"duration_s": 1, "workers": 2, "trace": 3} | options)
    summary = stage.play(
        run, SETTINGS, [url], stop=stop, watch=lambda state: (states.append(state), watch(state))
    )
    return summary, states[-1].traces.kept()


def until(condition):
    while not condition(state := (yield)):
        pass
    return state


def exit_code(summary):
    return RunResult.read(summary).exit_code


def get(url, path):
    with build_opener(ProxyHandler({})).open(url + path, timeout=30) as reply:
        return json.load(reply)


def answers(url):
    with suppress(OSError):
        return get(url, "/score") is not None


@contextmanager
def original_server(*quirks, port=None):
    port = port or free_port()
    script = Path(__file__).with_name("original_server.py")
    with subprocess.Popen([sys.executable, script, str(port), *quirks]) as process:
        try:
            wait_until(lambda: answers(f"http://127.0.0.1:{port}"))
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


def workers_under(pid, title="Worker"):
    """The worker actors among a process's descendants."""
    found = []
    for process in psutil.Process(pid).children(recursive=True):
        with suppress(psutil.Error):
            if "".join(process.cmdline()).startswith(f"ray::{title}"):
                found.append(process)
    return found


class Run:
    """`sweepfarm run` in the background. `family` holds every process that it was seen to start."""

    def __init__(self, *args, env, prefix=()):
        self.folder = Path(uuid4().hex).absolute()
        self._output = self.folder.with_suffix(".log")
        with self._output.open("w") as output:
            self.process = subprocess.Popen(
                [*prefix, *SWEEPFARM, "run", "--out", self.folder, *map(str, args)],
                env={**os.environ, **env},
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self.family = set()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    @property
    def output(self):
        return self._output.read_text()

    @property
    def summary(self):
        path = self.folder / "summary.json"
        return json.loads(path.read_text()) if path.exists() else None

    @property
    def latest(self):
        """The timeline's last row."""
        with suppress(FileNotFoundError, ValueError):
            names, *_, row = (self.folder / "timeline.csv").read_text().splitlines()
            pairs = zip(names.split(","), row.split(","), strict=True)
            return {name: float(value or 0) for name, value in pairs}

    def until(self, condition, timeout=90):
        """Wait for a timeline row that meets `condition`."""

        def met():
            assert self.process.poll() is None, self.output
            return (row := self.latest) and condition(row) and row

        row = wait_until(met, timeout)
        self.family.update(psutil.Process(self.process.pid).children(recursive=True))
        return row

    def survivors(self):
        found = []
        for process in self.family:
            with suppress(psutil.NoSuchProcess):
                if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found
