"""From reports to a verdict, and the capacity search, without a server."""

from itertools import count
from math import inf
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.json import encode
from msgspec.structs import replace

from sweep_core.errors import InputError
from sweep_core.schedule import scheduled
from sweep_core.settings import Change
from sweep_core.shards import shard_settings
from sweep_core.stats.histogram import Histogram
from sweep_core.stats.requests import Outcome
from sweep_core.wire import Endpoint
from sweep_farm.client.probe import ServerInfo
from sweep_lab.comparison import compare
from sweep_lab.comparison.sides import read_side
from sweep_lab.results.writer import ResultWriter
from sweep_lab.workloads.load import capacity, runner
from sweep_lab.workloads.load.capacity import find_capacity, search
from sweep_lab.workloads.load.gates import with_default_thresholds
from sweep_lab.workloads.load.handlers import queue_percentile_ms
from sweep_lab.workloads.load.options import LoadOptions
from sweep_lab.workloads.load.result import LoadResult
from sweep_lab.workloads.load.runner import LoadContext
from sweep_lab.workloads.load.summary import summarise
from sweep_lab.workloads.load.timeline import Timeline
from sweep_loadtest.engine.link import decode_message
from sweep_loadtest.engine.recorder import Recorder
from sweep_loadtest.engine.stats import GeneratorReport, UnsentCause
from tests.server.contest.client import settings_with


def timeline_of(
    busy,
    outcomes=(Outcome.OK,),
    send_delay_s=0.0,
    unsent=0,
    workers=1,
    queued_s=0,
    cause="",
    **stats,
):
    """Each second, each outcome a hundred times: 30 ms injected and 0.25 ms more, or at once."""
    timeline = Timeline(workers)
    for second, busy_s in enumerate(busy):
        recorder = Recorder()
        for outcome in outcomes:
            served = [0.03025 + queued_s, 0.03, 0.0001, queued_s]
            timing = served if outcome is Outcome.OK else [0.001, 0, 0, 0]
            recorder.timings[Endpoint.BOARD, outcome] = timing * 100
        if cause:
            recorder.stats.requests.note_failure(cause, 100)
        recorder.send_delays.append(send_delay_s)
        recorder.stats.sent = 100 * len(outcomes)
        if unsent:
            recorder.stats.note_unsent(UnsentCause.FILES, unsent)
        taken = replace(recorder.take_stats(), **stats)
        is_last = second == len(busy) - 1
        report = GeneratorReport(0, second, 1, busy_s, busy_s, 5, 100, is_last, taken)
        timeline.add(decode_message(encode(report, enc_hook=Histogram.encode)))
    timeline.close()
    return timeline


def judged(timeline, **typed):
    options = LoadOptions.parse({"duration": timeline.duration_s} | typed)
    summary = summarise(timeline, with_default_thresholds(options))
    return LoadResult.read(summary, timeline.rows)


def test_refusals_and_failures_are_counted_but_flatter_no_percentile():
    timeline = timeline_of([0.5, 0.5], [Outcome.OK, Outcome.REFUSED, Outcome.FAILED], unsent=10)
    found = vars(summarise(timeline, LoadOptions(rate=310)))
    assert (found["requests_per_second"], found["offered_per_second"]) == (300, 310)
    assert found["served_per_second"] == timeline.rows[0]["served_per_second"] == 100
    assert timeline.rows[0]["requests_per_second"] == 300
    assert (found["refused"], found["errors"], found["error_rate"]) == (200, 200, 1 / 3)
    assert found["p50_ms"] == pytest.approx(30.25, rel=0.001)
    parts = [found["endpoints"][0][f"{each}_ms"] for each in ("injected", "overhead")]
    assert parts == [30, 0.25] and found["endpoints"][0]["server_overhead_ms"] == 0.1


@pytest.mark.parametrize(("queued_s", "in_server_ms"), [(0.01, 0.2), (5, 0.25)])
def test_time_unread_in_its_sockets_is_the_server_s_up_to_the_overhead(queued_s, in_server_ms):
    summary = summarise(timeline_of([0.5]), LoadOptions(), server_queued_s=queued_s)
    assert summary.endpoints[0]["server_overhead_ms"] == in_server_ms


