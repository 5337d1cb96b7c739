"""The contest's workload: deals boards, plays them with one profile, and checks them."""

from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Any
from uuid import uuid4

from msgspec import Struct
from msgspec.json import decode

from sweep_core.http import HttpAccess
from sweep_core.messages import (
    Garbled,
    Requests,
    deliberate_failure,
    is_a_refusal,
    is_from_the_game,
    read_dealt,
    read_scored,
)
from sweep_core.settings import from_texts
from sweep_core.stats.requests import Outcome
from sweep_core.wire import Endpoint
from sweep_loadtest.engine.config import GeneratorConfig, ServerUnderTest
from sweep_loadtest.engine.workload import (
    CounterExport,
    Fetch,
    Increment,
    PreparedRequest,
    RequestSource,
    RequestWorkload,
    may_pass,
)
from sweep_loadtest.workloads.players import CHECK, PROFILES, BoardPlayer, Move

# Boards in play for each deal in flight, at the least.
_BOARDS_A_DEAL = 8
# The most cells that a source has in play. A player takes some 35 bytes for each.
MAX_OPEN_CELLS = 2_000_000
# Tries at a flood's board before the test, while the server fails the deal on purpose.
_FIRST_DEALS = 10

_OK = Outcome.OK
_requests_to = cache(Requests)
_METHODS_AND_PATHS = {each.value: (each.method, each.path) for each in Endpoint}


class _SettingsReply(Struct):
    variables: dict[str, str]


class ContestWorkload(RequestWorkload):
    """Names requests by endpoint. Counts "dealt", "boards", "boards_with_points" and "score"."""

    options: Mapping[str, Mapping[str, Any]] = {
        "--player": {
            "help": "How boards are played",
            "in_form": True,
            "choices": list(PROFILES),
            "default": "realistic",
        }
    }
    are_replies_alike = True
    exports = (
        CounterExport("boards", "boards_checked", "Boards checked."),
        CounterExport("score", "score", "Points of the checked boards.", is_gauge=True),
    )

    def probe(self, url: str, access: HttpAccess, fetch: Fetch) -> dict[str, Any]:
        """Whether the server has our operations endpoints and, if so, the cells of its boards."""
        body = fetch(Requests(url, access).bare("GET", "/settings"))
        with suppress(Garbled):
            settings = from_texts(decode(body or b"", type=_SettingsReply).variables)
            return {"has_ops_api": True, "cells": settings.shape.cells}
        return {}

    def new_source(
        self, server: ServerUnderTest, config: GeneratorConfig, increment: Increment
    ) -> RequestSource:
        test = config.test
        return ContestSource(
            server, test.access, PROFILES[test.workload_options["player"]], increment
        )

    def names(self, options: dict[str, Any]) -> list[str]:
        return list(Endpoint)

    def describe(self, name: str) -> tuple[str, str]:
        return _METHODS_AND_PATHS[name]

    def deliberate_failure(self, status: int | None, body: bytes) -> str | None:
        return deliberate_failure(status, body)

    def labels(self, options: dict[str, Any]) -> dict[str, str]:
        return {"profile": options["player"]}


