"""The players against the server's own rules, with requests overtaking each other."""

from collections import Counter
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.json import encode

from sweep_core.http import OPEN_ACCESS
from sweep_core.messages import read_scored
from sweep_core.wire import FailureReason
from sweep_loadtest.engine.config import ServerUnderTest
from sweep_loadtest.engine.stats import LoadStats
from sweep_loadtest.workloads.contest import MAX_OPEN_CELLS, ContestSource
from sweep_loadtest.workloads.players import PROFILES
from sweep_server.contest.referee import Referee
from tests.server.contest.client import read_by_the_shortcut, settings_with


class InMemoryContest:
    """`fault` returns None, or a status and whether the request reaches the server first."""

    def __init__(self, profile, **variables):
        self.referee = Referee(settings := settings_with(**variables))
        self.checked, self.seen, self.stats = [], Counter(), LoadStats()
        facts = {"has_ops_api": True, "cells": settings.shape.cells}
        server = ServerUnderTest("http://test", facts=facts)
        self.source = ContestSource(server, OPEN_ACCESS, PROFILES[profile], self.stats.increment)
        self.fault = lambda: None

    def answer(self, request):
        fault = self.fault()
        if fault == (429, "queue full"):
            reply = 429, encode({"detail": FailureReason.QUEUE_FULL})
            self.seen[request[1], self.source.classify(request, *reply)] += 1
            return
        if not fault or fault[1]:
            _, status, content = self.referee.rule(0, *read_by_the_shortcut(request[0]))
            body = encode(content() if callable(content) else content)
            if request[1] == "check" and status == 200:
                self.checked.append(read_scored(body).board)
        reply = (fault[0], b"<html>") if fault else (status, body)
        self.seen[request[1], self.source.classify(request, *reply)] += 1

    def play(self, requests, at_once=1):
        rng, in_flight = Random(0), []
        for _ in range(requests):
            in_flight.append(self.source.next_request())
            if len(in_flight) == at_once:
                self.answer(in_flight.pop(rng.randrange(at_once)))
        for request in in_flight:
            self.answer(request)

    def clean_up(self):
        while self.source.needs_clean_up:
            for request in self.source.clean_up():
                self.answer(request)


@settings(max_examples=60)
@given(
    st.sampled_from(list(PROFILES)),
    st.integers(1, 7),
    st.integers(1, 7),
    st.floats(0, 1),
    st.integers(1, 30),
)
def test_no_move_is_refused_and_no_board_is_left(profile, length, height, density, at_once):
    mines = round(density * length * height)
    contest = InMemoryContest(
        profile, BOARD__LENGTH=length, BOARD__HEIGHT=height, BOARD__MINES=mines
    )
    contest.play(400, at_once)
    if profile == "discovery":
        assert all(board.perfect for board in contest.checked)
    contest.clean_up()
    assert {outcome for _, outcome in contest.seen} <= {"ok", "refused", "unavailable"}
    assert contest.referee.boards.outstanding == 0
    counters = Counter(contest.stats.counters)
    assert counters["score"] == contest.referee.totals.score
    assert counters["boards"] == counters["boards_with_points"] == len(contest.checked)


def test_the_realistic_player_finishes_boards_and_often_perfectly():
    contest = InMemoryContest("realistic", APP__SEED=1)
    contest.play(83 * 100)
    assert len(contest.checked) == 100
    assert 25 < sum(board.perfect for board in contest.checked) < 100


def test_the_discovery_player_asks_every_question_and_carries_on_after_503s():
    contest = InMemoryContest("discovery", APP__SEED=1)
    contest.play(5000)
    asked = [contest.seen[each, "ok"] for each in ("is_space_blank", "get_space_value")]
    assert sum(asked) > 5000 / 3 and min(asked) > 0
    assert contest.seen["is_space_a_mine", "ok"] and contest.seen["is_space_a_mine", "unavailable"]


def test_a_server_that_stalls_is_sent_moves_and_not_a_storm_of_deals():
    contest = InMemoryContest("realistic", BOARD__LENGTH=40, BOARD__HEIGHT=40, APP__MAX_BOARDS=1000)
    contest.play(16, at_once=16)
    unanswered = Counter(contest.source.next_request()[1] for _ in range(1000))
    assert unanswered == {"hit": 997, "board": 3}