@pytest.mark.parametrize(("queued_s", "limit"), [(0, None), (0.002, None), (0.1, "handlers")])
def test_queueing_for_a_handler_is_neither_the_wait_nor_overhead(queued_s, limit):
    result = judged(timeline_of([0.1], queued_s=queued_s), threshold="board.queue_p99<50ms")
    [row], [second] = result.endpoints, result.timeline
    parts = [row[f"{each}_ms"] for each in ("injected", "queue", "overhead")]
    assert parts == [30, 1000 * queued_s, 0.25] and second["queue_ms"] == result.queue_ms
    assert result.overhead_p99_ms < 0.3
    assert result.queue_p99_ms == pytest.approx(1000 * queued_s, rel=0.001)
    assert (result.summary().get("limited_by"), result.passed) == (limit, not limit)
    assert ("queue" in result.describe().splitlines()[0]) == bool(queued_s)


@given(st.lists(st.integers(0, 2000), min_size=1, max_size=200), st.integers(0, 3000))
def test_a_percentile_of_queueing_counts_those_that_did_not_queue(micros, at_once):
    queued, everyone = Histogram(), Histogram()
    queued.record_many([each / 1e6 for each in micros])
    everyone.record_many([each / 1e6 for each in (*micros, *[0] * at_once)])
    assert queue_percentile_ms(queued, everyone.count, 99) == everyone.percentile_ms(99)


def test_a_sliver_of_a_second_has_no_rate():
    timeline = timeline_of([0.5])
    timeline.add(GeneratorReport(0, 1, 0.008, 0, 0, 0, 100, True, timeline_of([0.5]).total))
    assert [row["requests_per_second"] for row in timeline.rows] == [100, None]


@pytest.mark.parametrize(
    ("timeline", "reason"),
    [
        (lambda: timeline_of([0.2, 1, 0.2, 0.8]), None),
        (lambda: timeline_of([0.95]), "saturated"),
        (lambda: timeline_of([0.1] * 9 + [1] * 3 + [0.1] * 9), "saturated"),
        (lambda: timeline_of([0.1], send_delay_s=0.2), "200 ms late"),
        (lambda: timeline_of([0.1], unsent=1), "limit on open files"),
        (lambda: timeline_of([0.1], []), "no request"),
        (lambda: timeline_of([0.1], [Outcome.REFUSED]), "failed or was refused"),
        (lambda: timeline_of([0.1], workers=2), "before its last report"),
    ],
)
def test_what_makes_a_run_invalid(timeline, reason):
    summary = summarise(found := timeline(), LoadOptions(duration_s=found.duration_s))
    assert summary.passed == summary.valid == (not reason)
    assert [reason in each for each in summary.invalid_reasons] == ([True] if reason else [])


def test_a_test_cut_short_is_invalid_unless_the_user_stopped_it():
    result = judged(timeline_of([0.1] * 5), duration=30)
    assert result.exit_code == 5 and "after 5.0 s of 30" in result.invalid_reasons[0]
    assert summarise(timeline_of([0.1] * 5), LoadOptions(), interrupted=True).valid


UNTOLD = LoadContext(probe=lambda url, _: ServerInfo(url, None, None, None))
OK, REFUSED, FAILED = Outcome.OK, Outcome.REFUSED, Outcome.FAILED
OUTAGE = {"outages": [("http://game", 1, 2.5), ("http://game", 2, 3)]}


@pytest.mark.parametrize(
    ("stats", "typed", "failed"),
    [
        ({}, {"rate": 100, "threshold": "rps>=100"}, []),
        ({"backlog": 75}, {"rate": 100, "threshold": "rps>=100"}, ["rps>=100", "backlog_rate<5%"]),
        ({"outcomes": [OK, REFUSED]}, {"rate": 200}, ["refused_rate<5%"]),
        ({"outcomes": [OK, REFUSED]}, {"rate": 200, "threshold": "refused_rate<60%"}, []),
        ({"lost_s": {REFUSED: 2}}, {}, ["time_refused<5%"]),
        ({"lost_s": {FAILED: 2}}, {"threshold": "error_rate<0.1%"}, ["time_failing<5%"]),
        ({"lost_s": {FAILED: 2}}, {"threshold": "error_rate<50%"}, []),
        (OUTAGE, {"threshold": "error_rate<50%"}, ["outage<0.5s"]),
        (OUTAGE, {"threshold": "outage<3s"}, []),
    ],
)
def test_what_fails_by_default(stats, typed, failed):
    result = judged(timeline_of([0.1] * 4, **stats), **typed)
    assert [each["expression"] for each in result.thresholds if not each["passed"]] == failed
    assert result.exit_code == (4 if failed else 0)
    assert ("http://game from 1.0 to 3.0 s" in result.describe()) == (stats is OUTAGE)


