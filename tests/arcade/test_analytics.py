import csv
import io
from math import log

import numpy as np
import pytest

from sweep_arcade import board as boards
from sweep_arcade.analytics import risk
from sweep_arcade.analytics.play import layout_stats
from sweep_arcade.analytics.report import export, lead_summary, report
from sweep_arcade.analytics.risk import Calibration
from sweep_arcade.board import Board, deal
from sweep_arcade.opponent import plan
from sweep_arcade.record import Action, Level
from sweep_core.game.geometry import EXPERT, INTERMEDIATE, Shape
from sweep_core.game.layout import Layout
from sweep_core.game.position import Position
from tests.arcade.games import CENTRE, new_game, replay_of, started_race


def played(monkeypatch, mines, moves, name="Ada"):
    """A 9x1 game on a chosen layout. Each move is its second, its action and its cell."""
    monkeypatch.setattr(boards, "deal", lambda shape, seed, first: Layout(shape, mines))
    game = new_game(f"9x1/{len(mines)}", name=name)
    for now, action, cell in moves:
        game.play(Action(action), cell, now)
    return replay_of(game)


# 0 1 * 1 1 * 2 * 1: the opening proves cell 2 a mine, and leaves two mines among six cells.
MINES = [2, 5, 7]
MOVES = [
    (0, "reveal", 0),
    (1, "flag", 2),
    (4, "reveal", 3),
    (5, "flag", 8),
    (6, "flag", 8),
    (17, "reveal", 6),
    (18, "chord", 3),
    (20, "reveal", 5),
]


def test_a_game_worked_out_by_hand(monkeypatch):
    found = report(played(monkeypatch, MINES, MOVES))
    ratings = [step.rating for step in found["steps"] if step.action == "reveal"]
    assert [(r.verdict, r.risk_source, r.safe_options) for r in ratings] == [
        ("uncertain", "exact", 0),
        ("uncertain", "exact", 1),
        ("known_mine", "proof", 1),
    ]
    assert [r.risk for r in ratings] == pytest.approx([1 / 3, 1 / 2, 1])
    assert [r.regret for r in ratings] == pytest.approx([0, 1 / 2, 1])

    player = found["player"]
    assert (player["completion"], player["clear_ms"], player["active_ms"]) == (5 / 6, None, 20_000)
    assert player["actions"] == {
        "total": 7,
        "reveals": 3,
        "flags_placed": 2,
        "flags_removed": 1,
        "safe_chords": 1,
        "unsafe_chords": 0,
        "zero_expansions": 0,
        "per_second": 0.35,
        "safe_cells_per_action": 3 / 7,
        "undos": 0,
    }
    idle, flags, risks = player["idle"], player["flags"], player["risk"]
    assert (idle["gaps_ms"]["max"], idle["over_2s"], idle["over_10s"]) == (11_000, 2, 1)
    assert (flags["precision"], flags["recall"], flags["f1"]) == (1, 1 / 3, 1 / 2)
    assert (flags["placement_precision"], flags["churn"]) == (1 / 2, 1)
    assert (risks["uncertain_rate"], risks["survival"], risks["proof_coverage"]) == (
        2 / 3,
        1,
        1 / 3,
    )
    assert (risks["avoidable_reveals"], risks["avoidable_explosions"]) == (1, 1)
    assert player["calibration"]["chosen"]["brier"] == pytest.approx((1 / 9 + 1 / 4) / 2)
    assert player["layout"]["three_bv"] == 5
    assert player["heat"]["commands"] == [0, 0, 1, 2, 0, 1, 1, 0, 2]
    assert player["heat"]["first_reveal_ms"][:5] == [0, 0, None, 4000, 18_000]


def test_past_its_budget_the_report_says_what_it_did_not_rate(monkeypatch):
    monkeypatch.setattr(risk, "THOROUGH_BUDGET", 0)
    monkeypatch.setattr(risk, "TOTAL_BUDGET", 18)
    moves = [move for move in MOVES if move[1] != "chord"]
    moves.insert(-1, (18, "reveal", 4))
    steps = report(played(monkeypatch, MINES, moves))["steps"]
    verdicts = [step.rating.verdict for step in steps if step.action == "reveal"]
    assert verdicts == ["uncertain", "uncertain", "proven_safe", "unrated"]


