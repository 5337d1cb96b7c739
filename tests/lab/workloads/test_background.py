"""A contest and a load test on one server: as `run --background`, and as two commands."""

import json
import subprocess

import pytest

from sweep_core.errors import InputError
from sweep_core.settings import parse_settings
from sweep_farm.driver.summary import ANOTHER_CLIENT
from sweep_lab.inputs.options import Placement
from sweep_lab.runtime.interrupts import StopRequests
from sweep_lab.runtime.servers import local_server
from sweep_lab.workloads.load.result import LoadResult
from sweep_lab.workloads.run import RunResult, RunWorkload
from sweep_lab.workloads.run.background import shortfalls
from sweep_lab.workloads.workload import Context
from tests.farm.contests import QUICK, SETTINGS, get
from tests.lab.experiments.made_up import plan_of, stored
from tests.support import SWEEPFARM, wait_until


@pytest.fixture(scope="module")
def play():
    with RunWorkload.session([RunWorkload()], Placement()) as run:

        def play(watch=lambda _: None, **typed):
            workload = RunWorkload.parse({"duration": 1, "workers": 1, **typed})
            settings = workload.settings({} if workload.servers else QUICK)
            return run(workload, Context(settings, StopRequests(), watch, "trial"))

        yield play


def test_the_load_flows_from_the_start_and_takes_neither_a_slot_nor_points(play):
    seen = []
    run = play(seen.append, background=100, shards=2)
    assert seen[0].background_offered_per_second > 0
    assert run.score_exact == run.server_score > 0
    assert (run.boards_outstanding, run.settings["APP__MAX_BOARDS"]) == (4, "4")
    assert run.server_boards_outstanding == 0
    assert not any(row["refused"] for row in run.endpoints)
    assert 50 < run.background_offered_per_second < 150
    assert run.background_served_per_second > 0
    assert run.background_p99_ms >= 10
    assert "/s offered" in run.describe()
    assert run.advice == []
    assert RunWorkload(background=100).forecast(run, None, 0.1) is None


def test_on_a_running_server_the_contest_leaves_the_load_a_slot(play):
    with local_server(SETTINGS) as server:
        run = play(background=100, server=server.urls)
        stats = get(server.urls[0], "/stats")
    assert (run.boards_outstanding, run.score_difference) == (3, 0)
    assert not any(row["refused"] for row in run.endpoints)
    assert (stats["outstanding"], stats["checked"]) == (0, run.boards + 1)
    assert any("APP__MAX_BOARDS" in note for note in run.notes)


def test_a_separate_load_test_and_a_run_each_report_their_own_score(play):
    with local_server(parse_settings(QUICK | {"APP__MAX_BOARDS": "8"})) as server:
        [url] = server.urls
        command = [*SWEEPFARM, "load", "--server", url, "--users=2", "--duration=2m", "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            try:
                wait_until(lambda: get(url, "/stats")["checked"])
                run = play(server=url, boards=3, duration=2)
            finally:
                process.terminate()
            load = json.load(process.stdout)
        stats = get(url, "/stats")
    assert run.score_difference_cause == ANOTHER_CLIENT
    assert run.boards + load["boards"] == stats["checked"]
    assert run.score_exact + load["score"] == pytest.approx(stats["score"])


def test_a_server_with_one_slot_is_refused():
    with local_server(parse_settings({"APP__MAX_BOARDS": 1})) as server:
        workload = RunWorkload.parse({"background": 10, "server": server.urls})
        with (
            pytest.raises(InputError, match="no other slot"),
            RunWorkload.session([workload], Placement()),
        ):
            pass


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ({"background": -1}, "above 0"),
        ({"background": 5, "schedule": [{"time": 1, "LATENCY__SCALE": 2}]}, "no --schedule"),
    ],
)
def test_bad_options_are_refused(typed, cause):
    with pytest.raises(InputError, match=cause):
        RunWorkload.parse(typed)


def test_in_a_plan_the_rates_lie_on_an_axis_that_begins_at_none():
    [axis] = plan_of("[vary]\nbackground = [0, 500, '2000/s']").design.sweeps[0].axes
    assert axis.positions == [0, 500, 2000]


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"generator_fell_short": True, "invalid_reasons": ["saturated; add --processes"]}, 5),
        ({"refused": 10**6}, 5),
        ({"generator_fell_short": False, "invalid_reasons": ["too many in flight"]}, 0),
        ({"passed": False, "backlog_rate": 0.9, "p99_ms": 9000}, 0),
    ],
)
def test_the_generator_s_shortfall_makes_a_run_unsound_but_a_slow_server_does_not(changes, code):
    problems = shortfalls(LoadResult.read(stored("load") | changes))
    run = RunResult.read(stored("run") | {"background_problems": problems})
    assert run.exit_code == code
    assert "--processes" not in run.describe()


def test_an_earlier_result_is_a_repeat_of_one_without_background():
    earlier = RunResult.read(stored("run")).conditions
    without, loaded = (stored("run") | {"background_per_second": each} for each in (None, 50))
    assert RunResult.read(without).conditions == earlier != RunResult.read(loaded).conditions
