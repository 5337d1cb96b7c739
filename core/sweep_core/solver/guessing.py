"""Choosing the guess that is likeliest to win the game, which is not always the safest."""

from collections.abc import Iterable
from math import exp, log

import numpy as np

from sweep_core.game.geometry import Cell
from sweep_core.solver.kernels.compiler import Floats
from sweep_core.solver.kernels.endgame import MAX_CELLS, list_layouts, search
from sweep_core.solver.kernels.fifty import find_fifty_fifties
from sweep_core.solver.kernels.lookahead import describe_cells, expected_loss
from sweep_core.solver.kernels.table import CELLS, SAFE, UNKNOWN
from sweep_core.solver.knowledge import Knowledge, LayoutCount, count_table

# Searching five times as many layouts wins no more games that can be measured.
ENDGAME_LAYOUTS = 1000
# For each stage of one guess, in steps of a few tens of nanoseconds. Work is counted, not timed,
# so that a position gets the same answer on every machine.
STAGE_BUDGET = 1_000_000

# Every likely cell is rated one move deep. Those near the best are rated again, this deep.
DEEP_MOVES = 4
SHORTLIST = 4
SHORTLIST_MARGIN = 0.025
# A cell's ceiling is its safety plus its 50/50 bonus. Below this share of the best, it is skipped.
_LEAST_CEILING = 0.9


def choose_guess(knowledge: Knowledge, counted: LayoutCount) -> Cell | None:
    """Choose a guess in a position with no safe cell. None if no guess would reveal anything."""
    table, known, shape = knowledge.table, knowledge.known, knowledge.shape
    bonus = np.zeros(shape.cells)
    cell = find_fifty_fifties(table, known, shape.mines, shape.width, *counted, STAGE_BUDGET, bonus)
    if cell < 0:
        cell = _endgame_move(knowledge, counted)
    return cell if cell >= 0 else _LookAhead(knowledge, counted, bonus).best()


def _endgame_move(knowledge: Knowledge, counted: LayoutCount) -> Cell:
    """A move of perfect play, or -1 if that is out of reach."""
    if counted.log_layouts > log(ENDGAME_LAYOUTS + 0.5) or knowledge.unknown > MAX_CELLS:
        return -1
    cells, mines = np.flatnonzero(knowledge.known == UNKNOWN), knowledge.mines_left
    layouts = np.empty(round(exp(counted.log_layouts)), np.int64)
    if not list_layouts(knowledge.table, cells, mines, STAGE_BUDGET, layouts):
        return -1
    return search(layouts, cells, knowledge.known, knowledge.shape.width, STAGE_BUDGET)[0]


class _LookAhead:
    """Rates each guess as its ceiling, less the share that the following moves would lose."""

    def __init__(self, knowledge: Knowledge, counted: LayoutCount, bonus: Floats) -> None:
        self.knowledge, self.counted = knowledge, counted
        table, shape = knowledge.table, knowledge.shape
        self.kinds = np.empty(shape.cells)
        describe_cells(table, knowledge.known, shape.width, counted.p, self.kinds)
        # Rounded, so that equal ceilings are equal on every machine.
        self.ceiling = np.where(self.kinds != 0, 1 - counted.p + bonus, 0).round(12)
        self.clues = np.concatenate([table, np.zeros((DEEP_MOVES, CELLS + 8), np.int64)])
        self.p_by_depth = np.empty((DEEP_MOVES + 1, shape.cells))
        self.p_by_depth[0] = counted.p

    def best(self) -> Cell | None:
        if not self.ceiling.any():
            return None
        likely = np.flatnonzero(self.ceiling >= _LEAST_CEILING * self.ceiling.max())
        signatures = (self.kinds + self.ceiling)[likely].round(10)
        distinct = np.sort(likely[np.unique(signatures, return_index=True)[1]])
        cells: list[Cell] = distinct[np.argsort(-self.ceiling[distinct], kind="stable")].tolist()
        for moves, margin in (1, SHORTLIST_MARGIN), (DEEP_MOVES, 0):
            if len(cells) > 1:
                cells = self._near_the_best(cells, moves, margin)[:SHORTLIST] or cells[:1]
        return self._or_safer(cells[0])

    def _near_the_best(self, cells: Iterable[Cell], moves: int, margin: float) -> list[Cell]:
        """The cells rated within `margin` of the best, best first."""
        known, shape, rows = self.knowledge.known, self.knowledge.shape, len(self.knowledge.table)
        position = (self.clues, rows, known, shape.mines, shape.width, self.p_by_depth)
        log_layouts, work_left = self.counted.log_layouts, np.array([STAGE_BUDGET])
        ratings, bar = {}, 0.0
        for cell in cells:
            if (ceiling := self.ceiling.item(cell)) > bar and work_left[0] > 0:
                limit = 1 - bar / ceiling
                loss = expected_loss(*position, log_layouts, cell, 0, moves, 1.0, limit, work_left)
                if loss < limit:
                    ratings[cell] = round(ceiling * (1 - loss), 12)
                    bar = max(bar, ratings[cell] * (1 - margin))
        near = [cell for cell, rating in ratings.items() if rating >= bar]
        return sorted(near, key=ratings.__getitem__, reverse=True)

    def _or_safer(self, cell: Cell) -> Cell:
        """Prefer a safer cell that must be safe if `cell` is: its number costs no added risk."""
        known, p = self.knowledge.known.copy(), self.counted.p
        known[cell] = SAFE
        if given := count_table(self.knowledge.table, known, self.knowledge.shape.mines):
            safer = np.flatnonzero((given.p == 0) & (self.kinds != 0) & (p < p[cell] - 1e-9))
            return min(safer.tolist(), key=p.item, default=cell)
        return cell
