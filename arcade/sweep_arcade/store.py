"""Games on disk: a log of every event, and now and then a snapshot to load from."""

import sqlite3
from collections.abc import Sequence

from msgspec import msgpack
from msgspec.structs import astuple

from sweep_arcade.match import Match, Snapshot
from sweep_arcade.record import Action, Event, Move, Side, Terms
from sweep_arcade.table import Table

SNAPSHOT_EVERY = 50  # events


class GameStore:
    """Methods that write leave the commit to their caller."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def create(self, player_id: int, match: Match, seeds: Sequence[str]) -> Table:
        inserted = self._db.execute(
            "INSERT INTO games (id, player, is_race, terms, seeds) VALUES (?, ?, ?, ?, ?)",
            (
                match.terms.game,
                player_id,
                match.is_race,
                *map(msgpack.encode, (match.terms, seeds)),
            ),
        )
        return Table(inserted.lastrowid or 0, player_id, match, tuple(seeds))

    def load(self, game_id: str, player_id: int) -> Table | None:
        row = self._db.execute(
            "SELECT * FROM games LEFT JOIN snapshots ON game = number WHERE id = ? AND player = ?",
            (game_id, player_id),
        ).fetchone()
        if row is None:
            return None
        seeds = msgpack.decode(row["seeds"], type=tuple[str, ...])
        snapshot = row["snapshot"] and msgpack.decode(row["snapshot"], type=Snapshot)
        match = Match(msgpack.decode(row["terms"], type=Terms), seeds, snapshot)
        for event in self.events(row["number"], after=match.progress.events):
            match.apply(event)
        plan = msgpack.decode(row["plan"], type=list[Move]) if row["plan"] else []
        stored = row["started_at"], row["seal"], bool(row["disclosed"])
        return Table(row["number"], player_id, match, seeds, plan, *stored)

    def events(self, game_number: int, after: int = 0) -> list[Event]:
        rows = self._db.execute(
            "SELECT at_ms, side, action, cell FROM events WHERE game = ? AND number > ? "
            "ORDER BY number",
            (game_number, after),
        )
        return [
            Event(at_ms, Side(side), Action(action), cell) for at_ms, side, action, cell in rows
        ]

    def save(self, table: Table) -> None:
        total = table.match.progress.events
        saved = total - len(table.unsaved)
        self._db.executemany(
            "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)",
            [(table.number, n, *astuple(each)) for n, each in enumerate(table.unsaved, saved + 1)],
        )
        self._db.execute(
            "UPDATE games SET (started_at, seal, disclosed, plan) = (?1, ?2, ?3, ?4) "
            "WHERE number = ?5 AND (started_at, seal, disclosed) IS NOT (?1, ?2, ?3)",
            (
                table.started_at,
                table.seal,
                table.disclosed,
                msgpack.encode(table.plan),
                table.number,
            ),
        )
        if saved // SNAPSHOT_EVERY != total // SNAPSHOT_EVERY:
            snapshot = msgpack.encode(table.match.snapshot())
            self._db.execute("REPLACE INTO snapshots VALUES (?, ?)", (table.number, snapshot))
        if request := table.unsaved_request:
            self._db.execute("INSERT INTO requests VALUES (?, ?, ?)", (table.number, *request))

    def move_requested_as(self, table: Table, request_id: str | None) -> str | None:
        query = "SELECT move FROM requests WHERE game = ? AND id = ?"
        row = self._db.execute(query, (table.number, request_id)).fetchone()
        return str(row["move"]) if row else None

    def open_games(self, player_id: int, most: int) -> list[tuple[Terms, bool]]:
        """Newest first, each with whether it has started."""
        rows = self._db.execute(
            "SELECT terms, started_at FROM games WHERE player = ? AND seal IS NULL "
            "ORDER BY number DESC LIMIT ?",
            (player_id, most),
        )
        return [(msgpack.decode(terms, type=Terms), at is not None) for terms, at in rows]

    def open_races(self) -> list[tuple[str, int]]:
        rows = self._db.execute("SELECT id, player FROM games WHERE seal IS NULL AND is_race")
        return [(game_id, player_id) for game_id, player_id in rows]