@pytest.mark.parametrize(
    ("arrivals", "backlog", "passes"),
    [("even", 8, False), ("poisson", 8, True), ("poisson", 11, False)],
)
def test_poisson_arrivals_may_leave_the_queue_that_chance_explains(arrivals, backlog, passes):
    result = judged(timeline_of([0.1] * 4, backlog=backlog), rate=100, arrivals=arrivals)
    assert result.passed == passes


def test_a_generator_that_stood_still_blames_no_server():
    timeline = timeline_of([0.1] * 4, **OUTAGE)
    timeline.add(GeneratorReport(0, 2, 1, 0, 0, 5, 0, False, timeline_of([0.1]).total, lag_s=1.5))
    result = judged(timeline)
    assert (result.exit_code, result.outages) == (5, [])


def test_a_comparison_tells_of_an_outage_on_either_side():
    for name, stats in (("up", {}), ("down", OUTAGE)):
        Path(name).mkdir()
        ResultWriter(Path(name)).close(judged(timeline_of([0.1] * 5, **stats)))
    assert compare(Path("up"), Path("down"), 0.05).exit_code == 5
    assert "easy to match: outage<0.5s" in compare(Path("down"), Path("down"), 0.05).notes[0]


def test_a_stored_result_compares_with_a_new_one_by_what_was_served():
    stored = Path(__file__).parents[2] / "stored/v1/load"
    Path("new").mkdir()
    timeline = timeline_of([0.1] * 5, [OK] + [FAILED] * 3, backlog=80)
    ResultWriter(Path("new")).close(judged(timeline, rate=400))
    change = compare(stored, Path("new"), 0.05, gates=["requests_per_second"]).changes[0]
    assert (change.metric, change.baseline, change.candidate) == ("served_per_second", 50, 20)
    assert change.gated and change.interval


@pytest.mark.parametrize(
    ("overloaded", "server_cpu", "limit", "named"),
    [
        ({"outcomes": [OK, FAILED]}, 1, "thresholds", "error_rate<1% (50%)"),
        ({"outcomes": [FAILED]}, 0.1, "thresholds", "error_rate<1% (100%)"),
        ({"outcomes": [OK, REFUSED]}, 0.1, "board cap", "refused_rate<5% (50%)"),
        ({"backlog": 50}, 0.95, "server", "backlog_rate<5% (50%)"),
        ({"backlog": 50, "send_delay_s": 0.001}, 0.1, "thresholds", "backlog_rate<5% (50%)"),
        ({"backlog": 50, "queued_s": 0.5}, 0.1, "handlers", "backlog_rate<5% (50%)"),
        ({"outcomes": [OK, FAILED], "cause": "/hit: the queue is full"}, 0.1, "handlers", "(50%)"),
        ({"outcomes": [OK, FAILED], "cause": "/hit: injected error"}, 0.1, "thresholds", "(50%)"),
        ({"unsent": 5}, 0.1, "generator", "open files"),
    ],
)
def test_a_search_names_only_a_limit_that_explains_its_failure(
    monkeypatch, overloaded, server_cpu, limit, named
):
    def run_test(options, *_):
        timeline = timeline_of([0.1], **(overloaded if options.rate > 500 else {}))
        options = with_default_thresholds(options)
        return LoadResult.read(summarise(timeline, options, server_cpu=server_cpu))

    monkeypatch.setattr(capacity, "run_test", run_test)
    result = find_capacity(LoadOptions(find_capacity=True, duration_s=1), LoadContext(), print)
    assert (result.capacity_per_second, result.limited_by) == (500, limit)
    assert named in result.notes[-1] and named in result.describe().splitlines()[2]


