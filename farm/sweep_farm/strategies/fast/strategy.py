"""The `fast` strategy: writes replies into the board's arrays, and sends the kernels' moves."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from sweep_core.game.geometry import BEGINNER, Shape
from sweep_core.solver.kernels.compiler import Floats, one_process_at_a_time
from sweep_core.solver.kernels.table import UNKNOWN
from sweep_farm.strategies.clues import BLANK, CONTRADICTION, FLAG, HIT, lattice
from sweep_farm.strategies.fast import arrays as marks
from sweep_farm.strategies.fast.arrays import new_arrays, update_odds
from sweep_farm.strategies.fast.moves import choose
from sweep_farm.strategies.fast.weights import WEIGHTS, Params
from sweep_farm.strategy import Check, Order, Reply, Request, Strategy, StrategyFactory, Table, Wake

# Planning costs about a microsecond a cell, which neither a large board nor a busy CPU can
# pay for every reply.
_PLAN_EVERY_S_A_CELL = 4e-6
_FEW_CELLS = 100


def load_fast(
    shape: Shape, params: Params, spacing: float, request_price: float
) -> StrategyFactory:
    """Compile the kernels and build the shape's tables, so that no board waits for either."""
    weights = np.array(list(WEIGHTS.values())).T.copy()
    with one_process_at_a_time():
        arrays = new_arrays(BEGINNER)
        update_odds(arrays, BEGINNER.mines)
        choose(arrays, params, weights, 0.0, True, np.empty(BEGINNER.cells, np.int64))
    new_arrays(shape)
    return partial(Fast, params=params, weights=weights, spacing=spacing, price=request_price)


class Fast(Strategy):
    def __init__(
        self, table: Table, params: Params, weights: Floats, spacing: float, price: float
    ) -> None:
        super().__init__(table)
        self._params, self._weights, self._spacing = params, weights, spacing
        self._arrays = arrays = new_arrays(table.shape)
        # One item of a memoryview is set in a third of an array's time.
        self._known, self._value = arrays.known.data, arrays.value.data
        self._mark = arrays.mark.data
        self._moves = np.empty(table.shape.cells, np.int64)
        costly_cells = table.shape.cells * (1 + 20 * price)
        self._plan_every_s = _PLAN_EVERY_S_A_CELL * costly_cells * (costly_cells > _FEW_CELLS)
        self._next_plan_s = 0.0
        self._hits_out = 0
        self._opened = self._has_news = self._has_proved = False
        self._no_mine_hit = True

    def play(self, replies: Sequence[Reply], elapsed_s: float) -> list[Order]:
        if not self._opened:
            return self._open(self.table.shape)
        self._read_replies(replies)
        is_due = self._has_news and elapsed_s >= self._next_plan_s
        if is_due or not (self._hits_out or elapsed_s < self._params.asking_s) or not replies:
            return self._plan(elapsed_s)
        return []

    def _open(self, shape: Shape) -> list[Order]:
        self._opened = True
        orders: list[Order] = []
        for cell in lattice(shape, self._spacing, to_edges=True):
            self._mark[cell] = marks.HIT_IN_FLIGHT
            self._hits_out += 1
            orders.append(Request(HIT, cell))
        if self._params.asking_s:
            unhit = np.flatnonzero(self._arrays.mark == marks.UNTOUCHED).tolist()
            orders += [*(Request(BLANK, cell) for cell in unhit), Wake(self._params.asking_s)]
        if not orders or self._params.flag_at_s <= 0:
            orders += self._plan(0.0)
        return orders

    def _read_replies(self, replies: Sequence[Reply]) -> None:
        for endpoint, cell, answer, mine in replies:
            if endpoint is HIT:
                self._mark[cell] = marks.HIT
                self._hits_out -= 1
                if answer is not None:
                    self._known[cell], self._value[cell] = mine, min(max(answer, 0), 10)
                    self._no_mine_hit &= not mine
                    self._has_news = True
            elif endpoint is BLANK and answer:
                self._value[cell], self._has_news = 0, True

    def _count(self) -> bool:
        """Bring the odds up to date. Returns False if the replies contradict each other."""
        ledger, before = self.table.ledger, self._known.tobytes().count(UNKNOWN)
        agree = ledger.solve("counting", update_odds, self._arrays, self.table.shape.mines)
        if proved := before - self._known.tobytes().count(UNKNOWN):
            ledger.note_proved("counting", proved)
            ledger.proved_boards["counting"] += not self._has_proved
            self._has_proved = True
        return agree

    def _plan(self, now_s: float) -> list[Order]:
        arrays = self._arrays
        self._next_plan_s = now_s + self._plan_every_s
        if self._has_news and not self._count():
            self.table.ledger.warnings[CONTRADICTION] += 1
            untouched = np.flatnonzero(arrays.mark == marks.UNTOUCHED).tolist()
            return [*(Request(FLAG, cell) for cell in untouched), Check()]
        self._has_news = False
        if now_s < self._params.asking_s and UNKNOWN not in arrays.known:
            self._params = self._params._replace(asking_s=0.0, flag_at_s=0.0)
        hits, flags = choose(
            arrays, self._params, self._weights, float(now_s), self._no_mine_hit, self._moves
        )
        self._hits_out += hits
        cells = self._moves[: hits + flags].tolist()
        orders: list[Order] = [Request(HIT, cell) for cell in cells[:hits]]
        orders += [Request(FLAG, cell) for cell in cells[hits:]]
        if not self._hits_out and now_s >= self._params.asking_s:
            orders.append(Check())
        return orders
