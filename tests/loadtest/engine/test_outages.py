"""What counts as an outage, and as served, from the times of requests alone."""

from math import inf, isnan, nan

import pytest

from sweep_core.stats.requests import Outcome
from sweep_loadtest.engine.outages import OutageDetector
from sweep_loadtest.engine.recorder import UNTOLD, Recorder


def outage_in(end_of, wait_s=0.03, every_s=0.01):
    """The span found in 10 s of requests. `end_of(sent)` is negative for the end of a failure."""
    detector = OutageDetector()
    requests = [(end_of(n * every_s), n * every_s) for n in range(round(10 / every_s))]
    for end, sent in sorted(requests, key=lambda each: (abs(each[0]), -each[1])):
        if end < 0:
            detector.failed(sent, -end)
        else:
            detector.answered(sent, sent + wait_s, end)
    detector.end_failures(inf)
    times = [time for span in detector.found if span[0] < 9.9 for time in span]
    return pytest.approx((min(times), max(times)), abs=0.15) if times else None


def failing(is_down, wait_s=0.03):
    return lambda sent: -sent - 0.001 if is_down(sent) else sent + wait_s


def frozen(start, end):
    return lambda sent: end if start < sent + 0.03 < end else sent + 0.03


def test_failures_in_a_row_and_silence_are_outages():
    assert outage_in(failing(lambda t: 2 < t < 6)) == (2, 6)
    assert outage_in(failing(lambda t: t > 9)) == (9, 10)
    assert outage_in(frozen(3, 4.5)) == (3, 4.5)
    assert outage_in(frozen(0, 2)) == (0, 2)


@pytest.mark.parametrize(("start", "end"), [(0, 2), (3, 3.8), (3, 8)])
def test_requests_that_hang_and_fail_once_the_server_is_back_are_an_outage(start, end):
    def end_of(sent):
        return -sent - 12 if start <= sent < end else sent + (7 if round(sent * 100) % 2 else 0.03)

    assert outage_in(end_of, wait_s=7) == (start, end)


def test_stray_requests_that_hang_are_no_outage():
    assert not outage_in(lambda sent: -sent - 12 if sent in (2, 5) else sent, every_s=0.05)
    assert not outage_in(lambda sent: -sent - 12 if round(sent * 100) % 2 else sent + 0.03)


def test_slow_replies_from_before_an_outage_do_not_hide_it():
    assert outage_in(failing(lambda t: 2 < t < 3, wait_s=1), wait_s=1) == (2, 3)


def test_stray_failures_long_waits_and_sparse_requests_are_not():
    assert not outage_in(failing(lambda t: 2 < t < 2.3))
    assert not outage_in(frozen(3, 3.5))
    assert not outage_in(failing(lambda t: round(t * 100) % 20 == 0, wait_s=3), wait_s=3)
    assert not outage_in(failing(lambda t: t == 5), every_s=2.5)
    assert not outage_in(lambda sent: sent + 7, wait_s=7, every_s=2.5)
    assert not outage_in(lambda sent: sent + 7, wait_s=nan, every_s=2.5)


@pytest.mark.parametrize(
    ("latency_s", "injected_s", "after_s", "backlog"),
    [(7.001, 7, 6.9, 0), (0.3, nan, 0.3, 0), (0.031, 0.03, 2, 1), (0.3, nan, 2, 1)],
)
def test_a_reply_after_the_end_is_served_unless_it_queued(latency_s, injected_s, after_s, backlog):
    recorder = Recorder()
    recorder.opens, recorder.closes = 0, 10
    waits, detector = UNTOLD if isnan(injected_s) else (injected_s, 0, 0), OutageDetector()
    for took_s, now in ((latency_s, 9), (after_s + 0.001, 10 + after_s)):
        recorder.record("tea", Outcome.OK, now - took_s, now - took_s, now, waits, detector, True)
    assert recorder.take_stats().backlog == backlog
