"""What each request does and when it is answered. No sockets and no clock: time is passed in."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from random import Random

from sweep_core.game.contest import MINE_QUESTION_FAILURE_RATE, AlreadyHitError
from sweep_core.game.geometry import Cell
from sweep_core.settings import Settings
from sweep_core.wire import MOVES, Endpoint
from sweep_server.contest import models
from sweep_server.contest.boards import Boards, OpenBoard, RefusalError

# When the reply is due, its status, and its content or a function to call for it at that time.
Ruling = tuple[float, int, object]
_SpaceRule = Callable[[OpenBoard, Cell, int, int], tuple[int, object]]


@dataclass(slots=True)
class Totals:
    won: float = 0.0
    lost: float = 0.0
    checked: int = 0
    perfect: int = 0

    @property
    def score(self) -> float:
        return self.won - self.lost


class Referee:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.boards = Boards(settings)
        self.totals = Totals()
        # Never the layouts' generator: a player can time the waits.
        self._rng = Random()
        self._space_rules: dict[Endpoint, _SpaceRule] = {
            Endpoint.HIT: self._hit,
            Endpoint.FLAG: self._flag,
            Endpoint.IS_SPACE_BLANK: self._is_space_blank,
            Endpoint.GET_SPACE_VALUE: self._get_space_value,
            Endpoint.IS_SPACE_A_MINE: self._is_space_a_mine,
        }

    def rule(self, now: float, endpoint: Endpoint, key: str, x: int, y: int) -> Ruling:
        """Apply a request that arrived at `now`. An endpoint ignores arguments it does not take.

        `key` is the board's id or, to deal one, a ticket, which may be empty.
        """
        wait = self.settings.latency[endpoint].draw_s(self._rng)
        due = now + wait
        try:
            if space_rule := self._space_rules.get(endpoint):
                board, shape = self.boards.find(key), self.settings.shape
                if not shape.contains(x, y):
                    raise RefusalError(f"the space is off the {shape.width}x{shape.height} board")
                status, content = space_rule(board, shape.cell(x, y), x, y)
                if due > board.idle_from:
                    board.idle_from = due
                if due > board.moves_due and endpoint in MOVES:
                    board.moves_due = due
                return due, status, content
            if endpoint is Endpoint.BOARD:
                return due, 200, self._new_board(now, due, key)
            if endpoint is Endpoint.CHECK:
                board = self.boards.close(key)
                return max(now, board.moves_due) + wait, 200, partial(self._score_board, board)
            return due, 200, self._running_score
        except RefusalError as refusal:
            return now, 400, {"detail": str(refusal)}
        except AlreadyHitError:
            return now, 400, {"detail": "the space is already hit"}

    def _new_board(self, now: float, due: float, ticket: str) -> models.NewBoard:
        shape = self.settings.shape
        return {
            "id": self.boards.deal(now, due, ticket),
            "spaces": None,
            "settings": {"length": shape.width, "height": shape.height, "mines": shape.mines},
        }

    def _score_board(self, board: OpenBoard) -> models.CheckedBoard:
        points, won, lost, perfect = board.score()
        self.boards.release()
        self.totals.won += won
        self.totals.lost += lost
        self.totals.checked += 1
        self.totals.perfect += perfect
        return {
            "score": int(self.totals.score),
            "board": {"points": points, "won": won, "lost": lost, "perfect": perfect},
        }

    def _running_score(self) -> models.Score:
        return {"score": int(self.totals.score)}

    def _hit(self, board: OpenBoard, cell: Cell, x: int, y: int) -> tuple[int, models.HitSpace]:
        board.hit(cell)
        value = board.layout.values[cell]
        kind: models.SpaceType = (
            "MINE" if board.layout.is_mine[cell] else "VALUE" if value else "BLANK"
        )
        return 200, {"x": x, "y": y, "value": value, "type": kind, "hit": True, "flagged": False}

    def _flag(
        self, board: OpenBoard, cell: Cell, x: int, y: int
    ) -> tuple[int, models.FlaggedSpace]:
        flagged = board.toggle_flag(cell)
        return 200, {"x": x, "y": y, "value": None, "type": None, "hit": None, "flagged": flagged}

    def _is_space_blank(self, board: OpenBoard, cell: Cell, *_: int) -> tuple[int, models.YesOrNo]:
        return 200, {"answer": board.layout.values[cell] == 0}

    def _get_space_value(self, board: OpenBoard, cell: Cell, *_: int) -> tuple[int, models.Value]:
        return 200, {"answer": board.layout.values[cell]}

    def _is_space_a_mine(
        self, board: OpenBoard, cell: Cell, *_: int
    ) -> tuple[int, models.YesOrNo | models.Problem]:
        if self._rng.random() < MINE_QUESTION_FAILURE_RATE:
            return 503, {"detail": "the mine detector is unavailable; ask again"}
        return 200, {"answer": bool(board.layout.is_mine[cell])}
