"""Percentiles, names, sliding windows and aborting, on made-up seconds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweep_core.stats.requests import Outcome
from sweep_lab.results.thresholds import measured
from sweep_lab.workloads.load.gates import first_failure, with_default_thresholds
from sweep_lab.workloads.load.options import LoadOptions
from sweep_lab.workloads.load.summary import summarise
from sweep_lab.workloads.load.timeline import Timeline
from sweep_loadtest.engine.config import LoadTest
from sweep_loadtest.engine.recorder import UNTOLD, Recorder
from sweep_loadtest.engine.stats import GeneratorReport, LoadStats

QUICK, SLOW, BROKEN = [0.001] * 100, [0.002] * 100, [None] * 100


def report(second, latencies, span_s=1, is_last=False, worker=0):
    """A latency of None is a failure. The first request is for /b, and the rest are for /a."""
    stats = LoadStats()
    for place, each in enumerate(latencies):
        outcome = Outcome.OK if each else Outcome.FAILED
        stats.requests.record("GET /a" if place else "GET /b", outcome, each or 0)
    return GeneratorReport(worker, second, span_s, 0, 0, 1, 0, is_last, stats)


def judged(threshold, seconds, late=(), has_ended=True):
    typed = {"url": ["/a", "/b"], "duration": len(seconds), "threshold": threshold}
    options = with_default_thresholds(LoadOptions.parse(typed))
    timeline = Timeline(1, options.thresholds)
    for number, latencies in enumerate(seconds):
        timeline.add(report(number, latencies))
    if has_ended:
        timeline.add(report(len(seconds), late, span_s=0, is_last=True))
        timeline.close()
    return options, summarise(timeline, options)


@pytest.mark.parametrize(
    ("threshold", "seconds", "late", "passed", "shown"),
    [
        ("p95<2ms", [QUICK] * 40 + [SLOW], [], True, "1 ms"),
        ("p95<2ms over 5s", [QUICK] * 40 + [SLOW], [], False, "2 ms from 36 to 41 s"),
        ("p95<2ms over 5s", [QUICK] * 40, SLOW, False, "2 ms from 35 to 40 s"),
        ("p75<2ms over 5s", [QUICK] * 40, SLOW, True, "1 ms from 0 to 5 s"),
        ("p99.9<2ms", [QUICK] * 9 + [SLOW[:2]], [], False, "2 ms"),
        ("p99.5<2ms", [QUICK] * 9 + [SLOW[:2]], [], True, "1 ms"),
        ("p50<2ms over 1s", [QUICK, [], QUICK], [], True, "1 ms from 0 to 1 s"),
        ("p50<2ms over 1s", [BROKEN], [], False, "not measured"),
        ("rps>=90 over 2s", [QUICK, QUICK, QUICK, []], QUICK, False, "50 from 2 to 4 s"),
        ("error_rate<20% over 2s", [QUICK, BROKEN, *[QUICK] * 9], [], False, "50% from 0 to 2 s"),
        ("/b.errors<1", [[0.001, None]], [], True, "0"),
        ("get /a.errors<1", [[0.001, None]], [], False, "1"),
        ("/a.errors<1", [[0.001]], [], False, "not measured"),
    ],
)
def test_a_threshold_s_verdict(threshold, seconds, late, passed, shown):
    check = judged(threshold, seconds, late)[1].thresholds[0]
    assert (check["passed"], measured(check)) == (passed, shown)


def test_a_last_sliver_of_a_second_does_not_swell_a_window_s_count():
    options = LoadOptions.parse({"url": "/a", "threshold": "requests<=100 over 1s"})
    timeline = Timeline(1, options.thresholds)
    timeline.add(report(0, QUICK))
    timeline.add(report(1, QUICK[:50], span_s=0.5))
    assert summarise(timeline, options).thresholds[0]["value"] == 100


def test_a_limit_on_one_name_lifts_no_default():
    _, summary = judged("/b.error_rate<50%", [[0.001, None]])
    assert summary.thresholds[0]["passed"] and not summary.passed


@given(
    st.lists(st.lists(st.integers(1, 2000), min_size=1, max_size=9), min_size=4, max_size=9),
    st.integers(1, 4),
    st.sampled_from([10, 50, 99.9]),
)
def test_a_window_s_figure_is_the_worst_of_all_its_places(micros, length, percent):
    seconds = [[(each + 0.5) / 1e6 for each in second] for second in micros]
    windows = [np.concatenate(micros[at : at + length]) for at in range(len(micros) - length + 1)]
    worst = max(np.percentile(each, percent, method="inverted_cdf") for each in windows)
    assert judged(f"p{percent}<1 over {length}", seconds)[1].thresholds[0]["value"] == worst / 1000


@pytest.mark.parametrize(
    ("threshold", "seconds", "aborts"),
    [
        ("p50<2ms", [SLOW] * 4, False),
        ("p50<2ms", [SLOW] * 5, True),
        ("p50<2ms", [SLOW[:5]] * 5, False),
        ("max<2ms", [SLOW[:1]], True),
        ("requests>1000", [QUICK] * 9, False),
        ("rps>200 over 2s", [QUICK] * 2, True),
        ("p50<2ms over 2s", [QUICK] * 9, False),
    ],
)
def test_a_test_is_aborted_only_once_a_failure_is_plain(threshold, seconds, aborts):
    options, so_far = judged(threshold, seconds, has_ended=False)
    found = first_failure(options.thresholds, so_far.thresholds, len(seconds), so_far.requests)
    assert found == (so_far.thresholds[0] if aborts else None)


def test_the_seconds_go_on_without_a_lost_generator_whose_figures_are_kept():
    timeline = Timeline(2)
    timeline.add(report(0, SLOW, worker=1))
    for second in range(9):
        timeline.add(report(second, QUICK, is_last=second == 8))
    assert [row["p99_ms"] for row in timeline.rows] == [2, 1, 1, 1]
    summary = summarise(timeline, LoadOptions.parse({"url": "/a", "duration": 9}))
    assert summary.requests == 1000 and "lost after 1 s" in summary.invalid_reasons[0]


@pytest.mark.parametrize("is_served_too", [True, False])
def test_one_generator_s_failures_are_no_outage_while_another_is_served(is_served_too):
    timeline = Timeline(2)
    for second in range(3):
        failing, other = report(second, BROKEN), report(second, QUICK, worker=1)
        failing.stats.outages = [("u", 0.1, 3)] * (second == 2)
        other.stats.servers_up = ["u"] * (is_served_too or second == 0)
        timeline.add(failing)
        timeline.add(other)
    assert bool(timeline.outages()) != is_served_too


def recorded(requests, warmup_s=0):
    """A 10 s test of a service, given when each request was sent and how long it took."""
    recorder, total, second = Recorder(are_replies_alike=False), LoadStats(), 1
    recorder.open(0, LoadTest([], {}, "", (), 0, 10, None, warmup_s))
    for now, sent in sorted((sent + took_s, sent) for sent, took_s in requests):
        while now > second:
            total.merge(recorder.take_stats() if second > warmup_s else recorder.take_counters())
            second += 1
        recorder.record("a", Outcome.OK, sent, sent, now, UNTOLD, recorder.detectors["u"], True)
    total.merge(recorder.take_stats())
    return total


BEFORE = [(each / 20, 0.01) for each in range(6)]


@pytest.mark.parametrize(
    ("later", "warmup_s", "outage"),
    [
        ([(0.5, 4)], 0, None),
        ([(0.5, 2), (0.5, 4), (0.5, 6), (0.5, 8)], 0, None),
        ([(0.5, 4)] * 3, 0, (0.51, 4.5)),
        ([(0.5, 4)] * 3, 1, (0, 3.5)),
        ([(0.4, 3), (1, 0.1), (2, 0.1), (2.5, 0.1), *[(4.1, 3)] * 3], 0, None),
    ],
)
def test_a_service_s_silence_is_an_outage_if_several_unusual_replies_end_it(
    later, warmup_s, outage
):
    found = [each[1:] for each in recorded([*BEFORE, *later], warmup_s).outages]
    assert found == ([pytest.approx(outage)] if outage else [])


@pytest.mark.parametrize(("early_s", "backlog"), [(0.01, 1), (2, 0)])
def test_a_late_reply_is_no_backlog_if_replies_were_that_slow_from_the_start(early_s, backlog):
    assert recorded([(0, 0.01), (0.5, early_s), (9.9, 2)]).backlog == backlog


def test_a_warm_up_hides_no_queue_and_what_was_served_is_the_service_s_capacity():
    due = np.arange(0, 15, 1 / 13)
    total = recorded([(sent, (n + 1) / 10 - sent) for n, sent in enumerate(due)], warmup_s=5)
    assert total.backlog > 35
    assert total.requests.count() - total.backlog + total.warm_up_backlog == pytest.approx(
        100, abs=2
    )
    assert total.warm_up_answers["a"] == pytest.approx(15, abs=1)


def test_a_slow_start_in_the_warm_up_excuses_no_backlog():
    assert recorded([(0, 3), (0.1, 0.01), (5.1, 0.01), (14.9, 2)], warmup_s=5).backlog == 1
