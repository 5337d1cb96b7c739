"""The devices that are watching games, and what each has yet to be told."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

from sweep_arcade.state import GameState, state_of
from sweep_arcade.table import Table


class Watcher:
    def __init__(self, game_id: str) -> None:
        self.game_id = game_id
        # The latest of the watched game and of new ones: a slow device cannot pile states up.
        self._news: dict[bool, GameState] = {}
        self._woken = asyncio.Event()
        self._dismissed = False

    def tell(self, state: GameState) -> None:
        self._news[state.id == self.game_id] = state
        self._woken.set()

    def dismiss(self) -> None:
        self._dismissed = True
        self._woken.set()

    async def states(self) -> AsyncIterator[GameState]:
        while not self._dismissed:
            await self._woken.wait()
            self._woken.clear()
            while self._news:
                yield self._news.pop(next(iter(self._news)))


class Audience:
    def __init__(self) -> None:
        self._watchers: dict[int, set[Watcher]] = {}

    @contextmanager
    def join(self, player_id: int, game_id: str) -> Iterator[Watcher]:
        watcher, devices = Watcher(game_id), self._watchers.setdefault(player_id, set())
        devices.add(watcher)
        try:
            yield watcher
        finally:
            devices.remove(watcher)
            if not devices:
                del self._watchers[player_id]

    def is_watching(self, table: Table) -> bool:
        return any(each.game_id == table.id for each in self._watchers.get(table.player_id, ()))

    def tell(self, table: Table, now: float) -> None:
        is_new = table.match.progress.events == 0
        for watcher in self._watchers.get(table.player_id, ()):
            if is_new or watcher.game_id == table.id:
                watcher.tell(state_of(table, now))

    def dismiss(self) -> None:
        for watchers in self._watchers.values():
            for watcher in watchers:
                watcher.dismiss()
