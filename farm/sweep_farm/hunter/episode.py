"""One Mine Hunter episode, played with a classic policy and no I/O.

A flag uncovers nothing, so it never helps to place one early, and the win needs no safe cell dug.
The agent therefore digs only until every mine is known, and then flags them all.
"""

from sweep_core.errors import InputError
from sweep_core.game.geometry import Cell, Shape
from sweep_core.game.layout import FirstClick
from sweep_core.game.position import COVERED, FLAGGED, Position
from sweep_core.hunter.mine_pb2 import DIG, PLACE_FLAG, MineAction, MineState
from sweep_core.hunter.protocol import ProtocolError, read_rows
from sweep_core.solver import Policy
from sweep_core.solver.clues import ContradictionError


class Episode:
    def __init__(self, policy: Policy, opening: MineState) -> None:
        # Some hosts never lower `flagsLeft`, so it is believed only in the opening state.
        try:
            self.shape = Shape(opening.width, opening.height, opening.flagsLeft)
        except InputError as error:
            raise ProtocolError(str(error)) from None
        self._policy = policy
        self._action = DIG
        self._plan: list[Cell] = []  # last first
        self._moves = 0

    def move(self, state: MineState) -> MineAction:
        position = read_rows(state, self.shape)
        cell = self._next_planned(position)
        if cell is None:
            self._make_plan(position)
            cell = self._next_planned(position)
        self._moves += 1
        if cell is None or self._moves > self.shape.cells:
            raise ProtocolError("an episode goes on after its last possible move")
        x, y = self.shape.xy(cell)
        return MineAction(x=x, y=y, action=self._action)

    def _next_planned(self, position: Position) -> Cell | None:
        while self._plan:
            if position.cells[cell := self._plan.pop()] == COVERED:  # else a flood has opened it
                return cell
        return None

    def _make_plan(self, position: Position) -> None:
        shape, cells = self.shape, position.cells
        if cells.count(COVERED) + cells.count(FLAGGED) == shape.mines:
            self._action = PLACE_FLAG
            self._plan = [cell for cell, shown in enumerate(cells) if shown == COVERED]
        elif cells.count(COVERED) == shape.cells:
            self._action, self._plan = DIG, [self._policy.first_click(shape, FirstClick.NONE)]
        else:
            try:
                reveal, mines, _ = self._policy.choose(position)
            except ContradictionError:
                raise ProtocolError(f"a state fits no {shape} board") from None
            all_known = len(mines) == shape.mines
            self._action = PLACE_FLAG if all_known else DIG
            self._plan = list(reversed(mines if all_known else reveal))
