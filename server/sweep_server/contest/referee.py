"""Applies each request and decides when it is answered. No sockets or clock: time is passed in."""

from functools import partial
from random import Random

from sweep_core.game.contest import SPACE_RULES, AlreadyHitError
from sweep_core.settings import Settings
from sweep_core.wire import QUESTIONS, Endpoint, FailureReason, RefusalReason
from sweep_server.contest import models
from sweep_server.contest.boards import Boards, OpenBoard, RefusalError
from sweep_server.contest.totals import Totals, TotalsByTicket

# When the reply is due, its status, and its content or a function to call for it at that time.
Ruling = tuple[float, int, object]

# Python 3.11 takes as long to find an enum's member on its class as to call a function.
_HIT, _FLAG, _SCORE = Endpoint.HIT, Endpoint.FLAG, Endpoint.SCORE

_INJECTED = {"detail": f"{FailureReason.INJECTED}; the request was not applied"}


class Referee:
    def __init__(self, settings: Settings) -> None:
        self.totals = Totals()
        self.ticket_totals = TotalsByTicket()
        self.boards = Boards(settings, self.ticket_totals.count_deal)
        # Never the layouts' generator: a player can time the waits.
        self._rng = Random()
        self.apply(settings)

    def apply(self, settings: Settings) -> None:
        """Rule by these settings from now on. Their board's shape must be the same."""
        self.settings = settings
        self.boards.apply(settings)
        self._draws = {
            endpoint: (settings.latency[endpoint].sample, settings.error_share[endpoint])
            for endpoint in settings.latency
        }

    def rule(self, now: float, endpoint: Endpoint, key: str, x: int, y: int) -> Ruling:
        """Apply a request that got its handler at `now`. An endpoint ignores what it does not take.

        `key` is the board's id or, to deal one, a ticket, which may be empty.
        """
        draw_wait, error_share = self._draws[endpoint]
        wait = draw_wait(self._rng)
        due = now + wait
        if error_share and self._rng.random() < error_share:
            return due, 500, _INJECTED
        try:
            if space_rule := SPACE_RULES.get(endpoint):
                board, shape = self.boards.find(key), self.settings.shape
                if not (0 <= x < shape.width and 0 <= y < shape.height):  # inlined for speed
                    raise RefusalError(f"the space is off the {shape.width}x{shape.height} board")
                cell = shape.cell(x, y)
                answer = space_rule(board, cell, self._rng)
                if due > board.idle_from:
                    board.idle_from = due
                if endpoint in QUESTIONS:
                    if answer is None:
                        return due, 503, {"detail": "the mine detector is unavailable; ask again"}
                    return due, 200, {"answer": answer}
                if due > board.moves_due:
                    board.moves_due = due
                if endpoint is _HIT:
                    kind = "MINE" if board.layout.is_mine[cell] else "VALUE" if answer else "BLANK"
                    return due, 200, {
                        "x": x, "y": y, "value": answer, "type": kind, "hit": True, "flagged": False
                    }  # fmt: skip
                if endpoint is _FLAG:
                    return due, 200, {
                        "x": x, "y": y, "value": None, "type": None, "hit": None, "flagged": answer
                    }  # fmt: skip
            if endpoint is _SCORE:
                return due, 200, self._running_score
            if endpoint is Endpoint.BOARD:
                board_id, due = self.boards.deal(now, due, key)
                return due, 200, self._new_board(board_id)
            if endpoint is Endpoint.CHECK:
                board = self.boards.close(key)
                return max(now, board.moves_due) + wait, 200, partial(self._score_board, board)
            raise NotImplementedError(f"the referee has no rule for {endpoint!r}")
        except RefusalError as refusal:
            return now, 400, {"detail": str(refusal)}
        except AlreadyHitError:
            return now, 400, {"detail": RefusalReason.ALREADY_HIT.value}

    def _new_board(self, board_id: str) -> models.NewBoard:
        shape = self.settings.shape
        return {
            "id": board_id,
            "spaces": None,
            "settings": {"length": shape.width, "height": shape.height, "mines": shape.mines},
        }

    def _score_board(self, board: OpenBoard) -> models.CheckedBoard:
        points, won, lost, perfect = score = board.score()
        self.boards.release()
        self.totals.add(score)
        if board.ticket:
            self.ticket_totals.add(board.ticket, score)
        return {
            "score": int(self.totals.score),
            "board": {"points": points, "won": won, "lost": lost, "perfect": perfect},
        }

    def _running_score(self) -> models.Score:
        return {"score": int(self.totals.score)}
