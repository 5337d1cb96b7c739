"""The FastAPI app: routes, error replies, API docs and request metrics."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from time import monotonic
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sweep_core.settings import Settings
from sweep_core.wire import QUESTIONS, Endpoint
from sweep_server.api_docs import documented_app
from sweep_server.contest import admin, routes
from sweep_server.contest.dispatcher import Dispatcher
from sweep_server.contest.metrics import OTHER, ServerMetrics
from sweep_server.contest.models import MAX_BODY_BYTES

DESCRIPTION = """
Score as much as you can, over many boards at once. Every reply is held back by an injected
latency, which `/settings` reports.

Deal a board, pass its `id` as `board_id` to hit, flag and ask, then check it in. The questions
take their space as `x` and `y` in the query, or as the JSON body `{"x": 0, "y": 0}`.
"""

_ENDPOINT_AT = {endpoint.path: endpoint for endpoint in Endpoint}


def create_app(settings: Settings) -> FastAPI:
    """Make a server's app, for `serve`."""
    dispatcher = Dispatcher(settings)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        dispatcher.watch_loop_lag()
        yield

    app = documented_app(
        title="Sweepfarm contest server",
        version=version("sweepfarm"),
        description=DESCRIPTION,
        lifespan=lifespan,
        max_body_size=MAX_BODY_BYTES,
        exception_handlers={RequestValidationError: _invalid_request, 400: _unreadable_body},
        swagger_ui_parameters={"tryItOutEnabled": True, "displayRequestDuration": True},
    )
    app.state.dispatcher = dispatcher
    for router in (routes.game, routes.questions, admin.router, routes.operations):
        app.include_router(router)
    app.add_route("/", lambda _: RedirectResponse("docs"), include_in_schema=False)
    _hide_question_bodies(app)
    return app


async def _invalid_request(_: Request, error: RequestValidationError) -> JSONResponse:
    """Answer 422 without echoing the input: FastAPI's echo fails on NaN and on binary data."""
    errors = [{key: fault[key] for key in ("type", "loc", "msg")} for fault in error.errors()]
    return JSONResponse({"detail": errors}, 422)


async def _unreadable_body(request: Request, _: Exception) -> JSONResponse:
    """Turn FastAPI's 400 for an undecodable body into a 422: here 400 means the rules refuse."""
    fault = {"type": "json_invalid", "loc": ["body"], "msg": "the body is not readable JSON"}
    return await _invalid_request(request, RequestValidationError([fault]))


def _hide_question_bodies(app: FastAPI) -> None:
    """Leave the questions' bodies out of the API docs: browsers refuse a GET with a body."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        for question in QUESTIONS:
            document["paths"][question.path]["get"].pop("requestBody", None)
        return document

    app.openapi = openapi  # type: ignore[method-assign]


def with_metrics(app: ASGIApp, metrics: ServerMetrics) -> ASGIApp:
    """Wrap `app` so as to count and time its replies, those of its middleware too."""

    async def measured_app(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await app(scope, receive, send)
        state = scope.setdefault("state", {})
        state["arrived"] = state["started"] = state["due"] = monotonic()

        async def record_and_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                endpoint = _ENDPOINT_AT.get(scope["path"], OTHER)
                timing = metrics.answered(
                    endpoint, message["status"], state["arrived"], state["started"], state["due"]
                )
                message["headers"] = [*message["headers"], (b"server-timing", timing)]
            await send(message)

        try:
            return await app(scope, receive, record_and_send)
        except Exception:
            metrics.unexpected_errors += 1
            raise

    return measured_app
