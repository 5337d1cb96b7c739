"""The hall on a real database, with a clock that the tests set."""

import asyncio
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from sweep_arcade import seating
from sweep_arcade.command import Command
from sweep_arcade.database import FILE_NAME, open_database
from sweep_arcade.dealing import deal
from sweep_arcade.hall import Hall
from sweep_arcade.history import finished_games
from sweep_arcade.limits import RateLimit
from sweep_arcade.players import Players
from sweep_arcade.record import Action, Level
from sweep_arcade.refusals import NotAllowed, NotFound, TooFast
from sweep_arcade.replays import verify
from sweep_arcade.standings import leaderboard
from sweep_core.errors import InputError
from sweep_core.game.geometry import BEGINNER, EXPERT

DATA = Path("data")
OPEN = Command(Action.REVEAL, 4, 4)


class Room:
    """Also stands in for the opponent: a slow thinker that flags one mine on and off."""

    def __init__(self, db):
        self.db, self.now = db, 1_800_000_000.0
        self.players = Players(db, lambda: self.now)
        self.player, _ = self.players.create("Ada")
        self.restart()

    def restart(self):
        self.hall = Hall(self.db, lambda: self.now, self)

    async def run(self, work, shape, level, seed, opening):
        self.now += 200
        return [(Action.FLAG, deal(shape, seed, opening).mines[0])] * 900

    def new(self, shape=BEGINNER, opponent=None):
        self.id = self.hall.create(self.player, shape, opponent).id

    async def play(self, command):
        return await self.hall.play(self.player, self.id, command)

    async def look(self):
        return await self.hall.look(self.player, self.id)

    def squares(self, mines):
        layout = self.hall.store.load(self.id, self.player.id).match.player.layout
        width = layout.shape.width
        return [divmod(cell, width) for cell, held in enumerate(layout.is_mine) if held == mines]

    async def clear(self, squares):
        for row, col in squares:
            if (state := await self.play(Command(Action.REVEAL, row, col))).status != "playing":
                return state
        raise AssertionError("the game did not end")


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def room():
    with open_database(DATA) as db:
        yield Room(db)


pytestmark = pytest.mark.anyio


async def test_a_game_loads_from_its_snapshot_and_the_events_after_it(room, monkeypatch):
    monkeypatch.setattr(seating, "CELLS_KEPT", 0)
    room.new(EXPERT)
    await room.play(OPEN)
    for row, col in room.squares(mines=True)[:60]:
        state = await room.play(Command(Action.FLAG, row, col))
    with room.db:
        assert room.db.execute("DELETE FROM events WHERE number <= 50").rowcount == 50
    assert await room.look() == state
    for _ in range(60):
        state = await room.play(Command(Action.UNDO))
    assert state.flags == 0


async def test_a_move_that_cannot_be_saved_did_not_happen(room):
    room.new()
    before = await room.play(OPEN)
    flag = Command(Action.FLAG, *room.squares(mines=True)[0], request_id="once")
    room.db.execute("PRAGMA query_only = ON")
    with pytest.raises(sqlite3.OperationalError):
        await room.play(flag)
    room.db.execute("PRAGMA query_only = OFF")
    assert await room.look() == before
    assert (await room.play(flag)).flags == 1


async def test_copies_of_a_request_that_arrive_together_are_played_once(room):
    room.new()
    flag = Command(Action.FLAG, 0, 0, request_id="once", revision=0)
    states = await asyncio.gather(*(room.play(flag) for _ in range(4)))
    assert {(state.flags, state.revision) for state in states} == {(1, 1)}


async def test_a_request_that_did_nothing_does_nothing_when_repeated(room):
    room.new()
    blocked = Command(Action.REVEAL, 0, 0, request_id="blocked")
    for command in Command(Action.FLAG, 0, 0), blocked, Command(Action.FLAG, 0, 0), blocked:
        state = await room.play(command)
    assert state.status == "ready"


