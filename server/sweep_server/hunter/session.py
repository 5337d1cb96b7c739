"""One agent's run of episodes: moves in, frames out, and no I/O."""

from random import Random
from uuid import uuid4

from sweep_core.game.geometry import Shape
from sweep_core.game.hunter import HunterGame
from sweep_core.game.layout import Layout
from sweep_core.hunter.frames import ProtocolError, frame
from sweep_core.hunter.mine_pb2 import (
    CONTINUE,
    DIG,
    LOSE,
    PLACE_FLAG,
    WIN,
    MineAction,
    MineResult,
    MineState,
)
from sweep_core.hunter.rows import write_rows
from sweep_server.hunter.scoreboard import Scoreboard


class OffBoardError(ProtocolError):
    pass


class Session:
    def __init__(self, shape: Shape, rng: Random, scoreboard: Scoreboard) -> None:
        self._shape = shape
        self._rng = rng
        self._scoreboard = scoreboard
        self._state = MineState(sessionID=str(uuid4()), width=shape.width, height=shape.height)
        self._deal()

    def state(self) -> bytes:
        self._state.flagsLeft = self._game.flags_left
        write_rows(self._state, self._game.view)
        return frame(self._state)

    def answer(self, move: MineAction) -> bytes:
        """The move's result, and the state that follows it."""
        game, x, y, action = self._game, move.x, move.y, move.action
        if not self._shape.contains(x, y):
            raise OffBoardError(f"({x}, {y}) is off the board")
        if action == DIG:
            game.dig(self._shape.cell(x, y))
        elif action == PLACE_FLAG:
            game.flag(self._shape.cell(x, y))
        else:
            raise ProtocolError(f"action {action} is neither PLACE_FLAG nor DIG")
        self._scoreboard.moves += 1
        self.is_mid_episode = True
        signal = LOSE if game.lost else WIN if game.won else CONTINUE
        if signal != CONTINUE:
            self._scoreboard.record(game.won)
            self._deal()
        return frame(MineResult(x=x, y=y, action=action, signal=signal)) + self.state()

    def _deal(self) -> None:
        self._game = HunterGame(Layout.random(self._shape, self._rng))
        self._state.episodeID = str(uuid4())
        self.is_mid_episode = False
