"""Changes by hand, by a sweep and by a schedule, made to a real server of two shards."""

from contextlib import closing
from dataclasses import replace
from time import monotonic
from types import SimpleNamespace

import pytest

from sweep_core.errors import InputError
from sweep_core.http import OPEN_ACCESS
from sweep_core.settings import FIXED_VARIABLES, Change, Settings
from sweep_farm.client.probe import combined_settings
from sweep_farm.driver.servers import Servers
from sweep_farm.driver.state import RunConfig
from sweep_lab import steering as steering_module
from sweep_lab.predictions.predictor import PredictOptions, predict
from sweep_lab.runtime.interrupts import StopRequests
from sweep_lab.runtime.probes import find_servers, run_async
from sweep_lab.runtime.servers import local_server
from sweep_lab.steering.admin import Admin
from sweep_lab.ui.page import LivePage
from sweep_lab.workloads.load import LoadWorkload
from sweep_lab.workloads.load.changes import ChangeWatcher
from sweep_lab.workloads.load.timeouts import timeouts_for
from sweep_lab.workloads.run import RunWorkload
from sweep_lab.workloads.steered import SteeredTest
from sweep_lab.workloads.workload import Context
from tests.server.contest.client import TOKEN, Client, settings_with
from tests.support import wait_until

SETTINGS = settings_with(APP__ADMIN_TOKEN=TOKEN, APP__MAX_BOARDS=6, LATENCY__HIT=10)
UP = {"LATENCY__HIT": "1", "LATENCY__FLAG": "1"}, {"LATENCY__HIT": "900", "LATENCY__FLAG": "900"}


@pytest.fixture(scope="module")
def _urls():
    with local_server(SETTINGS, shards=2) as server:
        for url in server.urls:  # their clocks start with the first game request
            with Client(url) as client:
                client.call("check", client.deal())
        yield server.urls


@pytest.fixture
def urls(_urls):
    yield _urls
    usual = {n: v for n, v in SETTINGS.variables().items() if n not in FIXED_VARIABLES}
    Admin(_urls, OPEN_ACCESS, TOKEN, False).change(Change(0, usual))


def variables_of(urls):
    return combined_settings(find_servers(urls, OPEN_ACCESS)).variables()


def started(urls, token=TOKEN, **typed):
    options, servers = RunWorkload.parse({"server": urls, **typed}), find_servers(urls, OPEN_ACCESS)
    stop = StopRequests()
    context = Context(Settings(admin_token=token), stop, print, page=LivePage("run", stop))
    steering = SteeredTest(
        options,
        context,
        servers,
        options.duration_s,
        options.controls,
        lambda changed: int(changed.get("boards", 0)),
    )
    steering.start(monotonic(), urls, combined_settings(servers))
    return steering


def test_limits_are_divided_among_the_shards_and_more_boards_raise_the_cap(urls):
    with started(urls) as steering:
        steering.steer({" app__handlers ": 9, "Boards": " 11"})
        steering.steer({"boards": 2})
    assert [variables_of([url])["APP__HANDLERS"] for url in urls] == ["5", "4"]
    assert variables_of(urls)["APP__MAX_BOARDS"] == "11"
    assert [each.variables for each in steering.option_changes] == [
        {"boards": "11"},
        {"boards": "2"},
    ]


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ({}, "changes nothing"),
        ({"boards": 3, "LATENCY__HIT": "soon"}, "LATENCY__HIT='soon'"),
        ({"boards": 0, "LATENCY__HIT": 5}, "boards='0': the least is 1"),
        ({"strategy": "evil.py:Mine"}, "expected one of perfect"),
        ({"rate": 5}, "no rate to change"),
        ({"APP__HANDLERS": 1}, "2 shards cannot share 1 handlers"),
        ({"APP__SEED": 1}, "cannot change while a server runs"),
    ],
)
def test_a_bad_change_is_refused_whole(urls, typed, cause):
    before = variables_of(urls)
    with started(urls) as steering, pytest.raises(InputError, match=cause):
        steering.steer(typed)
    assert (variables_of(urls), steering.option_changes) == (before, [])


@pytest.mark.parametrize(("token", "cause"), [("", "is not set"), ("wrong", "has another APP__")])
def test_without_its_token_a_server_is_left_alone_but_options_can_change(urls, token, cause):
    with started(urls, token) as steering:
        steering.steer({"boards": 50})
        with pytest.raises(InputError, match=cause):
            steering.steer({"LATENCY__HIT": 5})
    assert variables_of(urls)["APP__MAX_BOARDS"] == "6"
    with pytest.raises(InputError, match=f"the schedule changes the server.*{cause}"):
        started(urls, token, schedule=[{"time": 1, "LATENCY__HIT": 5}])


