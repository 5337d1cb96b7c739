"""The referee's rules, with the time supplied by each test."""

from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweep_core.game.contest import SPACE_RULES
from sweep_core.wire import Endpoint
from sweep_server.contest.referee import Referee
from tests.server.contest.client import settings_with


class Contest:
    def __init__(self, latency=0, **variables):
        self.referee = Referee(settings_with(latency, **variables))

    def rule(self, endpoint, board_id="", x=0, y=0, at=0.0):
        return self.referee.rule(at, Endpoint(endpoint), board_id, x, y)

    def answer(self, *args, **options):
        content = self.rule(*args, **options)[2]
        return content() if callable(content) else content

    def deal(self, at=0.0):
        return self.answer("board", at=at)["id"]

    def is_mine(self, board_id, x, y):
        while "answer" not in (reply := self.answer("is_space_a_mine", board_id, x, y)):
            pass
        return reply["answer"]

    def mines(self, board_id):
        shape = self.referee.settings.shape
        spaces = product(range(shape.width), range(shape.height))
        return {space for space in spaces if self.is_mine(board_id, *space)}


@given(st.data(), st.integers(1, 6), st.integers(1, 6), st.booleans())
def test_answers_and_score_follow_the_written_rules(data, length, height, plays_perfectly):
    count = data.draw(st.integers(0, length * height))
    contest = Contest(
        BOARD__LENGTH=length, BOARD__HEIGHT=height, BOARD__MINES=count, APP__SEED=count
    )
    board = contest.deal()
    mines, spaces = contest.mines(board), list(product(range(length), range(height)))
    assert len(mines) == count

    def block(x, y):
        return {(a, b) for a, b in spaces if abs(a - x) <= 1 and abs(b - y) <= 1}

    value = {space: len(block(*space) & mines) for space in spaces}
    expected, is_perfect = length + height, True
    for space in spaces:
        assert contest.answer("get_space_value", board, *space) == {"answer": value[space]}
        assert contest.answer("is_space_blank", board, *space) == {"answer": value[space] == 0}
        right = "flag" if space in mines else "hit"
        move = right if plays_perfectly else data.draw(st.sampled_from(["hit", "flag", None]))
        reply = move and contest.answer(move, board, *space)
        if move == "hit":
            kind = "MINE" if space in mines else "VALUE" if value[space] else "BLANK"
            assert (reply["value"], reply["type"]) == (value[space], kind)
        if space in mines:
            stake = sum(value[other] for other in block(*space) - {space})
        else:
            stake = value[space] if move else 0
        expected += stake if move == right else -stake
        is_perfect &= move == right
    expected *= 1.25 if is_perfect else 1

    checked = contest.answer("check", board)
    assert (checked["board"]["points"], checked["board"]["perfect"]) == (expected, is_perfect)
    assert checked["score"] == contest.answer("score")["score"] == int(expected)


def test_the_total_is_kept_exactly_and_truncated_only_in_replies():
    contest = Contest(BOARD__LENGTH=1, BOARD__HEIGHT=1, BOARD__MINES=0)
    reported = []
    for _ in range(4):
        contest.rule("hit", board := contest.deal())
        reported.append(contest.answer("check", board)["score"])
    assert reported == [2, 5, 7, 10]


def test_flags_toggle_and_a_hit_space_takes_no_more_moves():
    contest = Contest()
    board = contest.deal()
    assert [contest.answer("flag", board)["flagged"] for _ in range(3)] == [True, False, True]
    assert contest.answer("hit", board)["flagged"] is False
    for move in ("hit", "flag"):
        assert "already hit" in contest.answer(move, board)["detail"]


@pytest.mark.parametrize("space", [(-1, 0), (0, -1), (9, 0), (0, 4), (10**30, 0)])
def test_a_space_off_the_board_is_refused_at_once(space):
    contest = Contest(latency=50, BOARD__HEIGHT=4)
    refusal = (7.0, 400, {"detail": "the space is off the 9x4 board"})
    assert contest.rule("hit", contest.deal(), *space, at=7.0) == refusal


