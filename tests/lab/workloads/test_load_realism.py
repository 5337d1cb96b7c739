"""`load` against a real server's errors, handlers and changes of settings.

The tests spend their time waiting, so they all run at once.
"""

import json
from concurrent.futures import ThreadPoolExecutor
from time import monotonic
from urllib.request import Request, urlopen

import pytest

from sweep_core.errors import InputError
from sweep_core.http import OPEN_ACCESS
from sweep_core.schedule import scheduled
from sweep_core.settings import Change
from sweep_lab.runtime.probes import probe
from sweep_lab.runtime.servers import local_server, with_admin_token
from sweep_lab.workloads.load.capacity import find_capacity
from sweep_lab.workloads.load.changes import ChangeWatcher
from sweep_lab.workloads.load.options import LoadOptions
from sweep_lab.workloads.load.runner import LoadContext, run_test
from sweep_loadtest.engine.shapes import SHAPES, arrivals, poisson_marks
from tests.lab.workloads.test_load_command import stats
from tests.server.contest.client import TOKEN, Client, settings_with


def load(settings, shards=1, each_second=lambda *_: None, **typed):
    """The result, and the boards left open."""
    with local_server(with_admin_token(settings), shards) as server:
        options = LoadOptions.parse({"server": server.urls, **typed})
        result = run_test(options, LoadContext(), lambda _, s, __: each_second(server, s), seed=5)
        return result, sum(stats(url)["outstanding"] for url in server.urls)


def brownout():
    """Ten handlers serve 100 a second, but 20 for 2 s. Under 40 a second, 40 pile up."""
    changes = (
        Change(4.5, {"LATENCY__SCALE": "5"}, label="slow"),
        Change(6.5, {"LATENCY__SCALE": "1"}),
    )
    settings = scheduled(settings_with(100, LATENCY__BOARD=0, APP__HANDLERS=10), changes)
    return load(settings, rate=40, duration=11, profile="flood")


def overload():
    def patch(server, done_s):
        for url in server.urls if done_s == 1 else ():
            headers = {"Authorization": f"Bearer {server.admin_token}"}
            headers["Content-Type"] = "application/json"
            body = json.dumps({"APP__QUEUE": 3}).encode()
            urlopen(Request(f"{url}/settings", body, headers, method="PATCH")).close()

    pool = {"APP__HANDLERS": 2, "APP__QUEUE": 2, "APP__MAX_BOARDS": 100, "ERRORS__ALL": "30%"}
    settings = settings_with(600, LATENCY__BOARD=1, LATENCY__CHECK=1, **pool)
    return load(settings, 2, patch, rate=100, duration=3, arrivals="poisson")


@pytest.fixture(scope="module")
def results():
    with ThreadPoolExecutor() as threads:
        yield {each: threads.submit(each) for each in (brownout, overload)}


def test_a_patch_before_the_first_game_request_is_a_change_only_if_the_probe_missed_it():
    with local_server(settings_with(APP__ADMIN_TOKEN=TOKEN)) as server:
        with Client(url := server.urls[0]) as client:
            for latency in 50, 20:
                client.patch({"LATENCY__FLAG": latency})
            watcher = ChangeWatcher(
                [first := probe(url, OPEN_ACCESS)], lambda _: probe(url, OPEN_ACCESS)
            )
            watcher.read(first)
            assert watcher.since(monotonic()) == []
            client.patch({"APP__HANDLERS": 4})
        watcher.read(first)
        assert watcher.since(monotonic()) == [Change(0, {"APP__HANDLERS": "4"})]


def test_a_search_whose_steps_would_hold_by_luck_is_refused():
    with local_server(settings_with(ERRORS__ALL="2%")) as server:
        options = LoadOptions.parse({"server": server.urls, "find-capacity": True})
        with pytest.raises(InputError, match=r"2% of errors.*'error_rate<4%'"):
            find_capacity(options, LoadContext(), print)


def test_a_brownout_s_backlog_drains_at_the_capacity_less_the_rate(results):
    result, _ = results[brownout].result()
    assert [each.time_s for each in result.changes] == pytest.approx([4.5, 6.5], abs=0.3)
    start, slow, after = result.phases
    assert sum(each["requests"] for each in result.phases) == result.requests
    assert (slow["label"], slow["recovery"], result.limited_by) == (
        "slow",
        "not recovered",
        "handlers",
    )
    assert start["p50_ms"] < 200 < 500 < slow["p99_ms"] and after["p99_ms"] > 1000
    assert "slow   " in result.describe() and "LATENCY__SCALE" not in result.settings
    if result.overhead_p99_ms < 20:  # or a busy machine has degraded it too
        # 40 take 0.67 s at 100 - 40 a second, once the handlers' last slow waits are over.
        assert result.recovery == "recovered" and 0.67 < result.recovery_s < 2


def test_errors_and_a_full_queue_are_named_and_are_no_outage_and_leak_no_board(results):
    result, left_open = results[overload].result()
    causes = {cause.partition(": ")[2] for cause in result.failures}
    assert causes == {"injected error", "the queue is full"} and left_open == 0
    assert result.requests + result.unsent == len(
        list(arrivals(SHAPES["steady"], 100, 3, poisson_marks(5)))
    )
    assert not result.outages and result.failed_thresholds[0] == "error_rate<1%"
    assert result.valid or result.generator_fell_short
    assert result.limited_by == "handlers" and result.queue_ms > 0


def test_a_patch_from_outside_is_one_change_for_all_shards(results):
    result, _ = results[overload].result()
    [change] = result.changes
    assert (change.variables, result.settings["APP__QUEUE"]) == ({"APP__QUEUE": "6"}, "2")
    assert change.time_s >= 1 and [each["label"] for each in result.phases] == [
        "start",
        "APP__QUEUE=6",
    ]