def search_of(monkeypatch, shards, changed_above=inf):
    """A search in which no step's few seconds show any queue."""

    def run_test(options, _context, _watch, seed):
        timeline = timeline_of([0.1])
        timeline.changes = [Change(0.5, {"LATENCY__SCALE": "2"})] * (options.rate > changed_above)
        return LoadResult.read(summarise(timeline, options, shards=shards, seed=seed))

    context = LoadContext(probe=lambda url, _: ServerInfo(url, shards[int(url)], "", 0))
    monkeypatch.setattr(capacity, "run_test", run_test)
    urls = tuple(map(str, range(len(shards))))
    options = LoadOptions(find_capacity=True, servers=urls, duration_s=1)
    return find_capacity(options, context, print)


@pytest.mark.parametrize(
    ("handlers", "shards", "wait", "most"),
    [(4, 1, "exp:50", 80), (1, 1, "500", 2), (64, 1, "20,50", 1829), (5, 2, "100", 40)],
)
def test_a_search_finds_a_pool_s_capacity_and_never_floods_it(
    monkeypatch, handlers, shards, wait, most
):
    pools = shard_settings(settings_with(wait, APP__HANDLERS=handlers), shards)
    result = search_of(monkeypatch, pools)
    assert most / 1.05 <= result.capacity_per_second < most and result.limited_by == "handlers"
    assert max(step["rate"] for step in result.steps) <= 4 * most


def test_a_search_needs_settings_that_stand_still(monkeypatch):
    result = search_of(monkeypatch, [settings_with()], changed_above=1000)
    assert (result.exit_code, len(result.steps)) == (5, 2) and "changed" in result.problems[0]
    with pytest.raises(InputError, match="the server has a schedule"):
        search_of(monkeypatch, [scheduled(settings_with(), (Change(9, {"APP__QUEUE": "1"}),))])


def test_results_are_repeats_only_with_the_same_settings_and_changes():
    def saved(name, time_s=None, **variables):
        timeline = timeline_of([0.1] * 5)
        timeline.changes = [Change(time_s, {"LATENCY__SCALE": "2"})] if time_s else []
        summary = summarise(
            timeline, LoadOptions(duration_s=5), shards=[settings_with(**variables)]
        )
        Path(name).mkdir(parents=True)
        ResultWriter(Path(name)).close(LoadResult.read(summary, timeline.rows))

    for name, other in {"later": {"time_s": 4}, "none": {}, "same": {"time_s": 2.52}}.items():
        saved(f"{name}/a", 2.48)
        saved(f"{name}/b", **other)
    saved("errors/a", ERRORS__ALL="1%")
    saved("errors/b")
    assert len(read_side(Path("same")).groups[0].sound) == 2
    for name, difference in {
        "later": "changes",
        "none": "changes",
        "errors": "ERRORS__ALL",
    }.items():
        with pytest.raises(InputError, match=f"not repeats, as they differ in {difference}"):
            read_side(Path(name))
    assert "ERRORS__ALL from 0% to 1%" in compare(Path("errors/b"), Path("errors/a"), 0.05).notes[0]


def test_users_too_few_to_reach_every_shard_are_bad_input():
    options = LoadOptions(users=1, servers=("http://a", "http://b"))
    with pytest.raises(InputError, match="shards need 2 users"):
        runner.run_test(options, UNTOLD, print)


def test_a_search_that_loses_its_server_keeps_its_steps(monkeypatch):
    def run_test(options, *_):
        lost = options.servers if options.rate > 1000 else []
        return LoadResult.read(summarise(timeline_of([0.1]), options, lost_servers=lost))

    monkeypatch.setattr(capacity, "run_test", run_test)
    options = LoadOptions(find_capacity=True, servers=("http://game",), duration_s=1)
    result = find_capacity(options, UNTOLD, print)
    assert [step["rate"] for step in result.steps] == [500, 2000]
    assert (result.capacity_per_second, result.passed, result.exit_code) == (500, False, 3)
    assert result.lost_servers == ["http://game"]


@given(st.floats(1, 2e6), st.floats(0.5, 1e6), st.integers(0, 12))
def test_the_search_comes_within_five_percent_despite_a_hiccup(capacity, first_rate, hiccup_at):
    held, tries = [], count()

    def holds(rate):
        if verdict := next(tries) != hiccup_at and rate <= capacity:
            held.append(rate)
        return verdict

    search(holds, first_rate)
    assert next(tries) < 35
    if capacity >= 5:
        assert min(capacity, 1e6) / 1.05 <= max(held) <= capacity
