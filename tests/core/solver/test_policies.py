"""Every policy keeps its word, and the best one guesses as well as can be checked."""

from random import Random

import numpy as np
import pytest

from sweep_core.errors import InputError
from sweep_core.game.classic import ClassicGame
from sweep_core.game.geometry import EXPERT, INTERMEDIATE, Shape
from sweep_core.game.layout import FirstClick, Layout
from sweep_core.game.position import COVERED, Position
from sweep_core.solver import POLICY_NAMES, analyse, estimates, parse_position, policy_named
from sweep_core.solver.kernels.lookahead import is_dead
from sweep_core.solver.knowledge import Knowledge
from tests.core.solver import brute_force as brute


def play(name, shape, seed):
    """Whether it won. On the way, all that it calls proven must be true."""
    policy, game = policy_named(name), ClassicGame(Layout.random(shape, Random(seed), (0,)))
    game.reveal(0)
    while not game.over:
        reveal, mines, risk = policy.choose(game.position())
        assert reveal
        assert all(game.view[cell] == COVERED for cell in reveal)
        assert all(game.layout.is_mine[cell] for cell in mines)
        assert 0 <= risk < 1
        assert len(reveal) == 1 if risk else not any(game.layout.is_mine[cell] for cell in reveal)
        for cell in reveal:
            game.reveal(cell)
    if game.won:
        assert policy.choose(game.position()) == ((), tuple(game.layout.mines), 0)
    return game.won


@pytest.mark.parametrize("name", POLICY_NAMES)
def test_any_board_is_played_to_its_end(name):
    for seed in range(150):
        rng = Random(seed)
        width, height = rng.randint(1, 9), rng.randint(1, 9)
        mines = int(rng.random() ** 2 * width * height)
        play(name, Shape(width, height, mines), seed)


def test_each_policy_beats_the_one_before():
    wins = [sum(play(name, INTERMEDIATE, seed) for seed in range(400)) for name in POLICY_NAMES]
    assert wins == sorted(set(wins))
    assert wins[-1] > 0.72 * 400


def test_the_best_policy_wins_about_two_expert_games_in_five():
    assert sum(play("best", EXPERT, seed) for seed in range(300)) > 0.33 * 300


def test_an_endgame_guess_is_one_that_perfect_play_would_make():
    guesses = not_the_safest = 0
    for seed in range(500):
        rng = Random(seed)
        position, _ = brute.scattered(Shape(4, 3, rng.randint(3, 6)), rng, revealed=0.5)
        if len(brute.covered_cells(position)) <= 9:
            reveal, _, risk = policy_named("best").choose(position)
            if risk:
                wins = brute.wins_by_first_move(position)
                assert wins[reveal[0]] == max(wins.values())
                guesses += 1
                not_the_safest += (
                    wins[policy_named("safest").choose(position).reveal[0]] < wins[reveal[0]]
                )
    assert guesses > 50
    assert not_the_safest > 5


def test_a_fifty_fifty_that_nothing_can_resolve_is_taken_before_a_safer_guess():
    rows = ["13*" + "#" * 17, "##*" + "#" * 17, "***" + "#" * 17, *["#" * 20] * 10]
    position = parse_position("\n".join(rows), 40)
    reveal, _, risk = policy_named("best").choose(position)
    assert reveal[0] in (20, 21)
    assert risk == pytest.approx(0.5)
    assert policy_named("safest").choose(position).risk < 0.2


def test_a_cell_called_dead_has_one_number_to_show():
    called_dead = 0
    for seed in range(200):
        knowledge = Knowledge(position := brute.small_position(seed))
        layouts, p, shape = brute.layouts_of(position), analyse(position).p, position.shape
        for cell in np.flatnonzero((p > 0) & (p < 1)).tolist():
            if is_dead(cell, knowledge.table, knowledge.known, shape.width, p, np.empty(10, int)):
                around = shape.neighbours[cell]
                assert (
                    len({len(each.intersection(around)) for each in layouts if cell not in each})
                    == 1
                )
                called_dead += 1
    assert called_dead > 30


def test_a_position_past_the_budget_is_played_from_what_can_be_proven(monkeypatch):
    monkeypatch.setattr(estimates, "PROVER_SECONDS", 0.1)
    shape = Shape(40, 40, 700)
    layout = Layout.random(shape, Random(3))
    lattice = [
        layout.values[cell]
        if 1 < layout.values[cell] < 6
        and not layout.is_mine[cell]
        and cell % 2 == cell // 40 % 2 == 1
        else COVERED
        for cell in range(shape.cells)
    ]
    position = Position(shape, bytes(lattice))
    assert not analyse(position).exact
    reveal, mines, risk = policy_named("best").choose(position)
    assert set(mines) <= set(layout.mines)
    assert 0 < risk < 700 / 1600 if risk else set(reveal).isdisjoint(layout.mines)


@pytest.mark.parametrize(
    ("shape", "rule", "place"),
    [(EXPERT, "safe", (0, 0)), (EXPERT, "opening", (3, 3)), (Shape(200, 2, 9), "opening", (3, 0))],
)
def test_the_first_click(shape, rule, place):
    assert shape.xy(policy_named("best").first_click(shape, FirstClick(rule))) == place


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(InputError, match="random, rules, safest, best"):
        policy_named("bets")
