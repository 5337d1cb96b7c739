"""From reports to a verdict, and the capacity search, without a server."""

from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweep_core.stats.requests import Outcome
from sweep_core.wire import Endpoint
from sweep_farm.client.probe import ServerInfo
from sweep_lab.runtime.interrupts import StopRequests
from sweep_lab.workloads.load import capacity
from sweep_lab.workloads.load.capacity import find_capacity, search
from sweep_lab.workloads.load.options import LoadOptions
from sweep_lab.workloads.load.result import LoadResult
from sweep_lab.workloads.load.summary import summarise
from sweep_lab.workloads.load.timeline import Timeline
from sweep_loadtest.engine.recorder import Recorder
from sweep_loadtest.engine.stats import GeneratorReport, decode_report, encode_report


def timeline_of(busy, outcomes=(Outcome.OK,), send_delay_s=0.0, unsent=0, workers=1):
    """Each second, each outcome a hundred times: 30 ms injected and 0.25 ms more, or at once."""
    timeline = Timeline(workers)
    for second, busy_s in enumerate(busy):
        recorder = Recorder()
        for outcome in outcomes:
            timing = [0.03025, 0.03, 0.0001] if outcome is Outcome.OK else [0.001, 0, 0]
            recorder.timings[Endpoint.BOARD, outcome] = timing * 100
        recorder.send_delays.append(send_delay_s)
        recorder.stats.unsent = unsent
        is_last = second == len(busy) - 1
        report = GeneratorReport(
            0, second, 1, busy_s, busy_s, 0, 100, is_last, recorder.take_stats()
        )
        timeline.add(decode_report(encode_report(report)))
    timeline.close()
    return timeline


def test_refusals_and_failures_are_counted_but_flatter_no_percentile():
    timeline = timeline_of([0.5, 0.5], [Outcome.OK, Outcome.REFUSED, Outcome.FAILED], unsent=10)
    found = vars(summarise(timeline, LoadOptions(rate=310)))
    assert (found["requests_per_second"], found["offered_per_second"]) == (300, 310)
    assert (found["refused"], found["errors"], found["error_rate"]) == (200, 200, 1 / 3)
    assert found["p50_ms"] == pytest.approx(30.25, rel=0.001)
    parts = [found["endpoints"][0][f"{each}_ms"] for each in ("injected", "overhead")]
    assert parts == [30, 0.25] and found["endpoints"][0]["server_overhead_ms"] == 0.1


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
        (lambda: timeline_of([0.1], unsent=1), "could not be sent"),
        (lambda: timeline_of([0.1], []), "no request"),
        (lambda: timeline_of([0.1], [Outcome.REFUSED]), "failed or was refused"),
        (lambda: timeline_of([0.1], workers=2), "before its last report"),
    ],
)
def test_what_makes_a_run_invalid(timeline, reason):
    summary = summarise(timeline(), LoadOptions())
    assert summary.passed == summary.valid == (not reason)
    assert [reason in each for each in summary.invalid_reasons] == ([True] if reason else [])


def test_a_search_that_loses_its_server_keeps_its_steps(monkeypatch):
    def run_test(options, *_):
        lost = options.servers if options.rate > 1000 else []
        return LoadResult.read(summarise(timeline_of([0.1]), options, lost_servers=lost))

    monkeypatch.setattr(capacity, "probe", lambda url, _: ServerInfo(url, None, None, None))
    monkeypatch.setattr(capacity, "run_test", run_test)
    options = LoadOptions(find_capacity=True, servers=("http://game",))
    result = find_capacity(options, StopRequests(), print)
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
