"""What a trace holds, by way of the simulator, and which boards are kept."""

from collections import Counter
from dataclasses import replace
from itertools import chain, pairwise
from random import Random

import pytest

from sweep_core.game.geometry import Shape
from sweep_core.schedule import scheduled
from sweep_core.schedule_file import parse_schedule
from sweep_core.settings import parse_settings
from sweep_core.stats.requests import Outcome
from sweep_core.wire import Endpoint
from sweep_farm.simulator.forecast import Question, forecast
from sweep_farm.simulator.hardware import FREE, Cluster, Costs
from sweep_farm.simulator.sample import Sampler
from sweep_farm.strategy import (
    Check,
    Ledger,
    Reply,
    Strategy,
    Table,
    Think,
    Wake,
    ask_mine,
    ask_value,
    flag,
    hit,
)
from sweep_farm.tracing.keeper import TraceKeeper
from sweep_farm.tracing.recorder import BoardRecorder
from sweep_farm.tracing.trace import MOST_SPANS, SAMPLED, WORST, BoardTrace, Ending, count_of

WAITS_MS = {"BOARD": 10, "HIT": 20, "FLAG": 30, "CHECK": 40, "IS_SPACE_A_MINE": 50}
STEADY = parse_settings({f"LATENCY__{name}": ms for name, ms in WAITS_MS.items()})


def simulate(strategy, settings=STEADY, costs=FREE):
    """The trace of one board, and the simulator's own record and ledger."""
    sampler = Sampler(strategy, settings, Cluster(1), costs, traces=(keeper := TraceKeeper(1)))
    [record] = sampler.play(1).boards
    [trace] = keeper.kept()
    return trace, record, sampler.simulator.ledger


def times_ms(spans):
    return [(round(1000 * span.start_s), round(1000 * span.end_s)) for span in spans]


class Scripted(Strategy):
    def play(self, replies, elapsed_s):
        if not elapsed_s:
            return [*map(hit, range(40)), ask_value(80), *map(ask_mine, range(20)), Wake(0.06)]
        if elapsed_s > 0.055:
            return [hit(0), flag(79), flag(80), flag(80), Check()]
        replies.clear()
        return []


def test_a_trace_holds_each_request_with_its_times_and_outcome():
    trace, record, _ = simulate(Scripted)
    requests = trace.requests
    assert times_ms(requests["board"] + trace.pauses["Wake"]) == [(0, 10), (10, 70)]
    assert times_ms(requests["hit"]) == [(10, 30)] * 40 + [(70, 70)]
    assert requests["hit"][-1].outcome is Outcome.REFUSED
    assert times_ms(requests["flag"] + requests["check"]) == [(70, 100)] * 3 + [(100, 140)]
    [late] = requests["get_space_value"]
    assert (late.cell, late.outcome, times_ms([late])) == (80, Outcome.ABANDONED, [(10, 100)])
    outcomes = {(span.outcome, span.answer is None) for span in requests["is_space_a_mine"]}
    assert outcomes == {(Outcome.OK, False), (Outcome.UNAVAILABLE, True)}
    assert trace.seconds == pytest.approx(record.seconds, abs=1e-5)
    assert trace.won - trace.lost == trace.points == record.points


def test_the_final_board_shows_only_what_the_replies_did():
    trace, _, _ = simulate(Scripted)
    shown = {
        span.cell: "*" if span.mine else str(span.answer) for span in trace.requests["hit"][:40]
    }
    assert "*" in shown.values()
    assert "".join(trace.rows) == "".join(map(shown.get, range(40))) + "." * 39 + "F."
    assert list(map(len, trace.rows)) == [9] * 9


class Proves(Strategy):
    think = None

    def play(self, replies, elapsed_s):
        ledger = self.table.ledger
        if not self.think:
            for cells in 3, 0, 4:
                ledger.solve("mine", int)
                ledger.note_proved("mine", cells)
            self.think = Think(lambda: ledger.solve("cpsat", sum, range(200_000)))
            return [self.think]
        ledger.note_proved("cpsat", 5)
        ledger.note_proved("by eye", 1)
        return []


def test_proved_cells_go_to_their_own_solve_and_still_reach_the_shared_ledger():
    trace, _, ledger = simulate(Proves, costs=Costs(thinking=10))
    proved = {engine: [span.proved for span in spans] for engine, spans in trace.solves.items()}
    assert proved == {"mine": [3, 0, 4], "cpsat": [5], "by eye": [1]}
    assert (ledger.proved, ledger.solves["mine"]) == ({"mine": 7, "cpsat": 5, "by eye": 1}, 3)
    [think], [solve] = trace.pauses["Think"], trace.solves["cpsat"]
    assert think.start_s <= solve.start_s < solve.end_s <= think.end_s
    assert solve.end_s - solve.start_s == pytest.approx(10 * ledger.solve_seconds["cpsat"], rel=0.3)


