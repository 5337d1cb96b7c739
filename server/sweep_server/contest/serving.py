"""Running one contest server in this process."""

import gc
import socket
from functools import partial

from sweep_core.settings import Settings
from sweep_server.contest.app import create_app
from sweep_server.contest.dispatcher import Dispatcher
from sweep_server.contest.shortcut import ShortcutProtocol
from sweep_server.hosting import run_app

SHUTDOWN_MARGIN_S = 5


def serve(settings: Settings, listener: socket.socket) -> None:
    """Serve until SIGTERM or Ctrl-C, then answer the requests in flight or queued."""
    dispatcher = Dispatcher(settings)
    app = create_app(dispatcher)
    _ = settings.shape.neighbours  # built now, or the first board would be late
    gc.freeze()  # or a full collection walks all of FastAPI while replies fall due
    run_app(
        app,
        listener,
        on_stop=lambda: dispatcher.stop() + SHUTDOWN_MARGIN_S,
        http=partial(ShortcutProtocol, dispatcher),
        date_header=False,
    )
