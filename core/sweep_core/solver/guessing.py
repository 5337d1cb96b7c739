"""Choosing the guess that is likeliest to win the game, which is not always the safest."""

from collections.abc import Iterable
from math import exp, inf, log

import numpy as np

from sweep_core.game.geometry import Cell
from sweep_core.solver.guess_costs import DEEP_COSTS, QUICK_COSTS
from sweep_core.solver.kernels import lookahead
from sweep_core.solver.kernels.compiler import Floats, Ints
from sweep_core.solver.kernels.endgame import MAX_CELLS, list_layouts, search
from sweep_core.solver.kernels.fifty import find_fifty_fifties
from sweep_core.solver.kernels.table import CELLS, SAFE, UNKNOWN
from sweep_core.solver.knowledge import Knowledge, LayoutCount, count_table

# With more layouts, a search seldom ends within its budget.
ENDGAME_LAYOUTS = 2500
# For each stage of one guess, in steps of a few tens of nanoseconds. Work is counted, not timed,
# so that a position gets the same answer on every machine.
STAGE_BUDGET = 1_000_000

# Every likely cell is rated one move deep. Those near the best are rated again, this deep.
DEEP_MOVES = 4
SHORTLIST = 5
SHORTLIST_MARGIN = 0.03
# With fewer mines a cell than this, many cells are rated alike, and a wide margin only costs time.
_SPARSE, _SPARSE_MARGIN = 0.18, 0.004
# A cell is likely if, before any search, it is rated at this share of the best or more.
_LIKELY_SHARE = 0.9


def choose_guess(knowledge: Knowledge, counted: LayoutCount) -> Cell | None:
    """Choose a guess in a position with no safe cell. None if no guess would reveal anything."""
    cell, ruled_out = fifty_fifties(knowledge, counted)
    if cell < 0:
        cell, _ = solve_endgame(knowledge, counted)
    return cell if cell >= 0 else LookAhead(knowledge, counted, ruled_out).best()


def fifty_fifties(knowledge: Knowledge, counted: LayoutCount) -> tuple[Cell, Floats]:
    """A forced 50/50 or -1, and by cell the chances of the later ones that it would rule out."""
    shape, ruled_out = knowledge.shape, np.zeros((knowledge.shape.cells, 2))
    position = knowledge.table, knowledge.known, shape.mines, shape.width, *counted
    return find_fifty_fifties(*position, STAGE_BUDGET, ruled_out), ruled_out


def solve_endgame(knowledge: Knowledge, counted: LayoutCount) -> tuple[Cell, float]:
    """A move of perfect play and its chance to win. The move is -1 if that is out of reach."""
    if counted.log_layouts > log(ENDGAME_LAYOUTS + 0.5) or knowledge.unknown > MAX_CELLS:
        return -1, 0
    cells, mines = np.flatnonzero(knowledge.known == UNKNOWN), knowledge.mines_left
    layouts = np.empty(round(exp(counted.log_layouts)), np.int64)
    if not list_layouts(knowledge.table, cells, mines, STAGE_BUDGET, layouts):
        return -1, 0
    cell, wins = search(layouts, cells, knowledge.known, knowledge.shape.width, STAGE_BUDGET)
    return cell, wins / len(layouts)


