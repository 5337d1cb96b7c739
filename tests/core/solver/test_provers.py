"""Propagation and CP-SAT against brute force, on clues of any form, "at least" among them."""

from itertools import combinations
from random import Random

import pytest

from sweep_core.solver import cpsat
from sweep_core.solver.clues import Clue, ContradictionError
from sweep_core.solver.propagation import Propagator
from tests.core.solver.engines import propagate

CELLS = tuple(range(10))


def holds(clue, layout):
    return clue.mines <= len(layout.intersection(clue.cells)) <= clue.most


def fitting_layouts(clues):
    every = (set(mines) for count in range(11) for mines in combinations(CELLS, count))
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
    assert set(quick.safe) <= safe
    assert set(quick.mines) <= mines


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


def test_running_out_of_time_proves_nothing():
    assert cpsat.prove([Clue((0, 1), 0)], seconds=0) == ([], [], False)
