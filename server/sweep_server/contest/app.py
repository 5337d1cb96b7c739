"""The FastAPI app around a desk."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from time import monotonic
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sweep_core.wire import QUESTIONS, Endpoint
from sweep_server.contest import routes
from sweep_server.contest.desk import Desk
from sweep_server.contest.metrics import OTHER, Metrics

MAX_BODY_BYTES = 1024

DESCRIPTION = """
Score as much as you can, over many boards at once. Every reply is held back by an injected
latency, which `/settings` tells.

Deal a board, pass its `id` as `board_id` to hit, flag and ask, then check it in. The questions
take their space as `x` and `y` in the query, or as the JSON body `{"x": 0, "y": 0}`.
"""

_ENDPOINT_AT = {endpoint.path: endpoint for endpoint in Endpoint}


def create_app(desk: Desk) -> ASGIApp:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        desk.watch_loop_lag()
        yield

    app = FastAPIOffline(
        title="Sweepfarm contest server",
        version=version("sweepfarm"),
        description=DESCRIPTION,
        lifespan=lifespan,
        max_body_size=MAX_BODY_BYTES,
        exception_handlers={RequestValidationError: _malformed, 400: _unreadable},
        redoc_url=None,
        swagger_ui_parameters={"tryItOutEnabled": True, "displayRequestDuration": True},
    )
    app.state.desk = desk
    for router in (routes.game, routes.questions, routes.operations):
        app.include_router(router)
    app.add_route("/", lambda _: RedirectResponse("docs"), include_in_schema=False)
    _hide_question_bodies(app)
    return _measured(app, desk.metrics)


async def _malformed(_: Request, error: RequestValidationError) -> JSONResponse:
    """FastAPI's own 422 echoes the input, which fails on NaN or bytes that are not text."""
    faults = [{key: fault[key] for key in ("type", "loc", "msg")} for fault in error.errors()]
    return JSONResponse({"detail": faults}, 422)


async def _unreadable(request: Request, _: Exception) -> JSONResponse:
    """FastAPI answers 400 to a body that it cannot decode, but here 400 is the rules' refusal."""
    fault = {"type": "json_invalid", "loc": ["body"], "msg": "the body is not readable JSON"}
    return await _malformed(request, RequestValidationError([fault]))


def _hide_question_bodies(app: FastAPI) -> None:
    """Swagger UI would try to send them, and browsers refuse a GET with a body."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        for question in QUESTIONS:
            document["paths"][question.path]["get"].pop("requestBody", None)
        return document

    app.openapi = openapi  # type: ignore[method-assign]


def _measured(app: ASGIApp, metrics: Metrics) -> ASGIApp:
    async def measured_app(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await app(scope, receive, send)
        state = scope.setdefault("state", {})
        state["arrived"] = state["due"] = monotonic()

        async def record_and_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                endpoint = _ENDPOINT_AT.get(scope["path"], OTHER)
                timing = metrics.answered(
                    endpoint, message["status"], state["arrived"], state["due"]
                )
                message["headers"] = [*message["headers"], (b"server-timing", timing)]
            await send(message)

        return await app(scope, receive, record_and_send)

    return measured_app
