"""The FastAPI routes, which validate and document requests and hold no rules.

The shortcut answers valid game requests without calling these, so add to them only by `Depends`.
"""

import asyncio
from time import monotonic
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.responses import PlainTextResponse

from sweep_core.handlers import RETRY_AFTER_S
from sweep_core.wire import Endpoint
from sweep_server.contest import models
from sweep_server.contest.dispatcher import Dispatcher
from sweep_server.contest.models import BoardId, Coordinate, Space, Ticket, TicketGroup

_NO_SPACE = Space(x=0, y=0)
_FAILURES: dict[int | str, dict[str, Any]] = {
    400: {"model": models.Problem, "description": "Refused with no wait; `detail` says why."},
    429: {
        "model": models.Problem,
        "description": "Not applied, because the queue for a handler is full.",
        "headers": {"Retry-After": {"description": "Seconds.", "schema": {"type": "integer"}}},
    },
    500: {"model": models.Problem, "description": "An injected error. Nothing was applied."},
}
_RETRY_AFTER = {"retry-after": str(RETRY_AFTER_S)}
_UNAVAILABLE = {"model": models.Problem, "description": "No answer this time; ask again."}

game = APIRouter(tags=["Game"], responses=_FAILURES)
questions = APIRouter(tags=["Questions"], responses=_FAILURES)
operations = APIRouter(tags=["Operations"])


def dispatcher_of(request: Request) -> Dispatcher:
    dispatcher: Dispatcher = request.app.state.dispatcher
    return dispatcher


async def _play(
    request: Request, endpoint: Endpoint, key: BoardId | str = "", space: Space = _NO_SPACE
) -> Response:
    reply: asyncio.Future[Response] = asyncio.get_running_loop().create_future()

    def respond(status: int, body: bytes, started: float, due: float) -> None:
        request.state.started, request.state.due = started, due
        if not reply.cancelled():
            headers = _RETRY_AFTER if status == 429 else None
            reply.set_result(Response(body, status, headers, "application/json"))

    # The wait starts only now, or a client could sit it out before its body names the space.
    dispatcher = dispatcher_of(request)
    dispatcher.metrics.through_fastapi += 1
    arrived = request.state.arrived = monotonic()
    if transport := request.scope["state"].get("transport"):
        dispatcher.queue_time.count(arrived, transport)
    dispatcher.submit(respond, arrived, endpoint, str(key), space.x, space.y)
    return await reply


async def asked_space(
    space: Space | None = None,
    x: Annotated[Coordinate | None, Query(examples=[0])] = None,
    y: Annotated[Coordinate | None, Query(examples=[0])] = None,
) -> Space:
    if named := models.named_space((space.x, space.y) if space else None, x, y):
        return Space(x=named[0], y=named[1])
    message = "name one space, by a JSON body or by x and y in the query"
    raise RequestValidationError([{"type": "value_error", "loc": ["query"], "msg": message}])


AskedSpace = Annotated[Space, Depends(asked_space)]


@game.post("/board", response_model=models.NewBoard)
async def deal_a_board(request: Request, ticket: Ticket | None = None) -> Response:
    """Deals a board, unless too many are outstanding. Its `id` is the others' `board_id`.

    While a board dealt with a `ticket` is open, that ticket gets the same board again.
    """
    return await _play(request, Endpoint.BOARD, ticket or "")


@game.post("/hit", response_model=models.HitSpace)
async def hit_a_space(request: Request, board_id: BoardId, space: Space) -> Response:
    """Reveals this space alone and clears its flag. A mine costs points; the board goes on."""
    return await _play(request, Endpoint.HIT, board_id, space)


@game.post("/flag", response_model=models.FlaggedSpace)
async def toggle_a_flag(request: Request, board_id: BoardId, space: Space) -> Response:
    """Flags a space that is not hit, or takes its flag away."""
    return await _play(request, Endpoint.FLAG, board_id, space)


@game.post("/check", response_model=models.CheckedBoard)
async def check_a_board(request: Request, board_id: BoardId) -> Response:
    """Closes the board, waits for its hits and flags in flight, then scores it."""
    return await _play(request, Endpoint.CHECK, board_id)


@game.get("/score", response_model=models.Score)
async def read_the_score(request: Request) -> Response:
    """The total of all checked boards."""
    return await _play(request, Endpoint.SCORE)


@questions.get("/is_space_blank", response_model=models.YesOrNo)
async def is_space_blank(request: Request, board_id: BoardId, space: AskedSpace) -> Response:
    """True when the space's 3x3 block holds no mine."""
    return await _play(request, Endpoint.IS_SPACE_BLANK, board_id, space)


@questions.get("/get_space_value", response_model=models.Value)
async def get_space_value(request: Request, board_id: BoardId, space: AskedSpace) -> Response:
    """The number of mines in the space's 3x3 block, itself included."""
    return await _play(request, Endpoint.GET_SPACE_VALUE, board_id, space)


@questions.get("/is_space_a_mine", response_model=models.YesOrNo, responses={503: _UNAVAILABLE})
async def is_space_a_mine(request: Request, board_id: BoardId, space: AskedSpace) -> Response:
    """True when the space holds a mine. Slow, and half the time a 503 after the same wait."""
    return await _play(request, Endpoint.IS_SPACE_A_MINE, board_id, space)


@operations.get("/health")
async def health() -> models.Health:
    """Answers whenever the server is up."""
    return {"status": "ok"}


@operations.get("/boards")
async def find_boards(request: Request, ticket: Ticket) -> models.BoardIds:
    """The open boards whose tickets start with this one, for checking in a dead client's.

    A board is listed only once the reply to its deal is due.
    """
    return {"ids": dispatcher_of(request).referee.boards.with_tickets_from(ticket, monotonic())}


@operations.get("/stats")
async def stats(request: Request, ticket: TicketGroup | None = None) -> models.ServerStats:
    """Exact totals. Given the first 16 characters of some tickets, also those of their boards."""
    return dispatcher_of(request).stats(ticket)


@operations.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request) -> Response:
    """The server's metrics, in Prometheus's text format."""
    text = await dispatcher_of(request).metrics.exposition()
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
