"""Runs one strategy on one board: the bookkeeping that the worker and the simulator share."""

import traceback
from collections.abc import Iterable, Sequence
from heapq import heappop, heappush
from itertools import islice
from math import isfinite
from numbers import Integral, Real
from types import GeneratorType
from typing import Any

from sweep_core.game.geometry import Cell
from sweep_core.wire import MOVES, QUESTIONS, Endpoint
from sweep_farm.strategy import Check, Reply, Request, StrategyFactory, Table, Think, Wake

# An order that ends in a reply or a wake-up.
PendingOrder = Request | Wake | Think[Any]

_PLAYABLE = MOVES | QUESTIONS
# These can be iterated over, but are no list of orders.
_SINGLE_ORDERS = (Request, Wake, str)
# Event loops keep time in whole milliseconds, so a timer may fire this much before it is due.
EARLY_S = 0.002
# A board may have this many orders outstanding. No built-in strategy needs half as many.
ORDERS_A_CELL, LEAST_ORDER_LIMIT = 16, 20_000


class OrderError(Exception):
    """A strategy ordered something that cannot be carried out."""


class StrategyRunner:
    """Calls a strategy, validates its orders and counts those in flight.

    The caller carries out the orders that `step` returns, and checks the board in once `finished`.
    """

    def __init__(self, factory: StrategyFactory, table: Table) -> None:
        self.failure: str | None = None
        self._shape = table.shape
        self._orders_out = 0
        self._moves_out = 0
        self._elapsed_s = 0.0
        self._wakes_due_s: list[float] = []
        self._stopped = False
        self._most_orders = max(ORDERS_A_CELL * table.shape.cells, LEAST_ORDER_LIMIT)
        self._values: dict[Cell, int] = {}
        self._hit_unanswered: set[Cell] = set()
        self._flagged: set[Cell] = set()
        self._exploded: set[Cell] = set()
        try:
            self._strategy = factory(table)
        except (Exception, SystemExit) as error:
            self.fail(error)

    @property
    def finished(self) -> bool:
        # A check that overtook a move would void it. Waiting costs nothing: the server would too.
        return not (self._moves_out if self._stopped else self._orders_out)

    @property
    def perfect(self) -> bool:
        """Whether the replies show a perfect board, for servers that do not say."""
        shape, hit = self._shape, self._values.keys() | self._hit_unanswered
        flags = self._flagged - hit  # a hit clears a flag, whichever of the two was answered first
        if self._exploded or (len(hit), len(flags)) != (shape.cells - shape.mines, shape.mines):
            return False
        # A hit whose reply was lost may have found a mine. The other values would then be off.
        return len(hit) == len(self._values) or all(
            len(flags.intersection(shape.blocks[cell])) == value
            for cell, value in self._values.items()
        )

    def has_flag(self, cell: Cell) -> bool:
        """Whether the flags answered so far leave one on `cell`."""
        return cell in self._flagged

    def step(
        self, replies: Sequence[Reply], elapsed_s: float, wakeups: int = 0
    ) -> list[PendingOrder]:
        """Return the strategy's next orders. `wakeups` counts ended `Wake`s and `Think`s."""
        self._orders_out -= len(replies) + wakeups
        for reply in replies:
            if reply.endpoint in MOVES:
                self._note_move(reply)
        if self._stopped:
            return []
        # A strategy that is woken must find that its time has come, or it would wait on nothing.
        while wakeups and self._wakes_due_s and self._wakes_due_s[0] <= elapsed_s + EARLY_S:
            self._elapsed_s = max(self._elapsed_s, heappop(self._wakes_due_s))
        self._elapsed_s = max(self._elapsed_s, elapsed_s)
        try:
            pending = self._collect(replies)
        except (Exception, SystemExit) as error:
            self.fail(error)
            return []
        self._orders_out += len(pending)
        return pending

    def stop(self) -> None:
        self._stopped = True

    def fail(self, error: BaseException) -> None:
        """Stop the strategy and keep its traceback. Its board is still checked in."""
        frames = traceback.TracebackException.from_exception(error)
        frames.stack[:] = [frame for frame in frames.stack if frame.filename != __file__]
        self.failure = "".join(frames.format())
        self.stop()

    def _collect(self, replies: Sequence[Reply]) -> list[PendingOrder]:
        orders: Any = self._strategy.play(replies, self._elapsed_s) or ()
        if isinstance(orders, _SINGLE_ORDERS) or not hasattr(orders, "__iter__"):
            orders = [orders]
        try:
            return self._accept(orders)
        except OrderError as error:
            if isinstance(orders, GeneratorType):
                orders.throw(error)  # puts the line that yielded it into the traceback
            raise

    def _accept(self, orders: Iterable[object]) -> list[PendingOrder]:
        pending: list[PendingOrder] = []
        moves, cells = 0, self._shape.cells
        unread = iter(orders)
        for order in islice(unread, self._most_orders - self._orders_out):
            if isinstance(order, Request):
                endpoint, cell = order
                if not (type(cell) is int and 0 <= cell < cells):
                    order = Request(endpoint, self._as_cell(cell))
                if type(endpoint) is not Endpoint or endpoint not in _PLAYABLE:
                    raise OrderError(f"{endpoint!r} is not the Endpoint of a move or question")
                moves += endpoint in MOVES
            elif isinstance(order, Check):
                self.stop()
                continue
            elif isinstance(order, Wake):
                if not (isinstance(order.after_s, Real) and isfinite(order.after_s)):
                    raise OrderError(f"Wake() needs a number of seconds, not {order.after_s!r}")
                order = Wake(float(order.after_s))
                heappush(self._wakes_due_s, self._elapsed_s + order.after_s)
            elif not isinstance(order, Think):
                raise OrderError(
                    f"play() gave {order!r}, not a request such as hit(0), "
                    "or Wake(seconds), Think(job) or Check()"
                )
            pending.append(order)
        for _ in unread:
            raise OrderError(f"a board may have at most {self._most_orders:,} orders outstanding")
        self._moves_out += moves
        return pending

    def _as_cell(self, cell: object) -> Cell:
        """Convert any integer on the board, NumPy's included, to a plain `int`."""
        if not isinstance(cell, Integral):
            raise OrderError(f"a cell is the integer y * width + x, not {cell!r}")
        if not 0 <= int(cell) < self._shape.cells:
            raise OrderError(f"cell {cell} is not on a {self._shape} board")
        return int(cell)

    def _note_move(self, reply: Reply) -> None:
        self._moves_out -= 1
        if reply.answer is None:
            if reply.endpoint is Endpoint.HIT:
                self._hit_unanswered.add(reply.cell)
        elif reply.endpoint is Endpoint.FLAG:
            # Toggled rather than set: two flags of one cell may be answered in either order.
            self._flagged ^= {reply.cell}
        elif reply.mine:
            self._exploded.add(reply.cell)
        else:
            self._values[reply.cell] = reply.answer