def test_a_schedule_is_followed_on_another_s_server(urls):
    schedule = [{"time": 0.1, "workers": 3}, {"time": 0.2, "over": 0.2, "LATENCY__HIT": 30}]
    with started(urls, schedule=schedule) as steering:
        wait_until(lambda: variables_of(urls)["LATENCY__HIT"] == "30")
    assert steering.options["workers"] == "3"
    assert find_servers(urls, OPEN_ACCESS)[1].changes[-1].over_s == 0.2


@pytest.mark.parametrize("ending", ["button", "the test's end", "another change"])
def test_a_sweep_that_is_cut_short_puts_back_what_it_moved(urls, ending, monkeypatch):
    monkeypatch.setattr(steering_module, "SETTLE_S", 0.05)
    with started(urls) as steering:
        steering.sweep(*UP, 60, "up")
        with pytest.raises(InputError, match="under way"):
            steering.sweep(*UP, 60, "again")
        wait_until(lambda: float(variables_of(urls)["LATENCY__HIT"]) > 1)
        if ending == "button":
            steering.end_sweep()
        elif ending == "another change":
            steering.steer({"LATENCY__FLAG": 7})
    now = variables_of(urls)
    assert (now["LATENCY__HIT"], now["LATENCY__FLAG"]) == ("10", "07"[ending == "another change"])


def test_a_sweep_that_would_undo_a_scheduled_change_is_refused(urls):
    with started(urls, schedule=[{"time": 20, "LATENCY__FLAG": 9}]) as steering:
        with pytest.raises(InputError, match="the schedule changes LATENCY__FLAG at 20 s"):
            steering.sweep(*UP, 30, "up")
        assert steering.sweep(*UP, 5, "up") == 5


def test_a_result_says_what_another_s_server_was_left_with(urls):
    with started(urls) as steering:
        steering.steer({"ERRORS__ALL": "1%", "LATENCY__HIT": 99})
        steering.steer({"LATENCY__HIT": 10})
    steering.annotate(result := SimpleNamespace(notes=[], changes=[]))
    assert result.notes == ["The server keeps the changes made to ERRORS__ALL."]


def test_a_wait_that_came_and_went_between_two_readings_is_still_allowed_for(urls):
    with started(urls) as steering:
        steering.steer({"LATENCY__HIT": 50_000})
        steering.steer({"LATENCY__HIT": 10})

    async def longest_wait_s():
        with closing(Servers(urls)) as servers:
            await servers.contact()
            config = RunConfig(1, "blind", "auto", 1, 1, 0)
            return servers.shard_configs(2, config)[0].longest_wait_s["hit"]

    assert run_async(longest_wait_s()) >= 50
    watcher = ChangeWatcher(find_servers(urls, OPEN_ACCESS), OPEN_ACCESS)
    assert timeouts_for(LoadWorkload(), watcher.seen).reply_s > 100


def test_nothing_is_steered_that_the_test_has_no_time_for(urls):
    with started(urls, duration=4) as steering:
        with pytest.raises(InputError, match="too little of the test is left"):
            steering.sweep(*UP, 30, "up")
        steering.observe(None, is_ending=True)
        with pytest.raises(InputError, match="the test is ending"):
            steering.steer({"boards": 2})


@pytest.mark.parametrize(
    ("kind", "typed", "change", "cause"),
    [
        (RunWorkload, {}, {"rate": 5}, "at 1 s: this test has no rate"),
        (RunWorkload, {"solver": "cpsat"}, {"strategy": "fast"}, "strategy='fast'"),
        (RunWorkload, {}, {"boards": 5, "over": 2}, "boards changes in one step"),
        (LoadWorkload, {}, {"users": "many"}, "expected a whole number"),
        (LoadWorkload, {}, {"users": 10_001}, "users is 1 to 10,000"),
        (RunWorkload, {}, {"boards": 5, "time": 0}, "as the option itself"),
        (LoadWorkload, {"rate": 5}, {"rate": 1e-300}, "a rate is above 0"),
    ],
)
def test_a_schedule_s_bad_option_stops_the_start(kind, typed, change, cause):
    with pytest.raises(InputError, match=cause):
        kind.parse({**typed, "schedule": [{"time": 1, **change}]}).settings({})


def test_a_command_without_the_option_says_which_has_it():
    options = PredictOptions.parse({"schedule": [{"time": 1, "workers": 2}]})
    with pytest.raises(InputError, match="only `sweepfarm run` can change workers"):
        predict(replace(options, calibrate=False), {})