def test_a_flood_keeps_one_board_however_many_it_was_dealt():
    contest = InMemoryContest("flood")
    contest.play(500, at_once=20)
    assert contest.referee.boards.outstanding == 1


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("at_once", [1, 12])
def test_lost_replies_spoil_no_board_and_leave_none_open(profile, at_once):
    contest, rng = InMemoryContest(profile, BOARD__LENGTH=4, BOARD__MINES=6), Random(1)
    faults = [(None, True), (None, False), (502, True), (200, True), (429, False), (503, False)]
    contest.fault = lambda: rng.choice(faults) if rng.random() < 0.2 else None
    contest.play(3000, at_once)
    if profile == "discovery":
        assert len(contest.checked) > 10 and all(board.perfect for board in contest.checked)
    contest.fault = lambda: (502, True)
    contest.play(200, at_once)
    contest.fault = lambda: rng.choice(faults) if rng.random() < 0.5 else None
    contest.clean_up()
    assert contest.referee.boards.outstanding == 0
    assert contest.stats.counters["dealt"] == contest.stats.counters["boards"]


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("at_once", [1, 12])
def test_injected_errors_and_a_full_queue_spoil_no_board_and_leave_none_open(profile, at_once):
    contest = InMemoryContest(profile, BOARD__LENGTH=4, BOARD__MINES=6, ERRORS__ALL="20%")
    rng = Random(1)
    contest.fault = lambda: (429, "queue full") if rng.random() < 0.2 else None
    contest.play(2000, at_once)
    if profile == "discovery":
        assert len(contest.checked) > 5 and all(board.perfect for board in contest.checked)
    dealt = contest.stats.counters["dealt"]
    contest.clean_up()
    counters = contest.stats.counters
    # A deal that was not applied holds no board, so the clean-up does not send it again.
    assert dealt == counters["dealt"] == counters["boards_with_points"]
    assert contest.referee.boards.outstanding == 0
    assert counters["score"] == contest.referee.totals.score


def test_a_flood_tries_for_its_board_again_only_if_the_deal_was_not_applied():
    for fault, tries in (((429, "queue full"), 3), ((502, True), 1)):
        contest, faults = InMemoryContest("flood"), iter([fault, fault])
        contest.fault = lambda faults=faults: next(faults, None)
        for request in contest.source.set_up():
            contest.answer(request)
        assert contest.seen.total() == tries


def test_the_load_resumes_after_an_outage_in_which_deals_filled_the_cap():
    contest = InMemoryContest("realistic")
    contest.fault = lambda: (502, True)
    contest.play(100, at_once=5)
    assert contest.referee.boards.outstanding == 5
    contest.fault = lambda: None
    contest.play(500, at_once=5)
    assert contest.checked and not contest.seen["board", "refused"]


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize(("status", "body"), [(400, b'{"detail":"no"}'), (400, b""), (403, b"")])
def test_a_move_that_will_never_be_taken_gets_its_board_checked_in(profile, status, body):
    contest = InMemoryContest(profile)
    contest.play(1)
    assert contest.source.classify(contest.source.next_request(), status, body) == "failed"
    contest.play(1)
    assert (len(contest.checked), contest.source.boards) == (1, 0)


def test_a_proxy_s_400_or_503_is_not_the_game_s():
    contest = InMemoryContest("discovery")
    contest.fault = lambda: (400, False)
    contest.play(1)
    rng = Random(1)
    contest.fault = lambda: (503, False) if rng.random() < 0.5 else None
    contest.play(1000)
    assert contest.seen["board", "failed"] and not contest.seen["board", "refused"]
    assert contest.seen["is_space_a_mine", "failed"]


def test_a_gateway_s_400_in_json_is_no_refused_deal():
    source = InMemoryContest("discovery").source
    assert source.classify(source.next_request(), 400, b'{"detail":"no"}') == "failed"


def test_a_server_that_is_not_ours_gets_no_ticket_and_its_questions_in_the_body():
    contest = InMemoryContest("discovery")
    contest.source = ContestSource(
        ServerUnderTest("http://test"), OPEN_ACCESS, PROFILES["discovery"], print
    )
    contest.answer(deal := contest.source.next_request())
    assert deal[0].startswith(b"POST /board ") and b'{"x":' in contest.source.next_request()[0]


def test_open_cells_are_bounded_however_slow_the_replies():
    size = {"BOARD__LENGTH": 255, "BOARD__HEIGHT": 255, "BOARD__MINES": 10_000}
    contest = InMemoryContest("realistic", APP__MAX_BOARDS=1000, **size)
    for _ in range(40):  # only deals are answered, so every board always waits
        for request in [contest.source.next_request() for _ in range(100)]:
            if request[1] == "board":
                contest.answer(request)
    assert contest.referee.boards.outstanding == MAX_OPEN_CELLS // 255**2


def test_clues_that_contradict_end_the_board_but_are_no_failure():
    contest = InMemoryContest("realistic", BOARD__MINES=1)
    contest.play(1)
    assert (
        contest.source.classify(contest.source.next_request(), 200, b'{"value":9,"type":"VALUE"}')
        == "ok"
    )
    contest.play(1)
    assert len(contest.checked) == 1
