"""The game service: it creates games, takes players' moves, and runs the races' clocks.

Every read or change of a game happens inside `_locked`, which saves before any reply or
notification. So no state that a player has seen can be lost.
"""

import asyncio
import logging
import secrets
import sqlite3
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from msgspec.structs import replace

from sweep_arcade import replays
from sweep_arcade.board import commitment, new_seed
from sweep_arcade.live_game import Command, LiveGame
from sweep_arcade.match import Match
from sweep_arcade.players import Player
from sweep_arcade.record import Action, GameParams, GameResult, Level
from sweep_arcade.refusals import NotAllowed, Unavailable
from sweep_arcade.solver_process import SolverProcess
from sweep_arcade.standings import record_result, timestamp
from sweep_arcade.state import GameState, state_of
from sweep_arcade.store import GameCache, GameStore
from sweep_arcade.subscriptions import Subscriptions
from sweep_core.game.geometry import Shape
from sweep_core.game.position import Position

LONGEST_TICK_S = 0.9  # under the cadence, so that a race's clock notices its start in time

log = logging.getLogger(__name__)


class GameService:
    def __init__(
        self, db: sqlite3.Connection, clock: Callable[[], float], solver: SolverProcess
    ) -> None:
        self.store = GameStore(db)
        self.subscriptions = Subscriptions()
        self._db = db
        self._clock = clock
        self._solver = solver
        self._cache = GameCache(self.store, clock)
        self._race_clocks: set[asyncio.Task[None]] = set()

    async def resume_races(self) -> None:
        for game_id, player_id in self.store.open_races():
            game = self._cache.find(game_id, player_id)
            game.resume(self._clock())
            await self._save(game)
            self._start_clock(game_id, player_id)

    def create(self, player: Player, shape: Shape, opponent: Level | None) -> GameState:
        now, seeds = self._clock(), [new_seed() for _ in range(2 if opponent else 1)]
        commitments = tuple(map(commitment, seeds))
        game_id = secrets.token_hex(8)
        terms = GameParams(game_id, player.name, timestamp(now), str(shape), opponent, commitments)
        with self._db:
            game = self.store.create(player.id, Match(terms, seeds), seeds)
        self._cache.keep(game)
        if opponent:
            self._start_clock(game_id, player.id)
        self.subscriptions.publish(game, now)
        return state_of(game, now)

    async def get(self, player: Player, game_id: str) -> GameState:
        async with self._locked(game_id, player.id) as (game, now):
            pass
        return state_of(game, now)

    async def watch(self, player: Player, game_id: str) -> AsyncIterator[GameState]:
        """Yield the game now and after each change, and the first state of each new game."""
        with self.subscriptions.subscribe(player.id, game_id) as subscription:
            yield await self.get(player, game_id)
            async for state in subscription.states():
                yield state

    async def play(self, player: Player, game_id: str, command: Command) -> GameState:
        async with self._locked(game_id, player.id) as (game, now):
            if not command.repeats(self.store.move_for_request(game, command.request_id)):
                cell = command.checked_cell(game)
                if command.action is Action.REVEAL and game.needs_plan:
                    # The opponent plans all its moves before the clock starts.
                    inputs = game.match.shape, game.match.terms.opponent, game.seeds[1], cell
                    game.plan = await self._solver.run("sweep_arcade.opponent:plan", *inputs)
                    now = game.contact_at = self._clock()
                game.play(command.action, cell, now)
                if command.request_id is not None:
                    game.remember_request(command.request_id, command.move)
        return state_of(game, now)

    async def position_for_hint(self, player: Player, game_id: str) -> tuple[Position, GameState]:
        async with self._locked(game_id, player.id) as (game, now):
            game.play(Action.HINT, None, now)
        return game.match.player.position(), state_of(game, now)

    async def skip_to_end(self, player: Player, game_id: str) -> GameState:
        async with self._locked(game_id, player.id) as (game, now):
            if not (game.match.is_race and game.match.player.game.lost):
                raise NotAllowed("only a race in which you have hit a mine can be skipped")
            game.fast_forward()
        return state_of(game, now)

    async def disclose(self, player: Player, game_id: str) -> GameState:
        async with self._locked(game_id, player.id) as (game, now):
            game.disclose()
        return state_of(game, now)

    async def replay(self, player: Player, game_id: str) -> replays.Replay:
        async with self._locked(game_id, player.id) as (game, _):
            result = game.disclose()
        return await self._seal(game, result)

    @asynccontextmanager
    async def _locked(
        self, game_id: str, player_id: int, is_contact: bool = True
    ) -> AsyncIterator[tuple[LiveGame, float]]:
        """Lock a game, bring it up to date, yield it with the time, and save any change."""
        game = self._cache.find(game_id, player_id)
        async with game.lock:
            if game.is_stale:
                raise Unavailable("the game could not be saved; try again")
            now = self._clock()
            if self.subscriptions.is_watching(game):
                game.contact_at = now
            game.catch_up(now)
            if is_contact:
                game.contact_at = now
            try:
                yield game, now
            finally:
                if game.has_unsaved:
                    await self._save(game)

    async def _save(self, game: LiveGame) -> None:
        try:
            replay = await self._seal_if_over(game) if game.unsaved else None
            with self._db:
                self.store.save(game)
                if replay:
                    record_result(self._db, game.player_id, replay, self._clock())
        except BaseException:
            self._cache.discard(game)  # it is ahead of the disk; the next request reloads it
            raise
        game.mark_saved()
        self.subscriptions.publish(game, self._clock())

    async def _seal_if_over(self, game: LiveGame) -> replays.Replay | None:
        """Seal a game that has just ended. It stays ranked only if its replay verifies."""
        game.seal = None
        if (result := game.match.result) is None:
            return None
        replay = await self._seal(game, result)
        game.seal = replay.seal
        if not result.unranked:
            try:
                await asyncio.to_thread(replays.verify, replay)
            except replays.AlteredReplay as error:
                log.error("game %s is left off the leaderboards: %s", game.id, error)
                return replace(replay, result=replace(result, unranked="its replay did not verify"))
        return replay

    async def _seal(self, game: LiveGame, result: GameResult) -> replays.Replay:
        events = self.store.events(game.number) + game.unsaved
        return await asyncio.to_thread(replays.seal, game.match.terms, events, result, game.seeds)

    def _start_clock(self, game_id: str, player_id: int) -> None:
        task = asyncio.create_task(self._run_clock(game_id, player_id))
        self._race_clocks.add(task)
        task.add_done_callback(self._race_clocks.discard)

    async def _run_clock(self, game_id: str, player_id: int) -> None:
        while True:
            wait_s = LONGEST_TICK_S
            try:
                async with self._locked(game_id, player_id, is_contact=False) as (game, now):
                    if game.match.result:
                        return
                    wait_s = min(wait_s, game.wait_s(now))
            except (sqlite3.Error, Unavailable) as error:
                log.error("race %s could not be saved: %s", game_id, error)
            await asyncio.sleep(wait_s)