class ContestSource(RequestSource):
    """The boards in play on one server. Their players take turns; if all wait, it deals another.

    A request also holds its move and its player. A deal or a check holds, in their place, whether
    it was sent before and None.
    """

    def __init__(
        self,
        server: ServerUnderTest,
        access: HttpAccess,
        profile: type[BoardPlayer],
        increment: Increment,
    ) -> None:
        self.is_shared = profile.is_endless
        self._profile = profile
        self._increment = increment
        self._has_ops_api = server.facts.get("has_ops_api", False)
        self._most_boards: int = MAX_OPEN_CELLS // server.facts.get("cells", 1)
        self._requests = _requests_to(server.url, access, asks_in_query=self._has_ops_api)
        # Each of these may hold a slot on the server, until it is sent and answered.
        self._checks: deque[PreparedRequest] = deque()
        self._lost_deals: deque[PreparedRequest] = deque()
        self._ready: deque[BoardPlayer] = deque()
        self._waiting: set[BoardPlayer] = set()
        self._exhausted: set[BoardPlayer] = set()  # waiting, and with no space left to guess
        self._dealing = self._deals_not_made = 0

    @property
    def boards(self) -> int:
        return len(self._ready) + len(self._waiting) + len(self._exhausted)

    @property
    def needs_clean_up(self) -> bool:
        return bool(self.boards or self._checks or self._lost_deals)

    def set_up(self) -> Iterator[PreparedRequest]:
        for tries in range(_FIRST_DEALS if self._profile.is_endless else 0):
            if self._deals_not_made == tries:
                yield self.next_request()  # deals its only board

    def next_request(self) -> PreparedRequest:
        if self._checks:
            return self._checks.popleft()
        ready = self._ready
        while ready or (self._waiting and not self._may_deal()):
            must_guess = not ready
            player = self._waiting.pop() if must_guess else ready.popleft()
            if (move := player.next_move(must_guess)) is None:
                (self._exhausted if must_guess else self._waiting).add(player)
                continue
            endpoint, cell = move
            if endpoint is CHECK:
                return self._check(player.board_id.decode())
            ready.append(player)
            data = self._requests.on_space(endpoint, player.board_id, cell, player.width)
            return data, endpoint, move, player
        if self._is_full():  # and no board has a move
            return self._requests.bare("GET", "/score"), Endpoint.SCORE, False, None
        return self._deal()

    def classify(self, request: PreparedRequest, status: int | None, body: bytes) -> Outcome:
        _, endpoint, move, player = request
        if not player:
            self._dealing -= endpoint is Endpoint.BOARD
        elif player in self._waiting or player in self._exhausted:
            self._waiting.discard(player)
            self._exhausted.discard(player)
            self._ready.append(player)
        try:
            if status == 200:
                if player:
                    player.answered(move, body)
                elif endpoint is Endpoint.BOARD:
                    self._add_player(body)
                elif endpoint is Endpoint.CHECK:
                    self._count_checked(body)
                else:
                    read_scored(body)
                return _OK
        except Garbled:
            pass
        if deliberate_failure(status, body):
            self._take_back(request)
            return Outcome.FAILED
        # A proxy's own 400 or 503 is a failure like any other.
        is_refused = is_a_refusal(status, body, has_ops_api=self._has_ops_api)
        ruling = status if is_refused or (status == 503 and is_from_the_game(body)) else None
        if player:
            return _end_move(player, move, status, ruling)
        return self._end_other(request, ruling)

    def clean_up(self) -> Iterator[PreparedRequest]:
        """Check every board, finished or not. The ticket of a lost deal gets its board first."""
        for players in (self._ready, self._waiting, self._exhausted):
            self._checks += (self._check(player.board_id.decode()) for player in players)
            players.clear()
        for _ in range(len(self._checks)):
            yield self._checks.popleft()
        for _ in range(len(self._lost_deals)):
            yield self._deal()

    def _is_full(self) -> bool:
        """Whether another deal would be too many cells, to hold or for the server to lay out."""
        most = self._most_boards
        return self.boards + self._dealing >= most or self._dealing * _BOARDS_A_DEAL >= most

    def _may_deal(self) -> bool:
        # Deals cost the most, so a slow server that was sent ever more would never recover.
        return self._dealing * _BOARDS_A_DEAL <= self.boards and not self._is_full()

    def _deal(self) -> PreparedRequest:
        self._dealing += 1
        if self._lost_deals:
            return self._lost_deals.popleft()
        target = f"/board?ticket={uuid4().hex}" if self._has_ops_api else "/board"
        return self._requests.bare("POST", target), Endpoint.BOARD, False, None

    def _check(self, board_id: str) -> PreparedRequest:
        data = self._requests.bare("POST", f"/check?board_id={board_id}")
        return data, Endpoint.CHECK, False, None

    def _take_back(self, request: PreparedRequest) -> None:
        """Put things as they were before a request that the server did not apply."""
        _, endpoint, move, player = request
        if player:
            player.not_made(move)
        elif endpoint is Endpoint.CHECK:
            self._checks.append(request)
        elif endpoint is Endpoint.BOARD:
            self._deals_not_made += 1
            if move:  # an earlier try was lost, so its ticket may hold a board
                self._lost_deals.append(request)

    def _end_other(self, request: PreparedRequest, ruling: int | None) -> Outcome:
        """Classify a deal or a check that got no good 200, and keep it if it must be sent again."""
        data, endpoint, was_sent_before, _ = request
        if endpoint is Endpoint.BOARD:
            if ruling == 400:
                return Outcome.REFUSED
            if self._has_ops_api:
                self._lost_deals.append((data, endpoint, True, None))
        elif endpoint is Endpoint.CHECK:
            if ruling != 400:
                self._checks.append((data, endpoint, True, None))
            elif was_sent_before:  # the first closed the board, and its points are unknown
                self._increment("boards", 1)
                return Outcome.OK
        return Outcome.FAILED

    def _count_checked(self, body: bytes) -> None:
        breakdown = read_scored(body).board
        self._increment("boards", 1)
        if breakdown:
            self._increment("boards_with_points", 1)
            self._increment("score", breakdown.points)

    def _add_player(self, body: bytes) -> None:
        dealt = read_dealt(body)
        self._increment("dealt", 1)
        self._most_boards = MAX_OPEN_CELLS // dealt.shape.cells
        # One endless player is enough, and a second would hold its slot for ever.
        is_spare = self._profile.is_endless and not all(each.is_given_up for each in self._ready)
        if is_spare or self.boards >= self._most_boards:
            self._checks.append(self._check(str(dealt.id)))
        else:
            self._ready.append(self._profile(str(dealt.id), dealt.shape))


def _end_move(player: BoardPlayer, move: Move, status: int | None, ruling: int | None) -> Outcome:
    """Classify a move or a question that got no good 200. `ruling` is the game's own status."""
    if ruling == 503 and move[0] is Endpoint.IS_SPACE_A_MINE:
        player.unavailable(move)
        return Outcome.UNAVAILABLE
    if ruling == 400 and move[0] is Endpoint.HIT and move in player.in_doubt:
        player.unanswered(move)  # the space is already hit, so the first try was made
        return Outcome.OK
    (player.failed if may_pass(status) else player.rejected)(move)
    return Outcome.FAILED
