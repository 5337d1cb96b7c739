"""The contest's workload: deals boards, plays them with one profile, and checks them."""

from collections import deque
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from sweep_core.messages import Garbled, Requests, read_dealt, read_scored
from sweep_core.stats.requests import Outcome
from sweep_core.wire import Endpoint
from sweep_loadtest.engine.workload import (
    CounterExport,
    GeneratorWorkload,
    Increment,
    PreparedRequest,
    RequestSource,
)
from sweep_loadtest.workloads.players import PROFILES, BoardPlayer

# Boards in play for each deal in flight, at the least.
_BOARDS_A_DEAL = 8

_requests_to = cache(Requests)
_METHODS_AND_PATHS = {each.value: (each.method, each.path) for each in Endpoint}


class ContestWorkload(GeneratorWorkload):
    """Names requests by endpoint, and counts "boards", "boards_with_points" and "score"."""

    options: Mapping[str, Mapping[str, Any]] = {
        "--player": {
            "help": "How boards are played",
            "in_form": True,
            "choices": list(PROFILES),
            "default": "realistic",
        }
    }
    request_names = tuple(Endpoint)
    exports = (
        CounterExport("boards", "boards_checked", "Boards checked."),
        CounterExport("score", "score", "Points of the checked boards.", is_gauge=True),
    )

    def new_source(self, url: str, options: dict[str, Any], increment: Increment) -> RequestSource:
        return ContestSource(url, PROFILES[options["player"]], increment)

    def describe(self, name: str) -> tuple[str, str]:
        return _METHODS_AND_PATHS[name]

    def labels(self, options: dict[str, Any]) -> dict[str, str]:
        return {"profile": options["player"]}


class ContestSource(RequestSource):
    """The boards in play on one server. Their players take turns; if all wait, it deals another.

    A request also holds its move and its player, or None twice if it deals or checks a board.
    """

    def __init__(self, url: str, profile: type[BoardPlayer], increment: Increment) -> None:
        self.is_shared = profile.is_endless
        self._profile = profile
        self._increment = increment
        self._requests = _requests_to(url)
        self._deal = self._requests.bare("POST", "/board"), Endpoint.BOARD, None, None
        self._ready: deque[BoardPlayer] = deque()
        self._waiting: set[BoardPlayer] = set()
        self._exhausted: set[BoardPlayer] = set()  # waiting, and with no space left to guess
        self._dealing = 0

    @property
    def boards(self) -> int:
        return len(self._ready) + len(self._waiting) + len(self._exhausted)

    def set_up(self) -> Iterator[PreparedRequest]:
        if self._profile.is_endless:
            yield self.next_request()  # deals its only board

    def next_request(self) -> PreparedRequest:
        # Deals cost the most, so a slow server that was sent ever more would never recover.
        while self._ready or (self._waiting and self._dealing * _BOARDS_A_DEAL > self.boards):
            must_guess = not self._ready
            player = self._waiting.pop() if must_guess else self._ready.popleft()
            if (move := player.next_move(must_guess)) is None:
                (self._exhausted if must_guess else self._waiting).add(player)
            elif move[0] is Endpoint.CHECK:
                target = f"/check?board_id={player.board_id.decode()}"
                return self._requests.bare("POST", target), move[0], None, None
            else:
                self._ready.append(player)
                data = self._requests.on_space(
                    move[0], player.board_id, move[1], player.shape.width
                )
                return data, move[0], move, player
        self._dealing += 1
        return self._deal

    def classify(self, request: PreparedRequest, status: int | None, body: bytes) -> Outcome:
        _, endpoint, move, player = request
        self._dealing -= endpoint is Endpoint.BOARD
        if player and (player in self._waiting or player in self._exhausted):
            self._waiting.discard(player)
            self._exhausted.discard(player)
            self._ready.append(player)
        try:
            if status == 200:
                if player:
                    player.answered(move, body)
                elif endpoint is Endpoint.BOARD:
                    self._add_player(body)
                else:
                    self._count_checked(body)
                return Outcome.OK
        except Garbled:
            pass
        if status == 400 and endpoint is Endpoint.BOARD:
            return Outcome.REFUSED
        if player and status == 503 and endpoint is Endpoint.IS_SPACE_A_MINE:
            player.unavailable(move)
            return Outcome.UNAVAILABLE
        if player:
            player.failed()
        return Outcome.FAILED

    def clean_up(self) -> Iterator[PreparedRequest]:
        """Check every board, finished or not."""
        for player in (*self._ready, *self._waiting, *self._exhausted):
            player.is_given_up = True
        while self.boards:
            yield self.next_request()

    def _count_checked(self, body: bytes) -> None:
        breakdown = read_scored(body).board
        self._increment("boards", 1)
        if breakdown:
            self._increment("boards_with_points", 1)
            self._increment("score", breakdown.points)

    def _add_player(self, body: bytes) -> None:
        dealt = read_dealt(body)
        player = self._profile(str(dealt.id), dealt.shape)
        # One endless player is enough, and a second would hold its slot for ever.
        player.is_given_up = player.is_endless and not all(each.is_given_up for each in self._ready)
        self._ready.append(player)
