"""Serves the live page from a thread, on loopback and under a secret path."""

import secrets
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from threading import Thread
from typing import Any

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sweep_core.errors import SweepfarmError
from sweep_lab.ui.controls import ControlPanel
from sweep_lab.ui.feed import Feed
from sweep_server.hosting import listen, url_of

MAX_BODY_BYTES = 64 * 1024
# Any port will do, so that the page works through an SSH tunnel.
_HOSTS = "127.0.0.1", "localhost", "[::1]"
_HEADERS = {
    # Plotly writes style elements, and the report has one.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


@contextmanager
def serving(feed: Feed, controls: ControlPanel) -> Iterator[str]:
    """Serve the page during this block, and yield the one address that opens it."""
    secret = secrets.token_urlsafe(16)
    app = _guarded(_app(feed, controls, secret), secret)
    config = uvicorn.Config(app, ws="none", lifespan="off", log_config=None, access_log=False)
    server = uvicorn.Server(config)
    with listen("127.0.0.1", 0) as listener:
        thread = Thread(target=server.run, args=[[listener]], daemon=True)
        address = f"{url_of(listener)}/{secret}/"
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join(2)  # it ends once the last event has left, unless a reader is stuck


def _app(feed: Feed, controls: ControlPanel, secret: str) -> ASGIApp:
    plotly = find_spec("plotly")  # not imported: only its script is needed
    assert plotly and plotly.origin
    script = Path(plotly.origin).parent / "package_data" / "plotly.min.js"
    sweep = [("axis", str), ("low", float), ("high", float), ("over_s", float)]
    routes = [
        Route(
            "/events",
            lambda _: StreamingResponse(feed.events(), media_type="text/event-stream"),
        ),
        Route("/plotly.js", lambda _: FileResponse(script)),
        _action("/steer", controls.steer, [("variables", dict[str, str | int | float | None])]),
        _action("/nudge", controls.nudge, [("name", str), ("is_up", bool)]),
        _action("/sweep", controls.sweep, sweep),
        _action("/end-sweep", controls.end_sweep, []),
        _action("/axis", controls.choose_axis, [("axis", str)]),
        _action("/stop", controls.stop, []),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]
    return Starlette(routes=[Mount(f"/{secret}", routes=routes)])


def _action(path: str, act: Callable[..., None], fields: list[Any]) -> Route:
    """A route that calls `act` with the `fields` of a JSON body. A refusal is a 400 in words."""
    body_type = msgspec.defstruct("Body", fields, forbid_unknown_fields=True)

    async def endpoint(request: Request) -> Response:
        try:
            body = msgspec.json.decode(await request.body(), type=body_type)
            await run_in_threadpool(act, **msgspec.structs.asdict(body))
        except (SweepfarmError, msgspec.DecodeError, UnicodeError, ClientDisconnect) as error:
            return PlainTextResponse(str(error), 400)
        return Response(status_code=204)

    return Route(path, endpoint, methods=["POST"], max_body_size=MAX_BODY_BYTES)


def _guarded(app: ASGIApp, secret: str) -> Callable[[Scope, Receive, Send], Awaitable[None]]:
    """Refuse whatever lacks the secret, or comes from another site; and add `_HEADERS`."""

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        headers, given = Headers(scope=scope), scope["raw_path"].lstrip(b"/").partition(b"/")[0]
        host = headers.get("host", "")
        is_allowed = (
            secrets.compare_digest(given, secret.encode())
            and host.rpartition(":")[0].lower() in _HOSTS
            and headers.get("origin", f"http://{host}") == f"http://{host}"
        )
        refusal = PlainTextResponse("Open the whole address that the command printed.", 403)
        await (app if is_allowed else refusal)(scope, receive, send_with_headers)

    return guard
