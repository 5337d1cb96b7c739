"""The strategy itself: replies go onto the sheet, and the kernels' moves come off it."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from sweep_core.game.geometry import BEGINNER, Shape
from sweep_core.settings import Settings
from sweep_core.solver.kernels.compiler import Floats, one_process_at_a_time
from sweep_core.solver.kernels.table import UNKNOWN
from sweep_farm.strategies.fast import sheet as marks
from sweep_farm.strategies.fast.choice import choose
from sweep_farm.strategies.fast.sheet import blank_sheet, update_odds
from sweep_farm.strategies.fast.tuning import Tuning
from sweep_farm.strategies.fast.weights import WEIGHTS, Terms
from sweep_farm.strategies.knowledge import BLANK, CONTRADICTION, FLAG, HIT, lattice
from sweep_farm.strategy import Check, Order, Reply, Request, Strategy, StrategyFactory, Table, Wake

# A fresh look costs about a microsecond a cell, which neither a large board nor a busy CPU can
# pay for every reply.
_LOOK_EVERY_S_A_CELL = 4e-6
_FEW_CELLS = 100


def load_fast(settings: Settings, tuning: Tuning) -> StrategyFactory:
    terms, weights = tuning.terms(settings), np.array(list(WEIGHTS.values())).T.copy()
    with one_process_at_a_time():
        sheet = blank_sheet(BEGINNER)
        update_odds(sheet, BEGINNER.mines)
        choose(sheet, terms, weights, 0.0, True, np.empty(BEGINNER.cells, np.int64))
    blank_sheet(settings.shape)
    return partial(Fast, tuning=tuning, terms=terms, weights=weights)


class Fast(Strategy):
    def __init__(self, table: Table, tuning: Tuning, terms: Terms, weights: Floats) -> None:
        super().__init__(table)
        self._tuning, self._terms, self._weights = tuning, terms, weights
        self._sheet = sheet = blank_sheet(table.shape)
        # One item of a memoryview is set in a third of an array's time.
        self._known, self._value, self._mark = sheet.known.data, sheet.value.data, sheet.mark.data
        self._moves = np.empty(table.shape.cells, np.int64)
        costly_cells = table.shape.cells * (1 + 20 * tuning.request_price)
        self._look_every_s = _LOOK_EVERY_S_A_CELL * costly_cells * (costly_cells > _FEW_CELLS)
        self._next_look_s = 0.0
        self._hits_out = 0
        self._opened = self._has_news = False
        self._flawless = True

    def play(self, replies: Sequence[Reply], elapsed_s: float) -> list[Order]:
        if not self._opened:
            return self._open(self.table.shape)
        self._listen(replies)
        is_due = self._has_news and elapsed_s >= self._next_look_s
        if is_due or not (self._hits_out or elapsed_s < self._terms.patience_s) or not replies:
            return self._look(elapsed_s)
        return []

    def _open(self, shape: Shape) -> list[Order]:
        self._opened = True
        orders: list[Order] = []
        for cell in lattice(shape, self._tuning.spacing, to_edges=True):
            self._mark[cell] = marks.HIT_IN_FLIGHT
            self._hits_out += 1
            orders.append(Request(HIT, cell))
        if self._terms.patience_s:
            unhit = np.flatnonzero(self._sheet.mark == marks.UNTOUCHED).tolist()
            orders += [*(Request(BLANK, cell) for cell in unhit), Wake(self._terms.patience_s)]
        if not orders or self._terms.flag_at_s <= 0:
            orders += self._look(0.0)
        return orders

    def _listen(self, replies: Sequence[Reply]) -> None:
        for endpoint, cell, answer, mine in replies:
            if endpoint is HIT:
                self._mark[cell] = marks.HIT
                self._hits_out -= 1
                if answer is not None:
                    self._known[cell], self._value[cell] = mine, min(max(answer, 0), 10)
                    self._flawless &= not mine
                    self._has_news = True
            elif endpoint is BLANK and answer:
                self._value[cell], self._has_news = 0, True

    def _look(self, now_s: float) -> list[Order]:
        sheet, ledger = self._sheet, self.table.ledger
        self._next_look_s = now_s + self._look_every_s
        if self._has_news and not ledger.solve(
            "counting", update_odds, sheet, self.table.shape.mines
        ):
            ledger.warnings[CONTRADICTION] += 1
            untouched = np.flatnonzero(sheet.mark == marks.UNTOUCHED).tolist()
            return [*(Request(FLAG, cell) for cell in untouched), Check()]
        self._has_news = False
        if now_s < self._terms.patience_s and UNKNOWN not in sheet.known:
            self._terms = self._terms._replace(patience_s=0.0, flag_at_s=0.0)
        hits, flags = choose(
            sheet, self._terms, self._weights, float(now_s), self._flawless, self._moves
        )
        self._hits_out += hits
        cells = self._moves[: hits + flags].tolist()
        orders: list[Order] = [Request(HIT, cell) for cell in cells[:hits]]
        orders += [Request(FLAG, cell) for cell in cells[hits:]]
        if not self._hits_out and now_s >= self._terms.patience_s:
            orders.append(Check())
        return orders
