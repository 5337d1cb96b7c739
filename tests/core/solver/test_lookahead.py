"""A guess's terms, and the program that fits their costs."""

from collections import defaultdict
from math import log

import numpy as np
import pytest

from benchmarks import fit_lookahead
from sweep_core.game.geometry import Shape
from sweep_core.game.layout import Layout
from sweep_core.game.position import COVERED
from sweep_core.solver import guessing
from sweep_core.solver.guess_costs import COSTS
from sweep_core.solver.kernels import lookahead
from sweep_core.solver.knowledge import Knowledge
from tests.core.solver import brute_force as brute


def test_every_term_has_a_cost():
    assert len(COSTS) == lookahead.TERMS


def test_the_terms_of_one_move_are_bounded_by_listing_the_layouts():
    """A dead cell is no move, so the next one is no safer than the safest, nor are there more."""
    exact = checked = 0
    for seed in range(120):
        knowledge = Knowledge(position := brute.small_position(seed))
        counted, shape = knowledge.count(), position.shape
        if knowledge.proven()[0] or not knowledge.unknown:
            continue
        look = guessing.LookAhead(knowledge, counted, np.zeros((shape.cells, 2)))
        for cell in look.shortlist():
            survived = [each for each in brute.layouts_of(position) if cell not in each]
            by_number = defaultdict(list)
            for each in survived:
                by_number[len(each.intersection(shape.neighbours[cell]))].append(each)
            others = set(brute.covered_cells(position)) - {cell}
            safe_moves = sum(
                len(alike) * log(1 + len(others.difference(*alike))) for alike in by_number.values()
            )
            terms = look.terms(cell, 1, np.array([guessing.STAGE_BUDGET]))
            assert terms[lookahead.OWN_RISK] == counted.p[cell]
            assert terms[lookahead.BOTH_RISKS] == pytest.approx(
                terms[lookahead.NEXT_RISK] * counted.p[cell]
            )
            assert terms[lookahead.SAFE_MOVES] <= safe_moves / len(survived) + 1e-9
            exact += terms[lookahead.SAFE_MOVES] == pytest.approx(safe_moves / len(survived))
            checked += 1
    assert exact > checked / 4 > 10


def test_the_fit_recovers_planted_costs_whatever_each_layout_s_luck():
    rng = np.random.default_rng(0)
    planted = rng.normal(0, 0.3, lookahead.TERMS)

    def comparison():
        terms, safeties = rng.random((3, lookahead.TERMS)) / 10, rng.uniform(0.7, 1, 3)
        results = 0.5 * safeties * (1 - terms @ planted) + rng.normal(0, 0.3)
        return fit_lookahead.Comparison(results, safeties, np.array([terms, terms]), 0.5)

    assert np.allclose(fit_lookahead.fit([comparison() for _ in range(50)]), planted)


@pytest.mark.parametrize("rough_rate", [0.1, 0.9])
def test_rollouts_average_to_the_share_of_layouts_won(monkeypatch, rough_rate):
    shape = Shape(4, 3, 2)
    layouts = [Layout(shape, (a, b)) for a in range(1, shape.cells) for b in range(1, a)]

    def mean_result(rate):
        covered = bytes([COVERED]) * shape.cells
        rollouts = (fit_lookahead.Rollouts(layout, rate) for layout in layouts)
        return np.mean([each.after(covered, 0, 0, 0, compares=True) for each in rollouts])

    perfect = mean_result(rough_rate)
    monkeypatch.setattr(guessing, "ENDGAME_LAYOUTS", 0)
    wins = mean_result(rough_rate) * len(layouts)
    assert (
        wins == pytest.approx(round(wins)) and 0.9 * perfect < wins / len(layouts) <= perfect + 1e-9
    )
