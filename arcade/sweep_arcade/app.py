"""The arcade's FastAPI app (API, static pages and error replies), and running it on a socket."""

import asyncio
import gc
import logging
import signal
import socket
import sqlite3
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from types import FrameType
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from sweep_arcade.database import open_database
from sweep_arcade.refusals import Invalid, Refusal, Unavailable
from sweep_arcade.routes import games, players, records
from sweep_arcade.services import Services
from sweep_core.errors import InputError
from sweep_server.api_docs import documented_app
from sweep_server.hosting import run_app

MAX_BODY_BYTES = 4096
SHUTDOWN_GRACE_S = 3
STATIC = Path(__file__).with_name("static")

_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}

log = logging.getLogger(__name__)


def create_app(services: Services) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        services.opponent_solver.start()
        await services.games.resume_races()
        # Live streams never end by themselves, and the server would wait for them.
        _on_stop_signal(services.games.subscriptions.close)
        yield

    app = documented_app(
        title="Sweepfarm arcade",
        version=version("sweepfarm"),
        description="Minesweeper, alone or against the solver. Rows and cols count from 0.",
        lifespan=lifespan,
        max_body_size=MAX_BODY_BYTES,
        exception_handlers=dict.fromkeys(
            (Refusal, InputError, RequestValidationError, sqlite3.OperationalError), _refuse
        ),
    )
    app.state.services = services
    for router in (games.router, players.router, records.router):
        app.include_router(router)
    app.mount("/static", _PageFiles(directory=STATIC))
    app.add_route("/", _index, include_in_schema=False)
    return app


def _on_stop_signal(act: Callable[[], None]) -> None:
    loop, stop_serving = asyncio.get_running_loop(), signal.getsignal(signal.SIGTERM)

    def handle(number: int, frame: FrameType | None) -> None:
        loop.call_soon_threadsafe(act)
        if callable(stop_serving):
            stop_serving(number, frame)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)


async def _index(_: Request) -> Response:
    return FileResponse(STATIC / "index.html", headers=_PAGE_HEADERS)


class _PageFiles(StaticFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers.update(_PAGE_HEADERS)
        return response


async def _refuse(_: Request, error: Exception) -> JSONResponse:
    """Answer an error as `{"detail": one sentence}`. FastAPI's own 422 fails on NaN."""
    if isinstance(error, Refusal):
        refusal = error
    elif isinstance(error, RequestValidationError):
        refusal = Invalid("; ".join(map(_describe, error.errors())))
    elif isinstance(error, sqlite3.Error):
        log.error("the database failed: %s", error)
        refusal = Unavailable(f"nothing was changed, because the database failed: {error}")
    else:
        refusal = Invalid(str(error))
    return JSONResponse({"detail": str(refusal)}, refusal.status, refusal.headers)


def _describe(fault: dict[str, Any]) -> str:
    if isinstance(fault.get("input"), bytes):  # what `curl -d` sends is left unparsed
        return "send the body as JSON, with the header Content-Type: application/json"
    if fault["type"] == "json_invalid":
        return f"the body is not JSON at character {fault['loc'][-1]}: {fault['ctx']['error']}"
    place = next(part for part in reversed(fault["loc"]) if isinstance(part, str))
    return f"{place}: {fault['msg'].removeprefix('Value error, ')}"


def serve(folder: Path, listener: socket.socket, burst: int, on_ready: Callable[[], None]) -> None:
    with open_database(folder) as db:
        services = Services(folder, db, burst, time.time)
        app = create_app(services)
        gc.freeze()  # or each full collection would walk every module while players wait
        on_ready()
        try:
            run_app(app, listener, timeout_graceful_shutdown=SHUTDOWN_GRACE_S)
        finally:
            services.opponent_solver.stop()
            services.analysis_solver.stop()