def test_waits_cover_their_range_and_a_503_waits_too():
    contest = Contest(latency="20,50")
    board = contest.deal()
    rulings = [contest.rule("is_space_a_mine", board) for _ in range(4000)]
    for status in (200, 503):
        waits = [due for due, its_status, _ in rulings if its_status == status]
        assert 1750 < len(waits) < 2250
        assert 0.020 <= min(waits) < 0.021 and 0.049 < max(waits) <= 0.050


def test_a_check_waits_for_moves_but_not_for_questions_and_holds_its_slot():
    contest = Contest(
        LATENCY__FLAG=500, LATENCY__CHECK=125, LATENCY__GET_SPACE_VALUE=9000, APP__MAX_BOARDS=1
    )
    board = contest.deal()
    contest.rule("flag", board)
    contest.rule("get_space_value", board)
    due, _, score = contest.rule("check", board, at=0.25)
    assert due == 0.625
    assert "unknown" in contest.answer("hit", board, at=0.3)["detail"]
    assert "APP__MAX_BOARDS is 1" in contest.answer("board", at=1000)["detail"]
    assert contest.answer("score") == {"score": 0}
    score()
    assert contest.deal()


def test_only_at_the_cap_is_the_idlest_board_dropped():
    contest = Contest(APP__MAX_BOARDS=3)
    busy, idle, later = contest.deal(at=0), contest.deal(at=1), contest.deal(at=70)
    contest.rule("flag", busy, at=60)
    assert contest.rule("board", at=60.9)[1] == 400
    assert contest.deal(at=71)
    statuses = [contest.rule("flag", board, at=72)[1] for board in (busy, idle, later)]
    assert statuses == [200, 400, 200]
    assert contest.rule("board", at=73)[1] == 400
    assert (contest.referee.boards.dropped, contest.referee.totals.score) == (1, 0)


def test_a_board_awaiting_an_answer_is_not_idle():
    contest = Contest(APP__MAX_BOARDS=1, LATENCY__IS_SPACE_BLANK="100s")
    contest.rule("is_space_blank", contest.deal())
    assert [contest.rule("board", at=moment)[1] for moment in (159, 161)] == [400, 200]


def test_a_ticket_is_honoured_at_the_cap_and_goes_with_its_dropped_board():
    contest = Contest(APP__MAX_BOARDS=1)
    assert contest.answer("board", "ticket") == contest.answer("board", "ticket", at=50)
    assert contest.rule("board", at=100)[1] == 400
    assert contest.deal(at=111)
    assert contest.referee.boards.with_tickets_from("tick", 111) == []


def test_neither_copies_of_a_deal_nor_a_search_reveal_a_board_early():
    contest = Contest(LATENCY__BOARD="0,1000", APP__MAX_BOARDS=20)
    find = contest.referee.boards.with_tickets_from
    for ticket in map("{:02}".format, range(20)):
        due, _, dealt = contest.rule("board", ticket)
        assert min(contest.rule("board", ticket)[0] for _ in range(30)) >= due
        assert (find(ticket, due * 0.999), find(ticket, due)) == ([], [dealt["id"]])


def test_a_new_group_for_every_deal_pushes_out_no_group_in_use(monkeypatch):
    monkeypatch.setattr("sweep_server.contest.totals.MAX_GROUPS", 10)
    contest = Contest(BOARD__LENGTH=1, BOARD__HEIGHT=1, BOARD__MINES=0)

    def play(ticket):
        contest.rule("hit", board := contest.answer("board", ticket)["id"])
        contest.answer("check", board)

    for ticket in ("a" * 16 + "-1", "a" * 16 + "-2", *(f"{number:016}" for number in range(50))):
        play(ticket)
    find = contest.referee.ticket_totals.find
    assert (find("a" * 16).score, find("a" * 16).perfect) == (5, 2)
    assert [number for number in range(50) if find(f"{number:016}")] == list(range(40, 50))


