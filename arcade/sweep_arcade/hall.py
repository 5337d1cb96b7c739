"""The hall of tables: it seats players, takes their moves, and keeps the races' clocks.

Whatever looks at a game or changes it does so inside `_sitting`, which saves before anyone is
answered or told. So no state that a player has seen can be lost.
"""

import asyncio
import logging
import secrets
import sqlite3
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from msgspec.structs import replace

from sweep_arcade import replays
from sweep_arcade.audience import Audience
from sweep_arcade.command import Command
from sweep_arcade.dealing import commitment, new_seed
from sweep_arcade.match import Match
from sweep_arcade.players import Player
from sweep_arcade.record import Action, Level, Result, Terms
from sweep_arcade.refusals import NotAllowed, Unavailable
from sweep_arcade.seating import Seating
from sweep_arcade.standings import record_result, timestamp
from sweep_arcade.state import GameState, state_of
from sweep_arcade.store import GameStore
from sweep_arcade.table import Table
from sweep_arcade.thinker import Thinker
from sweep_core.game.geometry import Shape
from sweep_core.game.position import Position

LONGEST_TICK_S = 0.9  # under the cadence, so that a race's clock notices its start in time

log = logging.getLogger(__name__)


class Hall:
    def __init__(self, db: sqlite3.Connection, clock: Callable[[], float], rival: Thinker) -> None:
        self.store = GameStore(db)
        self.audience = Audience()
        self._db = db
        self._clock = clock
        self._rival = rival
        self._seating = Seating(self.store, clock)
        self._race_clocks: set[asyncio.Task[None]] = set()

    async def resume_races(self) -> None:
        for game_id, player_id in self.store.open_races():
            table = self._seating.find(game_id, player_id)
            table.resume(self._clock())
            await self._save(table)
            self._start_clock(game_id, player_id)

    def create(self, player: Player, shape: Shape, opponent: Level | None) -> GameState:
        now, seeds = self._clock(), [new_seed() for _ in range(2 if opponent else 1)]
        commitments = tuple(map(commitment, seeds))
        game_id = secrets.token_hex(8)
        terms = Terms(game_id, player.name, timestamp(now), str(shape), opponent, commitments)
        with self._db:
            table = self.store.create(player.id, Match(terms, seeds), seeds)
        self._seating.keep(table)
        if opponent:
            self._start_clock(game_id, player.id)
        self.audience.tell(table, now)
        return state_of(table, now)

    async def look(self, player: Player, game_id: str) -> GameState:
        async with self._sitting(game_id, player.id) as (table, now):
            pass
        return state_of(table, now)

    async def watch(self, player: Player, game_id: str) -> AsyncIterator[GameState]:
        """The game now and after each change, and the first state of the player's new games."""
        with self.audience.join(player.id, game_id) as watcher:
            yield await self.look(player, game_id)
            async for state in watcher.states():
                yield state

    async def play(self, player: Player, game_id: str, command: Command) -> GameState:
        async with self._sitting(game_id, player.id) as (table, now):
            if not command.repeats(self.store.move_requested_as(table, command.request_id)):
                cell = command.checked_cell(table)
                if command.action is Action.REVEAL and table.awaits_plan:
                    # The opponent does all its thinking before the clock starts.
                    terms = table.match.shape, table.match.terms.opponent, table.seeds[1], cell
                    table.plan = await self._rival.run("sweep_arcade.opponent:plan", *terms)
                    now = table.contact_at = self._clock()
                table.play(command.action, cell, now)
                if command.request_id is not None:
                    table.remember_request(command.request_id, command.move)
        return state_of(table, now)

    async def position_for_hint(self, player: Player, game_id: str) -> tuple[Position, GameState]:
        async with self._sitting(game_id, player.id) as (table, now):
            table.play(Action.HINT, None, now)
        return table.match.player.position(), state_of(table, now)

    async def skip_to_end(self, player: Player, game_id: str) -> GameState:
        async with self._sitting(game_id, player.id) as (table, now):
            if not (table.match.is_race and table.match.player.game.lost):
                raise NotAllowed("only a race in which you have hit a mine can be skipped")
            table.run_out()
        return state_of(table, now)

    async def disclose(self, player: Player, game_id: str) -> GameState:
        async with self._sitting(game_id, player.id) as (table, now):
            table.disclose()
        return state_of(table, now)

    async def replay(self, player: Player, game_id: str) -> replays.Replay:
        async with self._sitting(game_id, player.id) as (table, _):
            result = table.disclose()
        return await self._seal(table, result)

    @asynccontextmanager
    async def _sitting(
        self, game_id: str, player_id: int, is_contact: bool = True
    ) -> AsyncIterator[tuple[Table, float]]:
        """Sole use of a table that is up to date, and the time."""
        table = self._seating.find(game_id, player_id)
        async with table.lock:
            if table.is_spoilt:
                raise Unavailable("the game could not be saved; try again")
            now = self._clock()
            if self.audience.is_watching(table):
                table.contact_at = now
            table.catch_up(now)
            if is_contact:
                table.contact_at = now
            try:
                yield table, now
            finally:
                if table.has_unsaved:
                    await self._save(table)

    async def _save(self, table: Table) -> None:
        try:
            replay = await self._conclude(table) if table.unsaved else None
            with self._db:
                self.store.save(table)
                if replay:
                    record_result(self._db, table.player_id, replay, self._clock())
        except BaseException:
            self._seating.discard(table)  # it is ahead of the disk; the next request reloads it
            raise
        table.mark_saved()
        self.audience.tell(table, self._clock())

    async def _conclude(self, table: Table) -> replays.Replay | None:
        """Seal a game that has just ended. It stays ranked only if its replay verifies."""
        table.seal = None
        if (result := table.match.result) is None:
            return None
        replay = await self._seal(table, result)
        table.seal = replay.seal
        if not result.unranked:
            try:
                await asyncio.to_thread(replays.verify, replay)
            except replays.AlteredReplay as error:
                log.error("game %s is left off the leaderboards: %s", table.id, error)
                return replace(replay, result=replace(result, unranked="its replay did not verify"))
        return replay

    async def _seal(self, table: Table, result: Result) -> replays.Replay:
        events = self.store.events(table.number) + table.unsaved
        return await asyncio.to_thread(replays.seal, table.match.terms, events, result, table.seeds)

    def _start_clock(self, game_id: str, player_id: int) -> None:
        task = asyncio.create_task(self._run_clock(game_id, player_id))
        self._race_clocks.add(task)
        task.add_done_callback(self._race_clocks.discard)

    async def _run_clock(self, game_id: str, player_id: int) -> None:
        while True:
            wait_s = LONGEST_TICK_S
            try:
                async with self._sitting(game_id, player_id, is_contact=False) as (table, now):
                    if table.match.result:
                        return
                    wait_s = min(wait_s, table.wait_s(now))
            except (sqlite3.Error, Unavailable) as error:
                log.error("race %s could not be saved: %s", game_id, error)
            await asyncio.sleep(wait_s)
