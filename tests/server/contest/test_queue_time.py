"""The sampling of time spent unread, against made-up waits whose sum is known."""

import sys
from unittest.mock import Mock

import pytest

from sweep_server.contest.queue_time import QueueTime

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells")


def estimate(*phases):
    """Each phase is a number of requests, the seconds between them, and how long each lay."""
    measure, now = Mock(side_effect=lambda wait: wait), 0.0
    queue_time = QueueTime(measure)
    for count, step, wait in phases:
        for _ in range(count):
            queue_time.count(now := now + step, wait)
    return queue_time.total_s, measure.call_count


@pytest.mark.parametrize("backlog", [1, 5, 20, 300, 5000])
def test_a_pause_under_load_is_measured_whatever_its_backlog(backlog):
    busy = (10_000, 2e-5, 0)
    total_s, _ = estimate(busy, (1, 1.5, 1.5), (backlog - 1, 2e-5, 1.5), busy)
    assert total_s == pytest.approx(1.5 * backlog, rel=0.13)


def test_a_trickle_is_measured_exactly_and_a_flood_by_few_samples():
    assert estimate((3, 1, 0), (1, 1, 0.5), (3, 1, 0)) == (0.5, 7)
    total_s, samples = estimate((50_000, 2e-5, 0.004))
    assert total_s == pytest.approx(200) and samples < 250


def test_a_system_that_cannot_tell_gives_no_figure():
    queue_time = QueueTime(lambda _: None)
    queue_time.count(0, Mock(is_closing=lambda: True))
    assert queue_time.total_s == 0
    queue_time.count(1, Mock(is_closing=lambda: False))
    assert queue_time.total_s is None