def test_names_stay_text_in_csv(monkeypatch):
    content = export(played(monkeypatch, MINES, MOVES, name='=1+1,"é"'), "actions.csv")
    rows = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))
    assert [row["name"] for row in rows] == ['\'=1+1,"é"'] * len(MOVES)


def test_a_game_that_never_began_has_a_report_with_no_ratios():
    game = new_game(opponent=Level.BEST)
    game.catch_up(120)
    found = report(replay_of(game))
    assert found["player"]["layout"] is found["player"]["actions"]["per_second"] is None
    assert set(found["lead"].values()) == {0}


def test_the_steps_rebuild_both_boards():
    game = started_race()
    game.catch_up(500)
    found = report(replay_of(game))
    for side, board in game.match.boards.items():
        shown = ["#"] * 81
        for step in (step for step in found["steps"] if step.side is side):
            for cell, symbol in zip(step.cells, step.symbols, strict=True):
                shown[cell] = symbol
        assert "".join(shown) == "".join(board.position().rows())
    lead = found["lead"]
    assert lead["ahead_ms"] + lead["behind_ms"] + lead["tied_ms"] == found["result"].duration_ms
    assert found["opponent"]["clear_ms"] == 1000 * len(game.plan)


@pytest.mark.parametrize("seed", range(5))
def test_3bv_is_the_fewest_reveals_that_clear_the_board(seed):
    board = Board(EXPERT, str(seed))
    sizes = [len(board.play(Action.REVEAL, CENTRE))]
    layout = board.layout
    safe = [cell for cell in range(EXPERT.cells) if not layout.is_mine[cell]]
    sizes += [
        len(board.play(Action.REVEAL, cell)) for cell in sorted(safe, key=layout.values.__getitem__)
    ]
    found = layout_stats(layout)
    assert found["three_bv"] == sum(size > 0 for size in sizes)
    assert sizes[0] in found["opening_sizes"]
    assert sum(found["numbers"]) == len(safe)


def test_edge_and_corner_mines():
    found = layout_stats(Layout(Shape(4, 4, 4), [0, 1, 5, 15]))
    assert (found["edge_mines"], found["corner_mines"]) == (3, 2)


def test_frontier_cells_are_joined_only_by_a_number():
    rows = "1##1#1#", "#######"
    cells = bytes("012345678#".index(symbol) for symbol in "".join(rows))
    assert risk.frontier_sizes(Position(Shape(7, 2, 3), cells)) == (11, 8)


def test_lead_figures():
    leads = {0: 0, 1000: 5, 3000: 0, 4000: 2, 5000: -3}
    points = [{"at_ms": at_ms, "lead": lead} for at_ms, lead in leads.items()]
    assert lead_summary(points, 9000) == {
        "ahead_ms": 3000,
        "behind_ms": 4000,
        "tied_ms": 2000,
        "changes": 1,
        "peak_player": 5,
        "peak_opponent": 3,
        "area_cell_ms": 0,
    }


def test_calibration_figures():
    calibration = Calibration()
    calibration.add(np.array([0.9, 1.0, 0.3, 0.3]), np.array([True, False, True, False]))
    found = calibration.summary()
    assert found["brier"] == pytest.approx((0.01 + 1 + 0.49 + 0.09) / 4)
    assert found["log_loss"] == pytest.approx(-log(0.9 * 1e-12 * 0.3 * 0.7) / 4)
    assert found["expected_error"] == pytest.approx((2 * 0.45 + 2 * 0.2) / 4)
    assert [each["count"] for each in found["bins"]] == [0, 0, 0, 2, 0, 0, 0, 0, 0, 2]


def test_opponents_waste_no_move_flag_only_mines_and_improve_with_level():
    wins = dict.fromkeys(Level, 0)
    for level in Level:
        for seed in map(str, range(25)):
            board, mines = Board(INTERMEDIATE, seed), deal(INTERMEDIATE, seed, 136).mines
            board.play(Action.REVEAL, 136)
            for action, cell in plan(INTERMEDIATE, level, seed, 136):
                assert board.play(action, cell)
                assert action is not Action.FLAG or cell in mines
            assert board.game.over
            wins[level] += board.game.won
    assert wins[Level.RANDOM] < wins[Level.RULES] < min(wins[Level.SAFEST], wins[Level.BEST])