class LookAhead:
    """Rates each guess as its safety, less the share of that which its terms cost."""

    def __init__(self, knowledge: Knowledge, counted: LayoutCount, ruled_out: Floats) -> None:
        self.knowledge, self.counted = knowledge, counted
        table, shape, p = knowledge.table, knowledge.shape, counted.p
        self.kinds = np.empty(shape.cells)
        lookahead.describe_cells(table, knowledge.known, shape.width, p, self.kinds)
        self._ruled_out = ruled_out
        self._doubts = lookahead.frontier_doubts(table, knowledge.known, shape.width, p)
        self._clues = np.concatenate([table, np.zeros((DEEP_MOVES, CELLS + 8), np.int64)])
        self._p_by_depth = np.empty((DEEP_MOVES + 1, shape.cells))
        self._p_by_depth[0] = p

    def best(self) -> Cell | None:
        is_sparse = self.knowledge.shape.mines < _SPARSE * self.knowledge.shape.cells
        if not (cells := self.shortlist(_SPARSE_MARGIN if is_sparse else SHORTLIST_MARGIN)):
            return None
        if len(cells) > 1:
            cells = self._near_the_best(cells, DEEP_MOVES, DEEP_COSTS, inf) or cells
        return self.or_safer(cells[0])

    def shortlist(self, margin: float = SHORTLIST_MARGIN) -> list[Cell]:
        """The best guesses when rated one move deep, best first. Empty if all cells are dead."""
        if not self.kinds.any():
            return []
        p, (own, *of_fifties) = self.counted.p, QUICK_COSTS[: lookahead.NEXT_RISK]
        # Rounded, so that equal ratings are equal on every machine.
        unsearched = ((1 - p) * (1 - own * p) - self._ruled_out @ of_fifties).round(12)
        unsearched[self.kinds == 0] = 0
        likely = np.flatnonzero(unsearched >= _LIKELY_SHARE * unsearched.max())
        signatures = (self.kinds + unsearched)[likely].round(10)
        distinct = np.sort(likely[np.unique(signatures, return_index=True)[1]])
        cells: list[Cell] = distinct[np.argsort(-unsearched[distinct], kind="stable")].tolist()
        if len(cells) == 1:
            return cells
        return self._near_the_best(cells, 1, QUICK_COSTS, margin)[:SHORTLIST] or cells[:1]

    def terms(
        self,
        cell: Cell,
        moves: int,
        work_left: Ints,
        costs: Floats = DEEP_COSTS,
        limit: float = inf,
    ) -> Floats:
        """A guess's terms. They are partial if they cost over `limit`, or the work runs out."""
        knowledge, risk = self.knowledge, self.counted.p.item(cell)
        terms = np.zeros(lookahead.TERMS)
        terms[lookahead.OWN_RISK] = risk
        terms[lookahead.NEAR_FIFTY : lookahead.NEXT_RISK] = self._ruled_out[cell] / (1 - risk)
        position = self._clues, knowledge.known, knowledge.shape.mines, knowledge.shape.width
        job = lookahead.Search(
            *position, self._p_by_depth, self._doubts, moves, costs, limit, work_left
        )
        rows, log_layouts = len(knowledge.table), self.counted.log_layouts
        lookahead.add_terms(job, rows, log_layouts, cell, 0, 1.0, terms)
        return terms

    def _near_the_best(
        self, cells: Iterable[Cell], moves: int, costs: Floats, margin: float
    ) -> list[Cell]:
        """The cells rated within `margin` of the best, best first.

        Most terms cost more as a search goes on, so one that falls out of the margin is dropped.
        """
        ratings, bar, work_left = {}, -inf, np.array([STAGE_BUDGET])
        for cell in cells:
            safety = 1 - self.counted.p.item(cell)
            terms = self.terms(cell, moves, work_left, costs, 1 - bar / safety)
            if work_left[0] < 0:
                break
            ratings[cell] = round(safety * (1 - lookahead.cost_of(terms, costs)), 12)
            bar = max(bar, ratings[cell] - margin)
        near = [cell for cell, rating in ratings.items() if rating >= bar]
        return sorted(near, key=ratings.__getitem__, reverse=True)

    def or_safer(self, cell: Cell) -> Cell:
        """Prefer a safer cell that must be safe if `cell` is: its number costs no added risk."""
        known, p = self.knowledge.known.copy(), self.counted.p
        known[cell] = SAFE
        if given := count_table(self.knowledge.table, known, self.knowledge.shape.mines):
            safer = np.flatnonzero((given.p == 0) & (self.kinds != 0) & (p < p[cell] - 1e-9))
            return min(safer.tolist(), key=p.item, default=cell)
        return cell
