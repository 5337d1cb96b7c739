"""Handlers, the queue and schedules, on a clock that each test moves."""

import json
from functools import partial
from heapq import heapreplace
from math import inf
from random import Random
from typing import NamedTuple

import pytest

from sweep_core.schedule import scheduled
from sweep_core.schedule_file import parse_schedule
from sweep_core.wire import Endpoint
from sweep_server.contest.delay_queue import DelayQueue
from sweep_server.contest.dispatcher import Dispatcher
from tests.server.contest.client import settings_with


class Served(NamedTuple):
    status: int
    started: float
    due: float


class Server:
    """A dispatcher whose timer fires `late_s` after it should."""

    def __init__(self, monkeypatch, *schedule, late_s=0, **variables):
        self.now, self.replies, self.bodies = 0, [], []
        self._late_s, self._timer_at = late_s, inf
        for module in ("delay_queue", "dispatcher"):
            monkeypatch.setattr(f"sweep_server.contest.{module}.monotonic", lambda: self.now)
        queue = partial(DelayQueue, self._make_timer)
        monkeypatch.setattr("sweep_server.contest.dispatcher.DelayQueue", queue)
        changes = parse_schedule(schedule) if schedule else ()
        self.dispatcher = Dispatcher(scheduled(settings_with(**variables), changes))

    def _make_timer(self, callback):
        self._on_timer = callback
        return partial(setattr, self, "_timer_at")

    def run_until(self, moment):
        while self._timer_at + self._late_s <= moment and self._timer_at < inf:
            self.now = max(self.now, self._timer_at + self._late_s)
            self._on_timer()
        self.now = moment

    def send(self, *moments, endpoint="score", board=""):
        for moment in moments:
            self.run_until(moment)
            respond = partial(self._respond, len(self.replies))
            self.replies.append(None)
            self.dispatcher.submit(respond, moment, Endpoint(endpoint), board, 0, 0)

    def _respond(self, number, status, body, started, due):
        assert self.now >= due and self.replies[number] is None
        self.replies[number] = Served(status, started, due)
        self.bodies.append(json.loads(body))

    def change(self, moment, **variables):
        self.run_until(moment)
        self.dispatcher.live_settings.change(moment, variables)

    def finish(self):
        """The replies, in the order of the requests."""
        self.run_until(inf)
        return self.replies


@pytest.fixture
def start(monkeypatch):
    return partial(Server, monkeypatch)


@pytest.mark.parametrize("late_s", [0, 0.7])
@pytest.mark.parametrize("handlers", [1, 3])
def test_each_request_starts_when_the_first_handler_is_free_however_late_the_timer(
    start, handlers, late_s
):
    server, rng = start(late_s=late_s, latency="exp:1s", APP__HANDLERS=handlers), Random(1)
    arrivals = sorted(rng.uniform(0, 500 / handlers) for _ in range(450))
    server.send(*arrivals)
    free_from = [0] * handlers
    for arrived, reply in zip(arrivals, server.finish(), strict=True):
        assert reply.started == max(arrived, heapreplace(free_from, reply.due))


def test_past_the_queue_s_limit_a_request_is_turned_away_at_once(start):
    server = start(latency="1s", APP__HANDLERS=1, APP__QUEUE=1)
    server.send(0, 0.25, 0.5, 1.5)
    assert server.finish() == [(200, 0, 1), (200, 1, 2), (429, 0.5, 0.5), (200, 2, 3)]
    assert server.bodies[0]["detail"].startswith("the queue is full")


def test_a_late_timer_turns_nobody_away(start):
    server = start(late_s=5, latency="1s", APP__HANDLERS=1, APP__QUEUE=0)
    server.send(0, 0.5, 1.5)
    assert [reply.status for reply in server.finish()] == [200, 429, 200]


def test_a_queue_with_no_limit_set_still_has_one(start, monkeypatch):
    monkeypatch.setattr("sweep_core.handlers.LONGEST_QUEUE", 2)
    server = start(latency="1s", APP__HANDLERS=1)
    server.send(0, 0, 0, 0)
    assert [reply.status for reply in server.finish()] == [200, 200, 200, 429]


def test_a_long_queue_of_refusals_and_zero_waits_takes_no_time_and_no_stack(start):
    server = start(LATENCY__BOARD="1s", LATENCY__HIT="1s", APP__HANDLERS=1)
    server.send(0, endpoint="board")
    server.send(*[0] * 2000, endpoint="hit", board="unknown")
    server.send(*[0] * 2000)
    assert set(server.finish()[1:]) == {(400, 1, 1), (200, 1, 1)}


def test_a_check_holds_its_handler_while_moves_land_and_frees_its_slot_first(start):
    server = start(LATENCY__FLAG="4s", LATENCY__CHECK="1s", APP__HANDLERS=2, APP__MAX_BOARDS=1)
    server.send(0, endpoint="board")
    for endpoint in ("flag", "check"):
        server.send(0, endpoint=endpoint, board=server.bodies[0]["id"])
    server.change(1, APP__HANDLERS="1")
    server.send(1, endpoint="board")
    assert server.finish()[1:] == [(200, 0, 4), (200, 0, 5), (200, 5, 5)]


def test_the_pool_is_switched_on_resized_and_switched_off_under_load(start):
    server = start(latency="10s")
    server.send(0, 0)
    server.change(1, APP__HANDLERS="1")
    server.send(*[2] * 5)
    server.change(11, APP__HANDLERS="3")
    server.change(12, APP__HANDLERS="")
    assert [reply.started for reply in server.finish()] == [0, 0, 10, 11, 11, 12, 12]


def test_a_schedule_counts_from_the_first_request_and_rules_those_still_queued(start):
    change = {"time": 1.5, "LATENCY__SCALE": 3, "ERRORS__ALL": "100%"}
    server = start(change, late_s=4, latency="1s", APP__HANDLERS=1)
    server.send(100, 100, 100)
    assert server.finish() == [(200, 100, 101), (200, 101, 102), (500, 102, 105)]


def test_a_ramp_moves_with_no_request_to_drive_it_and_each_step_is_a_revision(start):
    server = start({"time": 0, "over": 1, "LATENCY__SCALE": 3}, latency="1s")
    server.send(0, 0.51, 9)
    assert [due - started for _, started, due in server.finish()] == pytest.approx([1, 2, 3])
    assert server.dispatcher.stats()["revision"] == 21


def test_a_stop_serves_the_whole_queue_at_once_and_allows_for_waits_drawn_before(start):
    server = start({"time": 3, "APP__HANDLERS": 1}, latency="100s", APP__HANDLERS=1)
    server.send(0, 0, 0)
    server.change(2, LATENCY__SCALE="0.01")
    assert server.dispatcher.stop() == 98 + 1
    server.send(4)
    assert [reply.due for reply in server.finish()] == [100, 3, 3, 5]
