"""Which tables are in memory. The rest are on disk, and come back when they are asked for."""

from collections import OrderedDict
from collections.abc import Callable
from weakref import WeakValueDictionary

from sweep_arcade.refusals import NotFound
from sweep_arcade.store import GameStore
from sweep_arcade.table import Table

CELLS_KEPT = 3_000_000  # 75 of the largest boards, or 4,400 expert ones
_TABLE_OVERHEAD_CELLS = 200


class Seating:
    def __init__(self, store: GameStore, clock: Callable[[], float]) -> None:
        self._store = store
        self._clock = clock
        self._recent: OrderedDict[str, Table] = OrderedDict()
        self._cells = 0
        # A table that is dropped while a request holds it must not be loaded a second time.
        self._alive: WeakValueDictionary[str, Table] = WeakValueDictionary()

    def find(self, game_id: str, player_id: int) -> Table:
        table = self._alive.get(game_id)
        if table is None and (table := self._store.load(game_id, player_id)):
            table.contact_at = self._clock()
        if table is None or table.player_id != player_id:
            raise NotFound("you have no game with that id")
        self.keep(table)
        return table

    def keep(self, table: Table) -> None:
        self._forget(table.id)
        self._alive[table.id] = self._recent[table.id] = table
        self._cells += _weight(table)
        while self._cells > CELLS_KEPT:
            self._forget(next(iter(self._recent)))

    def discard(self, table: Table) -> None:
        table.is_spoilt = True
        self._forget(table.id)
        del self._alive[table.id]

    def _forget(self, game_id: str) -> None:
        if table := self._recent.pop(game_id, None):
            self._cells -= _weight(table)


def _weight(table: Table) -> int:
    return table.match.shape.cells + _TABLE_OVERHEAD_CELLS
