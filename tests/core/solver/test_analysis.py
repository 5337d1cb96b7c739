"""Positions that are huge, past the budget, or impossible."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest

from sweep_core.game.geometry import Shape
from sweep_core.game.position import COVERED, Position
from sweep_core.solver import ImpossiblePositionError, analyse, estimates, parse_position
from sweep_core.solver.knowledge import BUDGET, Knowledge
from tests.core.solver import brute_force as brute


@pytest.mark.parametrize("seed", range(4))
def test_past_the_budget_proofs_are_whole_and_estimates_are_close_and_labelled(seed):
    position, _ = brute.scattered(Shape(20, 14, 60), Random(seed), revealed=0.3)
    exact, estimated = analyse(position), analyse(position, budget=10)
    assert exact.exact
    assert not estimated.exact
    assert (estimated.safe, estimated.mines) == (exact.safe, exact.mines)
    assert np.array_equal(estimated.p % 1 == 0, exact.p % 1 == 0)
    assert abs(estimated.p - exact.p).mean() < 0.02


@pytest.mark.parametrize(("revealed", "exact"), [(0.03, True), (0.35, False), (0.8, True)])
def test_a_huge_dense_board(revealed, exact, monkeypatch):
    monkeypatch.setattr(estimates, "PROVER_SECONDS", 0.1)
    position, layout = brute.scattered(Shape(200, 200, 10_000), Random(1), revealed)
    analysis = analyse(position)
    assert analysis.exact == exact
    assert analysis.p.sum() == pytest.approx(10_000, rel=1e-9 if exact else 1e-3)
    assert ((analysis.p >= 0) & (analysis.p <= 1)).all()
    assert analysis.safe
    assert set(analysis.safe).isdisjoint(layout.mines)
    assert set(analysis.mines) <= set(layout.mines)


@pytest.mark.parametrize("shape", [Shape(1, 1, 0), Shape(2, 2, 4), Shape(255, 255, 65_024)])
def test_an_untouched_board(shape):
    analysis = analyse(Position(shape, bytes([COVERED]) * shape.cells))
    assert np.allclose(analysis.p, shape.mines / shape.cells, rtol=0, atol=1e-12)


def test_a_flag_is_no_evidence_but_an_exploded_mine_is():
    assert analyse(parse_position("1F\n##", mines=1)).p == pytest.approx([0, 1 / 3, 1 / 3, 1 / 3])
    analysis = analyse(parse_position("1*\n#F", mines=1))
    assert (analysis.safe, analysis.mines, list(analysis.p)) == ((2, 3), (), [0, 1, 0, 0])


@pytest.mark.parametrize("solver", ["auto", "cpsat"])
@pytest.mark.parametrize(
    ("rows", "mines", "named"),
    [
        ("2##1 0### ####", 3, "the 2 at (0, 0) and the 0 at (0, 1)"),
        ("4## ### ##1", 4, "the 4 at (0, 0)"),
        ("1###1 #####", 1, "the 1 at (0, 0), the 1 at (4, 0) and the total of 1 mine"),
        ("10 00", 0, "the 1 at (0, 0)"),
        ("** ##", 1, "the total of 1 mine"),
    ],
)
def test_an_impossible_position_names_what_conflicts(rows, mines, named, solver):
    with pytest.raises(ImpossiblePositionError) as refusal:
        analyse(parse_position(rows.replace(" ", "\n"), mines), solver)
    assert str(refusal.value) == f"impossible position: no layout fits {named}"


@pytest.mark.parametrize("budget", [BUDGET, 10])
def test_a_total_that_is_far_too_low_is_blamed_whether_or_not_counting_ends(budget, monkeypatch):
    monkeypatch.setattr(estimates, "PROVER_SECONDS", 0)
    monkeypatch.setattr("sweep_core.solver.analysis._TOTAL_SECONDS", 0)
    position, _ = brute.scattered(Shape(60, 60, 900), Random(1), revealed=0.1)
    with pytest.raises(ImpossiblePositionError, match="its numbers and the total of 250") as error:
        analyse(replace(position, shape=Shape(60, 60, 250)), budget=budget)
    assert error.value.with_total


def test_estimates_add_up_to_the_total_on_a_board_that_is_nearly_all_mines():
    knowledge = Knowledge(Position(Shape(10, 10, 95), bytes([COVERED]) * 100))
    assert estimates.with_proofs(np.linspace(0.5, 0.9, 100), knowledge).sum() == pytest.approx(95)


def test_one_wrong_number_is_found_on_a_huge_board():
    position, _ = brute.scattered(shape := Shape(200, 200, 8000), Random(2), revealed=0.9)
    wrong = position.cells.index(bytes([2, 2, 2]), 20_000) + 1
    view = bytearray(position.cells)
    view[wrong] = 0
    with pytest.raises(ImpossiblePositionError) as refusal:
        analyse(replace(position, cells=bytes(view)))
    assert wrong in refusal.value.numbers
    assert not refusal.value.with_total
    assert all(abs(shape.xy(cell)[1] - shape.xy(wrong)[1]) < 12 for cell in refusal.value.numbers)
