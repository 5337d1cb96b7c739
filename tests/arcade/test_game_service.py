"""The game service on a real database, with a clock that the tests set."""

import asyncio
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from sweep_arcade import store
from sweep_arcade.board import deal
from sweep_arcade.database import FILE_NAME, open_database
from sweep_arcade.game_service import GameService
from sweep_arcade.limits import RateLimit
from sweep_arcade.live_game import Command
from sweep_arcade.players import Players
from sweep_arcade.record import Action, Level
from sweep_arcade.refusals import NotAllowed, NotFound, RateLimited
from sweep_arcade.replays import verify
from sweep_arcade.standings import finished_games, leaderboard
from sweep_core.errors import InputError
from sweep_core.game.geometry import BEGINNER, EXPERT

DATA = Path("data")
OPEN = Command(Action.REVEAL, 4, 4)


class Harness:
    """A service and a player. Also stands in for a slow solver that flags one mine on and off."""

    def __init__(self, db):
        self.db, self.now = db, 1_800_000_000.0
        self.players = Players(db, lambda: self.now)
        self.player, _ = self.players.create("Ada")
        self.restart()

    def restart(self):
        self.games = GameService(self.db, lambda: self.now, self)

    async def run(self, work, shape, level, seed, opening):
        self.now += 200
        return [(Action.FLAG, deal(shape, seed, opening).mines[0])] * 900

    def new(self, shape=BEGINNER, opponent=None):
        self.id = self.games.create(self.player, shape, opponent).id

    async def play(self, command):
        return await self.games.play(self.player, self.id, command)

    async def state(self):
        return await self.games.get(self.player, self.id)

    def squares(self, mines):
        layout = self.games.store.load(self.id, self.player.id).match.player.layout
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
def harness():
    with open_database(DATA) as db:
        yield Harness(db)


pytestmark = pytest.mark.anyio


async def test_a_game_loads_from_its_snapshot_and_the_events_after_it(harness, monkeypatch):
    monkeypatch.setattr(store, "MAX_CACHED_CELLS", 0)
    harness.new(EXPERT)
    await harness.play(OPEN)
    for row, col in harness.squares(mines=True)[:60]:
        state = await harness.play(Command(Action.FLAG, row, col))
    with harness.db:
        assert harness.db.execute("DELETE FROM events WHERE number <= 50").rowcount == 50
    assert await harness.state() == state
    for _ in range(60):
        state = await harness.play(Command(Action.UNDO))
    assert state.flags == 0


async def test_a_move_that_cannot_be_saved_did_not_happen(harness):
    harness.new()
    before = await harness.play(OPEN)
    flag = Command(Action.FLAG, *harness.squares(mines=True)[0], request_id="once")
    harness.db.execute("PRAGMA query_only = ON")
    with pytest.raises(sqlite3.OperationalError):
        await harness.play(flag)
    harness.db.execute("PRAGMA query_only = OFF")
    assert await harness.state() == before
    assert (await harness.play(flag)).flags == 1


async def test_copies_of_a_request_that_arrive_together_are_played_once(harness):
    harness.new()
    flag = Command(Action.FLAG, 0, 0, request_id="once", revision=0)
    states = await asyncio.gather(*(harness.play(flag) for _ in range(4)))
    assert {(state.flags, state.revision) for state in states} == {(1, 1)}


async def test_a_request_that_did_nothing_does_nothing_when_repeated(harness):
    harness.new()
    blocked = Command(Action.REVEAL, 0, 0, request_id="blocked")
    for command in Command(Action.FLAG, 0, 0), blocked, Command(Action.FLAG, 0, 0), blocked:
        state = await harness.play(command)
    assert state.status == "ready"


async def test_a_log_that_does_not_verify_stays_off_the_leaderboard(harness):
    for is_tampered in True, False:
        harness.new(EXPERT)
        await harness.play(OPEN)
        safe = harness.squares(mines=False)
        harness.now += 5 if is_tampered else 7
        if is_tampered:
            with harness.db:
                harness.db.execute("UPDATE events SET action = 'flag'")
        assert (await harness.clear(safe)).status == "won"
    (entry,) = leaderboard(harness.db, EXPERT, None, "all", 1)["entries"]
    assert (entry["wins"], entry["best_ms"]) == (1, 7000)


async def test_a_loss_can_be_undone_until_the_mines_are_shown_but_stays_on_the_record(harness):
    harness.new(EXPERT)
    await harness.play(OPEN)
    explode = Command(Action.REVEAL, *harness.squares(mines=True)[0])
    lost = await harness.play(explode)
    assert (lost.status, lost.mine_cells, lost.can_undo) == ("lost", None, True)
    undone = await harness.play(Command(Action.UNDO))
    assert (undone.status, undone.ranked, undone.seal) == ("playing", False, None)

    await harness.play(explode)
    shown = await harness.games.disclose(harness.player, harness.id)
    assert shown.mine_cells == harness.squares(mines=True)
    harness.restart()
    with pytest.raises(NotAllowed, match="mines have been shown"):
        await harness.play(Command(Action.UNDO))
    (game,) = finished_games(harness.db, harness.player.id)
    assert (game["outcome"], game["unranked"]) == ("lost", None)


async def test_the_opponent_plans_before_the_clock_starts(harness):
    harness.new(opponent=Level.BEST)
    state = await harness.play(OPEN)
    assert (state.status, state.elapsed_ms, state.events) == ("playing", 0, 1)


async def test_a_watched_race_is_in_contact_and_a_deserted_one_is_lost(harness):
    harness.new(EXPERT, Level.BEST)
    await harness.play(OPEN)
    stream = harness.games.watch(harness.player, harness.id)
    await anext(stream)
    harness.now += 100
    assert (await harness.state()).status == "playing"
    await stream.aclose()
    harness.now += 100
    state = await harness.state()
    assert (state.status, state.reason, state.elapsed_ms) == ("lost", "absent", 130_000)


async def test_a_race_goes_on_unranked_after_an_outage(harness):
    harness.new(EXPERT, Level.BEST)
    await harness.play(OPEN)
    harness.now += 3
    await harness.state()
    harness.now += 3600
    harness.restart()
    await harness.games.resume_races()
    harness.now += 2
    state = await harness.clear(harness.squares(mines=False))
    assert (state.status, state.elapsed_ms) == ("won", 5000)
    assert "restarted" in state.unranked
    verify(await harness.games.replay(harness.player, harness.id))


def test_a_pairing_code_works_once_as_typed_and_not_for_long(harness):
    code = harness.players.offer_pairing(harness.player)
    _, token = harness.players.pair(f" {code.lower().replace('-', ' ')}\n")
    assert harness.players.authenticate(token) == harness.player
    with pytest.raises(NotFound):
        harness.players.pair(code)
    code = harness.players.offer_pairing(harness.player)
    harness.now += 600
    with pytest.raises(NotFound):
        harness.players.pair(code)


def test_a_rate_limit_passes_a_burst_and_then_refills(harness):
    limit = RateLimit("things", 250, lambda: harness.now)
    for _ in range(2):
        for _ in range(250):
            limit.spend("one")
        with pytest.raises(RateLimited, match="try again in 1 s"):
            limit.spend("one")
        limit.spend("another")
        harness.now += 121


def test_a_second_arcade_cannot_share_the_folder(harness):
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
