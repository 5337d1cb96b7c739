"""Which tables are in memory. The rest are on disk, and come back when they are asked for."""

from collections import OrderedDict
from collections.abc import Callable
from weakref import WeakValueDictionary

from sweep_arcade.live_game import LiveGame
from sweep_arcade.refusals import NotFound
from sweep_arcade.store import GameStore

MAX_CACHED_CELLS = 3_000_000  # 75 of the largest boards, or 4,400 expert ones
_GAME_OVERHEAD_CELLS = 200


class GameCache:
    """Keeps recently used games in memory, and loads the others from the store on demand."""

    def __init__(self, store: GameStore, clock: Callable[[], float]) -> None:
        self._store = store
        self._clock = clock
        self._recent: OrderedDict[str, LiveGame] = OrderedDict()
        self._cells = 0
        # A game that is dropped while a request holds it must not be loaded a second time.
        self._alive: WeakValueDictionary[str, LiveGame] = WeakValueDictionary()

    def find(self, game_id: str, player_id: int) -> LiveGame:
        game = self._alive.get(game_id)
        if game is None and (game := self._store.load(game_id, player_id)):
            game.contact_at = self._clock()
        if game is None or game.player_id != player_id:
            raise NotFound("you have no game with that id")
        self.keep(game)
        return game

    def keep(self, game: LiveGame) -> None:
        self._forget(game.id)
        self._alive[game.id] = self._recent[game.id] = game
        self._cells += _weight(game)
        while self._cells > MAX_CACHED_CELLS:
            self._forget(next(iter(self._recent)))

    def discard(self, game: LiveGame) -> None:
        game.is_stale = True
        self._forget(game.id)
        del self._alive[game.id]

    def _forget(self, game_id: str) -> None:
        if game := self._recent.pop(game_id, None):
            self._cells -= _weight(game)


def _weight(game: LiveGame) -> int:
    return game.match.shape.cells + _GAME_OVERHEAD_CELLS
