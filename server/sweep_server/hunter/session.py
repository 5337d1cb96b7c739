"""One agent's run of episodes: moves in, frames out, and no I/O."""

from random import Random
from uuid import uuid4

from sweep_core.game.geometry import Shape
from sweep_core.game.hunter import HunterGame
from sweep_core.game.layout import Layout
from sweep_core.hunter import mine_pb2 as pb
from sweep_core.hunter.protocol import ProtocolError, frame, write_rows
from sweep_server.hunter.stats import HostStats


class OffBoardError(ProtocolError):
    """A move names a cell outside the board."""


class AgentSession:
    def __init__(self, shape: Shape, rng: Random, stats: HostStats) -> None:
        self._shape = shape
        self._rng = rng
        self._stats = stats
        self._state = pb.MineState(sessionID=str(uuid4()), width=shape.width, height=shape.height)
        self._deal()

    def state(self) -> bytes:
        self._state.flagsLeft = self._game.flags_left
        write_rows(self._state, self._game.view)
        return frame(self._state)

    def answer(self, move: pb.MineAction) -> bytes:
        """Apply a move, and return the frames of its result and of the next state."""
        game, x, y, action = self._game, move.x, move.y, move.action
        if not self._shape.contains(x, y):
            raise OffBoardError(f"({x}, {y}) is off the board")
        if action == pb.DIG:
            game.dig(self._shape.cell(x, y))
        elif action == pb.PLACE_FLAG:
            game.flag(self._shape.cell(x, y))
        else:
            raise ProtocolError(f"action {action} is neither PLACE_FLAG nor DIG")
        self._stats.moves += 1
        self.is_mid_episode = True
        signal = pb.LOSE if game.lost else pb.WIN if game.won else pb.CONTINUE
        if signal != pb.CONTINUE:
            self._stats.record(game.won)
            self._deal()
        return frame(pb.MineResult(x=x, y=y, action=action, signal=signal)) + self.state()

    def _deal(self) -> None:
        self._game = HunterGame(Layout.random(self._shape, self._rng))
        self._state.episodeID = str(uuid4())
        self.is_mid_episode = False