def test_a_seed_repeats_layouts_but_not_ids():
    def first_board(**seed):
        contest = Contest(**seed)
        return (board := contest.deal()), contest.mines(board)

    (one_id, one), (other_id, other) = first_board(APP__SEED=7), first_board(APP__SEED=7)
    assert one == other and one_id != other_id
    assert one != first_board(APP__SEED=8)[1]
    assert first_board()[1] != first_board()[1]


def test_an_injected_error_comes_after_the_wait_as_often_as_asked_and_only_where_asked():
    contest = Contest(latency=50, ERRORS__ALL="20%", ERRORS__BOARD=0, ERRORS__SCORE=0)
    board = contest.deal()
    rulings = [contest.rule("flag", board) for _ in range(4000)]
    errors = [ruling for ruling in rulings if ruling[1] == 500]
    assert 660 < len(errors) < 940
    assert all(due == 0.05 and c["detail"].startswith("injected error") for due, _, c in errors)
    flags = [content["flagged"] for _, status, content in rulings if status == 200]
    assert all(flags[::2]) and not any(flags[1::2])
    assert {contest.rule("score")[1] for _ in range(100)} == {200}


def test_an_injected_error_neither_deals_nor_checks_nor_moves_the_seeded_layouts():
    contest, untroubled = Contest(APP__SEED=7), Contest(APP__SEED=7)
    working = contest.referee.settings
    board = contest.deal()
    contest.referee.apply(working.changed({"ERRORS__ALL": "100%"}))
    assert [contest.rule(*each)[1] for each in (["board", "ticket"], ["check", board])] == [500] * 2
    assert (contest.referee.boards.outstanding, contest.referee.totals.checked) == (1, 0)
    contest.referee.apply(working)
    assert contest.mines(board) == untroubled.mines(untroubled.deal())
    assert contest.mines(contest.deal()) == untroubled.mines(untroubled.deal())


def test_a_lowered_cap_closes_no_board_and_is_never_passed_by_a_new_one():
    contest = Contest(APP__MAX_BOARDS=3)
    boards = [contest.deal() for _ in range(3)]
    lowered = {"APP__MAX_BOARDS": 2, "APP__IDLE_TIMEOUT": 10}
    contest.referee.apply(contest.referee.settings.changed(lowered))
    assert [contest.rule("flag", board, at=1)[1] for board in boards] == [200] * 3
    assert "APP__MAX_BOARDS is 2" in contest.answer("board", at=10)["detail"]
    assert contest.deal(at=12)
    assert (contest.referee.boards.outstanding, contest.referee.boards.dropped) == (2, 2)


def test_huge_boards_lower_a_huge_cap():
    contest = Contest(BOARD__LENGTH=200, BOARD__HEIGHT=200, APP__MAX_BOARDS=1_000_000)
    assert contest.referee.boards.cap == 12_500
    assert Contest(APP__MAX_BOARDS=1_000_000).referee.boards.cap == 1_000_000


@pytest.mark.parametrize("endpoint", Endpoint)
def test_every_endpoint_has_a_ruling(endpoint):
    contest = Contest()
    assert contest.rule(endpoint, contest.deal())[1] in (200, 503)


def test_an_unknown_endpoint_is_not_taken_for_another():
    referee = Contest().referee
    referee._draws["chord"] = referee._draws[Endpoint.HIT]
    with pytest.raises(NotImplementedError, match="chord"):
        referee.rule(0, "chord", "", 0, 0)


@pytest.mark.parametrize("endpoint", SPACE_RULES)
def test_every_answer_comes_from_the_core_s_rules(endpoint, monkeypatch):
    monkeypatch.setitem(SPACE_RULES, endpoint, lambda *_: 77)
    contest = Contest()
    key = {"hit": "value", "flag": "flagged"}.get(endpoint, "answer")
    assert contest.answer(endpoint, contest.deal())[key] == 77
