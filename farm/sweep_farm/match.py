"""One strategy on one board: the bookkeeping that the worker and the simulator share."""

import traceback
from collections.abc import Sequence
from math import isfinite
from typing import Any

from sweep_core.game.geometry import Cell
from sweep_core.wire import MOVES, QUESTIONS, Endpoint
from sweep_farm.strategy import Check, Reply, Request, StrategyFactory, Table, Think, Wake

Errand = Request | Wake | Think[Any]


class Match:
    """Its driver runs the errands that `step` returns, and checks the board in once `finished`."""

    def __init__(self, factory: StrategyFactory, table: Table) -> None:
        self.failure: str | None = None
        self._shape = table.shape
        self._errands_out = 0
        self._moves_out = 0
        self._stopped = self._exploded = False
        self._cleared: set[Cell] = set()
        self._flagged: set[Cell] = set()
        try:
            self._strategy = factory(table)
        except (Exception, SystemExit) as error:
            self.fail(error)

    @property
    def finished(self) -> bool:
        # A check that overtook a move would void it. Waiting costs nothing: the server would too.
        return not (self._moves_out if self._stopped else self._errands_out)

    @property
    def perfect(self) -> bool:
        """Whether the replies show a perfect board, for servers that do not say."""
        shape = self._shape
        return (
            not self._exploded
            and len(self._cleared) == shape.cells - shape.mines
            # A hit clears a flag, whichever of the two was answered first.
            and len(self._flagged - self._cleared) == shape.mines
        )

    def step(self, replies: Sequence[Reply], elapsed_s: float, alarms: int = 0) -> list[Errand]:
        """Pass on what came back: `replies`, and `alarms` ended `Wake` or `Think` errands."""
        self._errands_out -= len(replies) + alarms
        for reply in replies:
            if reply.endpoint in MOVES:
                self._note_move(reply)
        if self._stopped:
            return []
        try:
            errands = self._collect(replies, elapsed_s)
        except (Exception, SystemExit) as error:
            self.fail(error)
            return []
        self._errands_out += len(errands)
        return errands

    def stop(self) -> None:
        self._stopped = True

    def fail(self, error: BaseException) -> None:
        """Keep the strategy's traceback; its board is still checked in."""
        frames = traceback.TracebackException.from_exception(error)
        frames.stack[:] = [frame for frame in frames.stack if frame.filename != __file__]
        self.failure = "".join(frames.format())
        self.stop()

    def _collect(self, replies: Sequence[Reply], elapsed_s: float) -> list[Errand]:
        errands: list[Errand] = []
        moves, cells = 0, range(self._shape.cells)
        for order in self._strategy.play(replies, elapsed_s) or ():
            if isinstance(order, Request):
                if order.cell not in cells:
                    raise ValueError(f"cell {order.cell!r} is not on a {self._shape} board")
                if order.endpoint in MOVES:
                    moves += 1
                elif order.endpoint not in QUESTIONS:
                    raise ValueError(f"{order.endpoint} is neither a move nor a question")
            elif isinstance(order, Check):
                self.stop()
                continue
            elif isinstance(order, Wake):
                if not isfinite(order.after_s):
                    raise ValueError("Wake() needs a number of seconds")
            elif not isinstance(order, Think):
                raise TypeError(f"play() gave {order!r}, not a request, Wake, Think or Check")
            errands.append(order)
        self._moves_out += moves
        return errands

    def _note_move(self, reply: Reply) -> None:
        self._moves_out -= 1
        if reply.answer is None:
            return
        if reply.endpoint is Endpoint.FLAG:
            # Toggled rather than set: two flags of one cell may be answered in either order.
            self._flagged ^= {reply.cell}
        elif reply.mine:
            self._exploded = True
        else:
            self._cleared.add(reply.cell)
