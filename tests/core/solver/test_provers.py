"""Propagation and CP-SAT against brute force, on clues of any form, "at least" among them."""

from itertools import combinations
from random import Random

import numpy as np
import pytest
from ortools.sat.python.cp_model import CpSolver

from sweep_core.game.geometry import Shape
from sweep_core.game.layout import Layout
from sweep_core.solver import cpsat
from sweep_core.solver.clues import Clue, ContradictionError
from sweep_core.solver.propagation import Propagator
from tests.core.solver.engines import count, propagate

CELLS = tuple(range(10))


def holds(clue, layout):
    return clue.mines <= len(layout.intersection(clue.cells)) <= clue.most


def fitting_layouts(clues):
    every = (set(mines) for size in range(11) for mines in combinations(CELLS, size))
    return [layout for layout in every if all(holds(clue, layout) for clue in clues)]


def true_clues(rng):
    layout = set(rng.sample(CELLS, rng.randint(0, 7)))
    clues = []
    for _ in range(rng.randint(1, 8)):
        cells = tuple(rng.sample(CELLS, rng.randint(1, 5)))
        mines = len(layout.intersection(cells))
        exact = rng.random() < 0.6
        clues.append(Clue(cells, mines if exact else rng.randint(0, mines), exact))
    return clues, Clue(CELLS, len(layout))


@pytest.mark.parametrize("seed", range(60))
def test_cpsat_proves_all_that_is_true_and_propagation_nothing_else(seed):
    clues, total = true_clues(Random(seed))
    layouts = fitting_layouts([*clues, total])
    safe, mines = set(CELLS) - set.union(*layouts), set.intersection(*layouts)

    proof, quick = cpsat.prove(clues, total), propagate(clues, total)

    assert (set(proof.safe), set(proof.mines), proof.complete) == (safe, mines, True)
    for partial in quick, cpsat.probe([*clues, total]):
        assert set(partial.safe) <= safe
        assert set(partial.mines) <= mines


@pytest.mark.parametrize("seed", range(6))
def test_cpsat_agrees_with_counting_on_large_positions_with_not_blank_clues(seed):
    rng, shape = Random(seed), Shape(12, 12, 30)
    values = Layout.random(shape, rng).values
    clues = [Clue(shape.blocks[cell], values[cell]) for cell in rng.sample(range(144), 20 * seed)]
    clues += [Clue(shape.blocks[c], 1, exact=False) for c in range(0, 144, 3) if values[c]]
    p = count(clues, shape.cells, shape.mines).p
    proof = cpsat.prove(clues, Clue(tuple(range(shape.cells)), shape.mines))
    assert proof.complete
    assert [sorted(cells) for cells in proof[:2]] == [
        np.flatnonzero(p == n).tolist() for n in (0, 1)
    ]


@pytest.mark.parametrize("role", [cpsat._PROBING, cpsat._SEARCHING])
def test_or_tools_knows_every_parameter(role):
    assert CpSolver().parameters.parse_text_format(role + cpsat._PARAMETERS)


def test_counting_takes_clues_of_at_least_one_mine():
    for seed in range(150):
        rng = Random(seed)
        clues = [Clue(tuple(rng.sample(CELLS, rng.randint(1, 5))), 1, n == 0) for n in range(6)]
        total = Clue(CELLS, rng.randint(1, 5))
        every = map(set, combinations(CELLS, total.mines))
        if layouts := [each for each in every if all(holds(clue, each) for clue in clues)]:
            shares = [sum(cell in each for each in layouts) / len(layouts) for cell in CELLS]
            assert count(clues, len(CELLS), total.mines).p == pytest.approx(shares, abs=1e-12)
        else:
            with pytest.raises(ContradictionError):
                count(clues, len(CELLS), total.mines)


