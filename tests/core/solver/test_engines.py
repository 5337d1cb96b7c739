"""Brute force, counting, CP-SAT and propagation, held against each other."""

from math import comb, exp, log
from random import Random

import numpy as np
import pytest

from sweep_core.game.geometry import Shape
from sweep_core.solver import analyse
from sweep_core.solver.clues import Clue, ContradictionError
from sweep_core.solver.cpsat import prove
from sweep_core.solver.kernels.table import MINE, SAFE, UNKNOWN
from sweep_core.solver.knowledge import count_table
from tests.core.solver import brute_force as brute
from tests.core.solver.engines import count, propagate


def total_of(position):
    return Clue(brute.covered_cells(position), position.shape.mines)


def as_sets(proof):
    return set(proof.safe), set(proof.mines)


def test_all_four_agree_on_small_positions():
    for seed in range(250):
        position = brute.small_position(seed)
        exact = brute.probabilities(brute.layouts_of(position), position.shape.cells)
        covered, clues = brute.covered_cells(position), brute.clues_of(position)
        safe, mines = ({cell for cell in covered if exact[cell] == p} for p in (0, 1))

        analysis = analyse(position)
        assert analysis.exact
        assert analysis.p == pytest.approx([float(p) for p in exact], abs=1e-12)
        assert as_sets(analysis) == (safe, mines)
        assert as_sets(prove(clues, total_of(position))) == (safe, mines)
        propagated = propagate(clues, total_of(position))
        assert safe.issuperset(propagated.safe)
        assert mines.issuperset(propagated.mines)


@pytest.mark.parametrize("seed", range(8))
def test_counting_and_cpsat_agree_beyond_brute_force(seed):
    position, layout = brute.scattered(Shape(14, 12, 36), Random(seed), revealed=0.4)
    counted, proved = analyse(position), analyse(position, solver="cpsat")
    assert as_sets(counted) == as_sets(prove(brute.clues_of(position), total_of(position)))
    assert as_sets(counted) == as_sets(proved)
    assert counted.p == pytest.approx(proved.p, abs=1e-12)
    assert set(counted.safe).isdisjoint(layout.mines)


def test_any_clues_are_counted_or_found_contradictory():
    contradictions = 0
    for seed in range(600):
        rng = Random(seed)
        cells, mines = 11, rng.randint(2, 7)
        named = [
            tuple(rng.sample(range(cells), rng.randint(0, 9))) for _ in range(rng.randint(0, 4))
        ]
        clues = [Clue(each, rng.randint(len(each) // 4, len(each) * 2 // 3)) for each in named]
        known = bytes(rng.choices([SAFE, MINE, UNKNOWN], [1, 1, 14], k=cells))
        given = [Clue((cell,), state) for cell, state in enumerate(known) if state != UNKNOWN]
        if layouts := brute.layouts_fitting(clues + given, range(cells), mines):
            p, log_layouts = count(clues, cells, mines, known)
            assert p == pytest.approx(list(map(float, brute.probabilities(layouts, cells))))
            assert exp(log_layouts) == pytest.approx(len(layouts))
        else:
            contradictions += 1
            with pytest.raises(ContradictionError):
                count(clues, cells, mines, known)
    assert 100 < contradictions < 500


def one_or_two(parts):
    """Components of three cells that each hold the middle one, or both of the others."""
    return [Clue((cell, cell + 1), 1) for cell in range(3 * parts) if cell % 3 < 2]


@pytest.mark.parametrize("doubles", [0, 1, 30, 750, 1499, 1500])
def test_a_total_far_from_the_likely_one_neither_underflows_nor_fakes_a_proof(doubles):
    p, log_layouts = count(one_or_two(1500), 4500, 1500 + doubles)
    assert p[0::3] == pytest.approx(doubles / 1500, abs=1e-12)
    assert (p[0] in (0, 1)) == (doubles in (0, 1500))
    assert log_layouts == pytest.approx(log(comb(1500, doubles)), abs=1e-6)


def test_a_chance_too_small_for_a_float_is_not_called_a_proof():
    # Either every third cell of the chain is a mine, or each pair between them holds one.
    chain = [Clue((cell, cell + 1, cell + 2), 1) for cell in range(3600) if cell % 3 < 2]
    p, log_layouts = count(chain, 3602, 1201)
    assert log_layouts == pytest.approx(log(2**1200 + 1))
    assert 0 < p[0] < 1e-50
    assert 1 - 1e-12 < p[3601] < 1


@pytest.mark.parametrize("links", [100, 250, 400, 900])
def test_a_count_beyond_the_range_of_a_float_is_declined_rather_than_wrong(links):
    # Two such chains, joined so that whichever is the unlikely way for one is likely for the other.
    starts = [cell for cell in range(3 * links) if cell % 3 < 2]
    starts += [3 * links + 1 + cell for cell in starts]
    chains = [Clue((cell, cell + 1, cell + 2), 1) for cell in starts]
    counted = count([*chains, Clue((3 * links, 3 * links + 1), 1)], 6 * links + 2, 2 * links + 1)
    if links > 300:
        assert counted is None
    else:
        assert counted.log_layouts == pytest.approx(log(2 ** (links + 1)))


def test_counting_stops_at_its_budget():
    assert count(one_or_two(50), 150, 70, budget=20) is None


def test_counting_leaves_its_arguments_alone():
    table, known = np.array([[0, 2, 0, 1]]), np.full(4, UNKNOWN, np.uint8)
    assert np.array_equal(count_table(table, known, 1).p, [0, 0, 0.5, 0.5])
    assert (table.tolist(), known.tolist()) == ([[0, 2, 0, 1]], [UNKNOWN] * 4)
