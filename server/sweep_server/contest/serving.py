"""Running one contest server in this process."""

import gc
import socket
from typing import Any

from fastapi import FastAPI

from sweep_server.contest.additions import allows_shortcut
from sweep_server.contest.app import with_metrics
from sweep_server.contest.dispatcher import Dispatcher
from sweep_server.contest.shortcut import ShortcutProtocol
from sweep_server.hosting import run_app

SHUTDOWN_MARGIN_S = 5


def serve(app: FastAPI, listener: socket.socket) -> None:
    """Serve an app from `create_app` until SIGTERM or Ctrl-C, then answer what is in flight."""
    dispatcher: Dispatcher = app.state.dispatcher

    def protocol(**uvicorn_arguments: Any) -> ShortcutProtocol:
        # Asked no sooner, since FastAPI builds its middleware and telemetry as it starts.
        return ShortcutProtocol(dispatcher, allows_shortcut(app), uvicorn_arguments)

    _ = dispatcher.referee.settings.shape.neighbours  # built now, or the first board would be late
    gc.freeze()  # or a full collection walks all of FastAPI while replies fall due
    run_app(
        with_metrics(app, dispatcher.metrics),
        listener,
        on_stop=lambda: dispatcher.stop() + SHUTDOWN_MARGIN_S,
        http=protocol,
        date_header=False,
    )