@pytest.mark.parametrize("seed", range(30))
def test_a_conflict_is_found_exactly_when_there_is_one_and_has_no_spare_clue(seed):
    rng = Random(seed)
    clues = [Clue(tuple(rng.sample(CELLS, 4)), rng.randint(0, 4), seed % 3 > 0) for _ in range(5)]
    culprits = [clues[index] for index in cpsat.conflict(clues)]
    if fitting_layouts(clues):
        assert not culprits
        propagate(clues)
        return
    assert not fitting_layouts(culprits)
    assert all(fitting_layouts(fewer) for fewer in combinations(culprits, len(culprits) - 1))
    with pytest.raises(ContradictionError):
        cpsat.prove(clues)


def test_pairs_prove_the_one_two_one_pattern_that_single_clues_cannot():
    propagator = Propagator(range(5))
    for cells, mines in [((0, 1, 2), 1), ((1, 2, 3), 2), ((2, 3, 4), 1)]:
        propagator.add(cells, mines)
    propagator.deduce()
    assert propagator.take_news() == ([], [])
    propagator.compare()
    assert [sorted(cells) for cells in propagator.take_news()] == [[0, 2, 4], [1, 3]]


def test_not_blank_narrows_an_exact_clue():
    assert propagate([Clue((0, 1, 2), 1), Clue((0, 1), 1, exact=False)]).safe == [2]


@pytest.mark.parametrize(
    ("clues", "total"),
    [
        ([Clue((0, 1), 3)], None),
        ([Clue((0, 1), 0), Clue((0, 1), 1, exact=False)], None),
        ([Clue((0, 1, 2), 1), Clue((0, 1, 2), 2)], None),
        ([Clue((0, 1), 2)], Clue((0, 1, 2), 1)),
    ],
)
def test_propagation_notices_a_contradiction(clues, total):
    with pytest.raises(ContradictionError):
        propagate(clues, total)


def test_many_separate_parts_are_each_proved():
    clues = [
        clue
        for first in range(0, 120, 3)
        for clue in (Clue((first, first + 1, first + 2), 1), Clue((first, first + 1), 1))
    ]
    proof = cpsat.prove(clues)
    assert (sorted(proof.safe), proof.mines, proof.complete) == (list(range(2, 120, 3)), [], True)


def test_running_out_of_time_leaves_the_proof_incomplete():
    assert cpsat.prove([Clue((0, 1, 2), 1), Clue((1, 2, 3), 1)], seconds=0) == ([], [], False)


def test_a_board_with_no_cell_left_is_proved_unless_a_mine_is_missing():
    assert cpsat.prove([], Clue((), 0)) == ([], [], True)
    with pytest.raises(ContradictionError):
        cpsat.prove([], Clue((), 1))


@pytest.mark.parametrize(("mines", "interior"), [(40, "safe"), (41, ""), (82, "mines")])
def test_the_total_of_many_parts_settles_the_other_cells_when_it_leaves_them_no_choice(
    mines, interior
):
    clues = [Clue((first, first + 1), 1) for first in range(0, 160, 4)]
    clues += [Clue((first, first + 1, first + 2), 1, exact=False) for first in range(0, 160, 4)]
    cells = [cell for first in range(0, 160, 4) for cell in (first, first + 1, first + 2)]
    others = [cell for cell in cells if cell % 4 == 2] + [200, 201]
    total = Clue((*cells, 200, 201), mines)
    proof = cpsat.prove(clues, total)
    found = {"safe": sorted(proof.safe), "mines": sorted(proof.mines)}
    assert found == {"safe": [], "mines": []} | ({interior: others} if interior else {})


def test_probing_the_changed_clues_in_turn_proves_all_that_propagation_does():
    clues = [Clue((cell, cell + 1), 1) for cell in range(30)]
    propagator = Propagator(range(31))
    for clue in clues:
        propagator.add(*clue)
    assert cpsat.probe(propagator.take_changed())[:2] == ([], [])
    propagator.settle([0], mine=True)
    window = propagator.take_changed()
    assert len(window) == 2
    while window:
        safe, mines, _ = cpsat.probe(window)
        propagator.settle(safe, mine=False)
        propagator.settle(mines, mine=True)
        window = propagator.take_changed()
    assert (propagator.unknown, propagator.mines) == (set(), set(range(0, 31, 2)))
