"""Small positions, and their answers by listing every layout."""

from collections import defaultdict
from fractions import Fraction
from functools import cache
from itertools import combinations
from random import Random

from sweep_core.game.geometry import Shape
from sweep_core.game.layout import Layout
from sweep_core.game.position import COVERED, Position
from sweep_core.solver.clues import Clue


def scattered(shape, rng, revealed):
    """A position with this share of its safe cells revealed, and the layout under it."""
    layout = Layout.random(shape, rng)
    view = bytes(
        COVERED if is_mine or rng.random() >= revealed else value
        for is_mine, value in zip(layout.is_mine, layout.values, strict=True)
    )
    return Position(shape, view), layout


def small_position(seed):
    rng = Random(seed)
    width = rng.randint(1, 6)
    height = rng.randint(max(6 // width, 1), 18 // width)
    shape = Shape(width, height, rng.randint(0, width * height // 2))
    return scattered(shape, rng, rng.uniform(0.15, 0.6))[0]


def covered_cells(position):
    return tuple(cell for cell, shown in enumerate(position.cells) if shown == COVERED)


def clues_of(position):
    covered, around = set(covered_cells(position)), position.shape.neighbours
    return [
        Clue(tuple(covered.intersection(around[cell])), shown)
        for cell, shown in enumerate(position.cells)
        if shown < COVERED
    ]


def layouts_fitting(clues, cells, mines):
    return [
        layout
        for layout in map(frozenset, combinations(cells, mines))
        if all(len(layout.intersection(clue.cells)) == clue.mines for clue in clues)
    ]


def layouts_of(position):
    return layouts_fitting(clues_of(position), covered_cells(position), position.shape.mines)


def probabilities(layouts, cells):
    return [Fraction(sum(cell in each for each in layouts), len(layouts)) for cell in range(cells)]


def wins_by_first_move(position):
    """For each covered cell, the layouts that perfect play wins after starting there."""

    def after(cell, layouts, covered):
        by_number = defaultdict(list)
        for layout in layouts:
            if cell not in layout:
                by_number[len(layout.intersection(position.shape.neighbours[cell]))].append(layout)
        return sum(wins(tuple(group), covered - {cell}) for group in by_number.values())

    @cache
    def wins(layouts, covered):
        return 1 if len(layouts) == 1 else max(after(cell, layouts, covered) for cell in covered)

    layouts, covered = layouts_of(position), frozenset(covered_cells(position))
    return {cell: after(cell, layouts, covered) for cell in covered}
