"""`import sweepfarm` in a script and on threads."""

import inspect
import json
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import pandas as pd
import psutil
import pytest

import sweepfarm
from sweep_farm.strategy import Strategy, flag
from tests.farm.contests import QUICK
from tests.support import free_port, has_ended, wait_until

FUNCTIONS = ["run", "load", "bench", "predict", "experiment", "compare"]


def surroundings():
    return dict(os.environ), [signal.getsignal(each) for each in signal.valid_signals()]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_takes_its_command_s_options_and_documents_each(name):
    function, command = getattr(sweepfarm, name), import_module(f"sweep_lab.cli.{name}").command
    keywords = list(inspect.signature(function).parameters)
    assert re.findall(r"(?m)^ {8}(\w+): ", function.__doc__) == keywords
    options = {each.opts[0].lstrip("-").replace("-", "_") for each in command.params}
    only_here = {"settings", *(["plan", "strategy"] if name == "experiment" else [])}
    assert set(keywords) - only_here == options - {"json", "show", "name"}


def test_calls_on_threads_share_nothing_and_leave_the_process_as_it_was():
    class FlagFirst(Strategy):
        def play(self, replies, elapsed_s):
            return [] if replies else [flag(0)]

    before = surroundings()
    with ThreadPoolExecutor() as threads:
        calls = [
            threads.submit(sweepfarm.run, duration=1, strategy=each, settings=QUICK, out="out")
            for each in ("perfect", FlagFirst)
        ]
        perfect, mine = (call.result() for call in calls)
    assert surroundings() == before
    assert (perfect.perfect_share, perfect.exit_code, mine.strategy) == (1, 0, "FlagFirst")
    assert [row["endpoint"] for row in mine.endpoints] == ["board", "flag", "check"]
    assert mine.settings["BOARD__LENGTH"] == QUICK["BOARD__LENGTH"]
    stored = json.loads((perfect.folder / "summary.json").read_text())
    assert stored == {"format_version": 1, "kind": "run", **perfect.as_json()}
    assert all(getattr(perfect, key) == stored[key] for key in perfect.as_json())
    assert pd.DataFrame(perfect.rows)["score"].iloc[-1] == perfect.score
    assert str(perfect).startswith(f"Score     {perfect.score:,} in")


def test_a_failed_threshold_is_a_result_and_no_exception():
    result = sweepfarm.load(rate=20, duration="0.5s", threshold=["p50<1ms"])
    assert (result.passed, result.thresholds[0]["passed"]) == (False, False)
    assert result.exit_code == (4 if result.valid else 5)


def test_benches_are_saved_only_if_asked_and_can_be_compared():
    games = {"board": "beginner", "games": 400}
    unsaved = sweepfarm.bench(**games, policy=["rules", "random"], picture="rates.png")
    assert [path.name for path in Path().iterdir()] == ["rates.png"]
    assert list(pd.DataFrame(unsaved.rows)["policy"]) == ["rules", "random"]
    with pytest.raises(sweepfarm.InputError, match="only a saved result"):
        sweepfarm.compare(unsaved, unsaved)

    good, bad = (sweepfarm.bench(**games, policy=each, out="out") for each in ("rules", "random"))
    assert good.wins == unsaved.wins
    worse = sweepfarm.compare(good, bad, gate="win_rate")
    assert (worse.exit_code, worse.rows[0]["verdict"]) == (4, "worse")
    assert sweepfarm.compare(bad, good, gate="win_rate").exit_code == 0


def test_an_experiment_sweeps_any_workload_and_resumes():
    plan = {"board": "beginner", "games": 100, "seed": 7, "vary": {"policy": ["rules", "random"]}}
    result = sweepfarm.experiment(plan)
    table = pd.DataFrame(result.rows)
    assert (result.command, result.metric, result.exit_code) == ("bench", "win_rate", 0)
    assert list(table["seed"]) == [7, 8, 9] * 2
    means = table.groupby("policy")["win_rate"].mean()
    assert means["rules"] == pytest.approx(result.points[0]["win_rate"]["mean"])
    assert means["rules"] > 0.5 > means["random"]
    (result.folder / "trials/0001-2.json").unlink()
    assert sweepfarm.experiment(plan).rows[:-1] == result.rows[:-1]


@pytest.mark.parametrize(
    ("name", "keywords", "cause"),
    [
        ("run", {"duration": "soon"}, "duration='soon'"),
        ("run", {"workers": 1.5}, "whole number"),
        ("run", {"strategy": dict}, "Strategy"),
        ("run", {"settings": {"HIT": 5}}, "HIT is not a server variable"),
        ("load", {"settings": {"LATENCY__HITS": 5}}, "did you mean LATENCY__HIT"),
        ("load", {"server": "localhost", "settings": {"LATENCY__HIT": 5}}, "starts none"),
        ("predict", {"shards": 9}, "APP__MAX_BOARDS"),
        ("experiment", {"plan": {"vary": {"workers": 2}}}, "takes a list"),
        ("experiment", {"plan": "board-cap", "settings": {"HIT": 5}}, "did you mean"),
        ("compare", {"baseline": "a", "candidate": "b"}, "a holds no results"),
        ("compare", {"baseline": "a", "candidate": "b", "tolerance": 0.05}, "like 5%"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(name, keywords, cause):
    with pytest.raises(sweepfarm.InputError, match=cause):
        getattr(sweepfarm, name)(**keywords)
    assert not list(Path().glob("results/*"))


def test_a_server_that_is_down_is_an_error():
    with pytest.raises(sweepfarm.UnreachableError, match="cannot reach"):
        sweepfarm.run(server=f"127.0.0.1:{free_port()}")


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_script_leaves_its_results_and_no_process(how):
    script = "import sweepfarm; sweepfarm.load(duration='1h', out='out'); print('went on')"
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as process:
        wait_until(Path("out/timeline.csv").exists)
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(how)
        assert (process.communicate()[0], process.returncode) == (b"", -how)
    wait_until(lambda: all(map(has_ended, children)))
    assert json.loads(Path("out/summary.json").read_text())["interrupted"]
    assert Path("out/report.html").exists() == (how == signal.SIGINT)