async def test_a_log_that_does_not_verify_stays_off_the_leaderboard(room):
    for is_tampered in True, False:
        room.new(EXPERT)
        await room.play(OPEN)
        safe = room.squares(mines=False)
        room.now += 5 if is_tampered else 7
        if is_tampered:
            with room.db:
                room.db.execute("UPDATE events SET action = 'flag'")
        assert (await room.clear(safe)).status == "won"
    (entry,) = leaderboard(room.db, EXPERT, None, "all", 1)["entries"]
    assert (entry["wins"], entry["best_ms"]) == (1, 7000)


async def test_a_loss_can_be_undone_until_the_mines_are_shown_but_stays_on_the_record(room):
    room.new(EXPERT)
    await room.play(OPEN)
    explode = Command(Action.REVEAL, *room.squares(mines=True)[0])
    lost = await room.play(explode)
    assert (lost.status, lost.mine_cells, lost.can_undo) == ("lost", None, True)
    undone = await room.play(Command(Action.UNDO))
    assert (undone.status, undone.ranked, undone.seal) == ("playing", False, None)

    await room.play(explode)
    shown = await room.hall.disclose(room.player, room.id)
    assert shown.mine_cells == room.squares(mines=True)
    room.restart()
    with pytest.raises(NotAllowed, match="mines have been shown"):
        await room.play(Command(Action.UNDO))
    (game,) = finished_games(room.db, room.player.id)
    assert (game["outcome"], game["unranked"]) == ("lost", None)


async def test_the_opponent_thinks_off_the_clock(room):
    room.new(opponent=Level.BEST)
    state = await room.play(OPEN)
    assert (state.status, state.elapsed_ms, state.events) == ("playing", 0, 1)


async def test_a_watched_race_is_in_contact_and_a_deserted_one_is_lost(room):
    room.new(EXPERT, Level.BEST)
    await room.play(OPEN)
    stream = room.hall.watch(room.player, room.id)
    await anext(stream)
    room.now += 100
    assert (await room.look()).status == "playing"
    await stream.aclose()
    room.now += 100
    state = await room.look()
    assert (state.status, state.reason, state.elapsed_ms) == ("lost", "absent", 130_000)


async def test_a_race_goes_on_unranked_after_an_outage(room):
    room.new(EXPERT, Level.BEST)
    await room.play(OPEN)
    room.now += 3
    await room.look()
    room.now += 3600
    room.restart()
    await room.hall.resume_races()
    room.now += 2
    state = await room.clear(room.squares(mines=False))
    assert (state.status, state.elapsed_ms) == ("won", 5000)
    assert "restarted" in state.unranked
    verify(await room.hall.replay(room.player, room.id))


def test_a_pairing_code_works_once_as_typed_and_not_for_long(room):
    code = room.players.offer_pairing(room.player)
    _, token = room.players.pair(f" {code.lower().replace('-', ' ')}\n")
    assert room.players.holder_of(token) == room.player
    with pytest.raises(NotFound):
        room.players.pair(code)
    code = room.players.offer_pairing(room.player)
    room.now += 600
    with pytest.raises(NotFound):
        room.players.pair(code)


def test_a_rate_limit_passes_a_burst_and_then_refills(room):
    limit = RateLimit("things", 250, lambda: room.now)
    for _ in range(2):
        for _ in range(250):
            limit.spend("one")
        with pytest.raises(TooFast, match="try again in 1 s"):
            limit.spend("one")
        limit.spend("another")
        room.now += 121


def test_a_second_arcade_cannot_share_the_folder(room):
    with pytest.raises(InputError, match="another arcade"), open_database(DATA):
        pass


def test_a_newer_or_foreign_database_is_refused_and_left_alone():
    DATA.mkdir()
    with closing(sqlite3.connect(DATA / FILE_NAME)) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="format version 2"), open_database(DATA):
        pass
    (DATA / FILE_NAME).write_text("a shopping list")
    with pytest.raises(InputError, match="not a database"), open_database(DATA):
        pass
    assert (DATA / FILE_NAME).read_text() == "a shopping list"
