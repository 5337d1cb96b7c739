"""The boards being played on one server, and which request comes next. No I/O."""

from collections import deque
from collections.abc import Callable
from functools import cache

from sweep_core.messages import Breakdown, Garbled, Requests, read_dealt, read_scored
from sweep_core.wire import Endpoint
from sweep_loadtest.games import Game, Move
from sweep_loadtest.tally import Outcome

# The request's bytes, its move, and its game unless it deals or checks a board.
Turn = tuple[bytes, Move, Game | None]

# Boards in play for each deal in flight, at the least.
_BOARDS_A_DEAL = 8

_requests_to = cache(Requests)


class Table:
    """Games take turns. When all of them are waiting for replies, another board is dealt."""

    def __init__(
        self, url: str, profile: type[Game], on_checked: Callable[[Breakdown | None], None]
    ) -> None:
        self.url = url
        self._profile = profile
        self._on_checked = on_checked
        self._requests = _requests_to(url)
        self._deal: Turn = self._requests.bare("POST", "/board"), (Endpoint.BOARD, 0), None
        self._ready: deque[Game] = deque()
        self._waiting: set[Game] = set()
        self._spent: set[Game] = set()  # waiting, and with no space left to guess
        self._dealing = 0

    @property
    def boards(self) -> int:
        return len(self._ready) + len(self._waiting) + len(self._spent)

    def next_turn(self) -> Turn:
        # Deals cost the most, so a slow server that was sent ever more would never recover.
        while self._ready or (self._waiting and self._dealing * _BOARDS_A_DEAL > self.boards):
            is_hurried = not self._ready
            game = self._waiting.pop() if is_hurried else self._ready.popleft()
            if (move := game.next_move(is_hurried)) is None:
                (self._spent if is_hurried else self._waiting).add(game)
            elif move[0] is Endpoint.CHECK:
                target = f"/check?board_id={game.board_id.decode()}"
                return self._requests.bare("POST", target), move, None
            else:
                self._ready.append(game)
                data = self._requests.on_space(move[0], game.board_id, move[1], game.shape.width)
                return data, move, game
        self._dealing += 1
        return self._deal

    def settle(self, turn: Turn, status: int | None, body: bytes) -> Outcome:
        """Take in a turn's reply; `status` is None if there was none."""
        _, move, game = turn
        self._dealing -= move[0] is Endpoint.BOARD
        if game and (game in self._waiting or game in self._spent):
            self._waiting.discard(game)
            self._spent.discard(game)
            self._ready.append(game)
        try:
            if status == 200:
                if game:
                    game.answered(move, body)
                elif move[0] is Endpoint.BOARD:
                    self._seat(body)
                else:
                    self._on_checked(read_scored(body).board)
                return Outcome.OK
        except Garbled:
            pass
        if status == 400 and move[0] is Endpoint.BOARD:
            return Outcome.REFUSED
        if game and status == 503 and move[0] is Endpoint.IS_SPACE_A_MINE:
            game.unavailable(move)
            return Outcome.UNAVAILABLE
        if game:
            game.failed()
        return Outcome.FAILED

    def give_up(self) -> None:
        """From now on each game's next move is its check."""
        for game in (*self._ready, *self._waiting, *self._spent):
            game.is_given_up = True

    def _seat(self, body: bytes) -> None:
        dealt = read_dealt(body)
        game = self._profile(str(dealt.id), dealt.shape)
        # One endless game is enough, and a second would hold its slot for ever.
        game.is_given_up = game.is_endless and not all(each.is_given_up for each in self._ready)
        self._ready.append(game)
