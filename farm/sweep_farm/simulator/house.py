"""The server's side of one board."""

from random import Random

from sweep_core.game.contest import MINE_QUESTION_FAILURE_RATE, AlreadyHitError, ContestBoard
from sweep_core.wire import Endpoint
from sweep_farm.strategy import Reply, Request

_HIT, _FLAG = Endpoint.HIT, Endpoint.FLAG
_BLANK, _VALUE = Endpoint.IS_SPACE_BLANK, Endpoint.GET_SPACE_VALUE


def answer(board: ContestBoard, request: Request, luck: Random) -> Reply:
    """Apply the request, as the server does on its arrival."""
    endpoint, cell = request
    value, mine = board.layout.values[cell], bool(board.layout.is_mine[cell])
    try:
        if endpoint is _HIT:
            board.hit(cell)
            return Reply(endpoint, cell, value, mine)
        if endpoint is _FLAG:
            return Reply(endpoint, cell, board.toggle_flag(cell))
    except AlreadyHitError:
        return Reply(endpoint, cell, None)
    if endpoint is _BLANK:
        return Reply(endpoint, cell, value == 0)
    if endpoint is _VALUE:
        return Reply(endpoint, cell, value)
    return Reply(endpoint, cell, None if luck.random() < MINE_QUESTION_FAILURE_RATE else mine)
