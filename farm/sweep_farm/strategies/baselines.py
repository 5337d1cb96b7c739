"""`blind` and `serial`: the two baselines that other strategies are measured against."""

from collections import deque
from collections.abc import Sequence

from sweep_farm.strategy import Check, Order, Reply, Request, Strategy, StrategyFactory, Table, flag


class Blind(Strategy):
    """Flags every cell: what a board is worth with no solving and no waiting."""

    def play(self, replies: Sequence[Reply], elapsed_s: float) -> list[Order]:
        return [*map(flag, range(self.table.shape.cells)), Check()]


class Serial(Strategy):
    """Plays another strategy's requests one at a time: what a board costs with no concurrency."""

    def __init__(self, table: Table, inner: StrategyFactory) -> None:
        super().__init__(table)
        self._inner = inner(table)
        self._queue: deque[Request] = deque()
        self._busy = self._checking = False

    def play(self, replies: Sequence[Reply], elapsed_s: float) -> list[Order]:
        orders: list[Order] = []
        if not self._checking:
            for order in self._inner.play(replies, elapsed_s):
                if isinstance(order, Request):
                    self._queue.append(order)
                elif isinstance(order, Check):
                    self._checking = True
                else:
                    orders.append(order)
        if replies or not self._busy:
            self._busy = bool(self._queue)
            if self._queue:
                orders.append(self._queue.popleft())
            elif self._checking:
                orders.append(Check())
        return orders
