"""Games on disk, as a log of events with occasional snapshots, and the cache in front of it."""

import sqlite3
from collections import OrderedDict
from collections.abc import Callable, Sequence
from weakref import WeakValueDictionary

from msgspec import msgpack
from msgspec.structs import astuple

from sweep_arcade.live_game import LiveGame
from sweep_arcade.match import Match, MatchSnapshot
from sweep_arcade.record import Action, Event, GameParams, Move, Side
from sweep_arcade.refusals import NotFound

SNAPSHOT_EVERY = 50  # events
MAX_CACHED_CELLS = 3_000_000  # 75 of the largest boards, or 4,400 expert ones
_GAME_OVERHEAD_CELLS = 200


class GameStore:
    """Reads and writes games in SQLite. Methods that write leave the commit to their caller."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def create(self, player_id: int, match: Match, seeds: Sequence[str]) -> LiveGame:
        packed = map(msgpack.encode, (match.terms, seeds))
        inserted = self._db.execute(
            "INSERT INTO games (id, player, is_race, terms, seeds) VALUES (?, ?, ?, ?, ?)",
            (match.terms.game, player_id, match.is_race, *packed),
        )
        return LiveGame(inserted.lastrowid or 0, player_id, match, tuple(seeds))

    def load(self, game_id: str, player_id: int) -> LiveGame | None:
        row = self._db.execute(
            "SELECT * FROM games LEFT JOIN snapshots ON game = number WHERE id = ? AND player = ?",
            (game_id, player_id),
        ).fetchone()
        if row is None:
            return None
        seeds = msgpack.decode(row["seeds"], type=tuple[str, ...])
        snapshot = row["snapshot"] and msgpack.decode(row["snapshot"], type=MatchSnapshot)
        match = Match(msgpack.decode(row["terms"], type=GameParams), seeds, snapshot)
        for event in self.events(row["number"], after=match.progress.events):
            match.apply(event)
        plan = msgpack.decode(row["plan"], type=list[Move]) if row["plan"] else []
        stored = row["started_at"], row["seal"], bool(row["disclosed"])
        return LiveGame(row["number"], player_id, match, seeds, plan, *stored)

    def events(self, game_number: int, after: int = 0) -> list[Event]:
        rows = self._db.execute(
            "SELECT at_ms, side, action, cell FROM events WHERE game = ? AND number > ? "
            "ORDER BY number",
            (game_number, after),
        )
        return [
            Event(at_ms, Side(side), Action(action), cell) for at_ms, side, action, cell in rows
        ]

    def save(self, game: LiveGame) -> None:
        total = game.match.progress.events
        saved = total - len(game.unsaved)
        self._db.executemany(
            "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)",
            [(game.number, n, *astuple(each)) for n, each in enumerate(game.unsaved, saved + 1)],
        )
        self._db.execute(
            "UPDATE games SET (started_at, seal, disclosed, plan) = (?1, ?2, ?3, ?4) "
            "WHERE number = ?5 AND (started_at, seal, disclosed) IS NOT (?1, ?2, ?3)",
            (game.started_at, game.seal, game.disclosed, msgpack.encode(game.plan), game.number),
        )
        if saved // SNAPSHOT_EVERY != total // SNAPSHOT_EVERY:
            snapshot = msgpack.encode(game.match.snapshot())
            self._db.execute("REPLACE INTO snapshots VALUES (?, ?)", (game.number, snapshot))
        if request := game.unsaved_request:
            self._db.execute("INSERT INTO requests VALUES (?, ?, ?)", (game.number, *request))

    def move_for_request(self, game: LiveGame, request_id: str | None) -> str | None:
        query = "SELECT move FROM requests WHERE game = ? AND id = ?"
        row = self._db.execute(query, (game.number, request_id)).fetchone()
        return str(row["move"]) if row else None

    def open_games(self, player_id: int, most: int) -> list[tuple[GameParams, bool]]:
        """A player's unfinished games, newest first, each with whether it has started."""
        rows = self._db.execute(
            "SELECT terms, started_at FROM games WHERE player = ? AND seal IS NULL "
            "ORDER BY number DESC LIMIT ?",
            (player_id, most),
        )
        return [(msgpack.decode(terms, type=GameParams), at is not None) for terms, at in rows]

    def open_races(self) -> list[tuple[str, int]]:
        rows = self._db.execute("SELECT id, player FROM games WHERE seal IS NULL AND is_race")
        return [(game_id, player_id) for game_id, player_id in rows]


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