class Flags(Strategy):
    def play(self, replies, elapsed_s):
        return [] if replies else map(flag, range(self.table.shape.cells))


def test_every_failed_try_is_in_the_trace():
    trace, record, _ = simulate(Flags, STEADY.changed({"ERRORS__ALL": "60%"}))
    spans = list(chain(*trace.requests.values()))
    assert sum(span.failures for span in spans) == record.failures > 81
    assert all(span.start_s < span.failed_s < span.end_s for span in spans if span.failures)


def test_a_long_board_is_merged_as_it_goes_and_keeps_its_counts_and_its_slowest_reply():
    class Endless(Strategy):
        def play(self, replies, elapsed_s):
            self.table.ledger.solve("mine", int)
            self.table.ledger.note_proved("mine", 2)
            return [ask_value(1)] if replies else [ask_value(0), ask_value(1)]

    now, keeper, turns = 0, TraceKeeper(1), 5 * MOST_SPANS
    recorder = BoardRecorder(keeper, lambda: now)
    runner = recorder.runner(Endless, Table(Shape(2, 1, 1), {}, Random(0), Ledger()))
    runner.step([], 0)
    for now in range(1, turns):
        runner.step([Reply(Endpoint.GET_SPACE_VALUE, int(now != 7000), 1)], now)
    assert len(recorder._log._requests["get_space_value"]) <= 2 * MOST_SPANS
    recorder.end(Ending.CUT_SHORT)
    [trace] = keeper.kept()
    asked, solved = trace.requests["get_space_value"], trace.solves["mine"]
    assert max(len(asked), len(solved)) <= MOST_SPANS
    assert (count_of(asked), count_of(solved)) == (turns + 1, turns)
    assert sum(span.proved for span in solved) == 2 * turns
    assert (asked[0].cell, asked[0].start_s, asked[0].end_s) == (0, 0, 7000)


def test_a_simulated_board_that_is_cut_short_is_kept_with_its_time_in_the_contest():
    settings = replace(STEADY, shape=Shape(3, 3, 1), max_boards=1)
    settings = scheduled(settings, parse_schedule([{"time": 500, "ERRORS__FLAG": "100%"}]))
    question, keeper = Question("blind", duration_s=501), TraceKeeper(2)
    forecast(settings, question, effort_s=0.01, traces=keeper)
    [cut] = [each for each in keeper.kept() if each.ending is Ending.CUT_SHORT]
    assert (cut.points, cut.began_s) == (None, pytest.approx(500, abs=0.2))


def board(points, seconds=1.0, ending=Ending.PLAYED_OUT, perfect=False):
    return BoardTrace(0, seconds, ending, perfect, points)


def test_boards_rank_by_points_a_second_and_losses_by_their_size():
    worst_first = [
        board(-50, 9),
        board(-50, 1),
        board(-10, 0.01),
        board(None, 5),
        board(0, 1),
        board(100, 10),
        board(20, 1),
        board(None, 9, perfect=True),
        board(None, 1, perfect=True),
    ]
    assert all(worse.rank < better.rank for worse, better in pairwise(worst_first))


def test_the_worst_comes_first_then_each_way_of_going_wrong_then_the_sample():
    odd = [board(50, ending=Ending.RAISED), board(40, ending=Ending.RAISED)]
    odd += [board(60, ending=Ending.CUT_SHORT), board(1)]
    for size in 1, 2, 5:
        keeper = TraceKeeper(size, seed=0)
        held = sum(map(keeper.offer, [*odd, *map(board, range(100, 2100))]))
        assert held < 60
        kept = keeper.kept()
        assert [each.points for each in kept[:3]] == [1, 40, 60][:size]
        reasons = [WORST, Ending.RAISED, Ending.CUT_SHORT, SAMPLED, SAMPLED]
        assert [each.kept_as for each in kept] == reasons[:size]


def test_the_sample_is_uniform_though_one_worker_played_most_boards():
    drawn = Counter()
    for seed in range(900):
        workers, driver = [TraceKeeper(3, 2 * seed), TraceKeeper(3, 2 * seed + 1)], TraceKeeper(3)
        for points in range(10):
            (worker := workers[points == 9]).offer(board(points))
            for each in worker.take_new() if points in (3, 8, 9) else ():
                driver.offer(each.trace, each.draw)
        drawn.update(each.points for each in driver.kept())
    assert drawn.pop(0) == 900
    assert drawn == pytest.approx(dict.fromkeys(range(1, 10), 200), abs=45)
