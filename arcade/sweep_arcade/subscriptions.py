"""Publishing games' states to the devices that watch them live."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

from sweep_arcade.live_game import LiveGame
from sweep_arcade.state import GameState, state_of


class Subscription:
    def __init__(self, game_id: str) -> None:
        self.game_id = game_id
        # The latest of the watched game and of new ones: a slow device cannot pile states up.
        self._pending: dict[bool, GameState] = {}
        self._changed = asyncio.Event()
        self._is_closed = False

    def publish(self, state: GameState) -> None:
        self._pending[state.id == self.game_id] = state
        self._changed.set()

    def close(self) -> None:
        self._is_closed = True
        self._changed.set()

    async def states(self) -> AsyncIterator[GameState]:
        while not self._is_closed:
            await self._changed.wait()
            self._changed.clear()
            while self._pending:
                yield self._pending.pop(next(iter(self._pending)))


class Subscriptions:
    def __init__(self) -> None:
        self._by_player: dict[int, set[Subscription]] = {}

    @contextmanager
    def subscribe(self, player_id: int, game_id: str) -> Iterator[Subscription]:
        subscription = Subscription(game_id)
        subscriptions = self._by_player.setdefault(player_id, set())
        subscriptions.add(subscription)
        try:
            yield subscription
        finally:
            subscriptions.remove(subscription)
            if not subscriptions:
                del self._by_player[player_id]

    def is_watching(self, game: LiveGame) -> bool:
        return any(each.game_id == game.id for each in self._by_player.get(game.player_id, ()))

    def publish(self, game: LiveGame, now: float) -> None:
        is_new = game.match.progress.events == 0
        for subscription in self._by_player.get(game.player_id, ()):
            if is_new or subscription.game_id == game.id:
                subscription.publish(state_of(game, now))

    def close(self) -> None:
        for subscriptions in self._by_player.values():
            for subscription in subscriptions:
                subscription.close()
