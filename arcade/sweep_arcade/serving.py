"""Running the arcade on a socket."""

import gc
import socket
import time
from collections.abc import Callable
from pathlib import Path

from sweep_arcade.app import create_app
from sweep_arcade.database import open_database
from sweep_arcade.services import Services
from sweep_server.hosting import run_app

GRACE_S = 3


def serve(folder: Path, listener: socket.socket, burst: int, on_ready: Callable[[], None]) -> None:
    with open_database(folder) as db:
        services = Services(folder, db, burst, time.time)
        app = create_app(services)
        gc.freeze()  # or each full collection would walk every module while players wait
        on_ready()
        try:
            run_app(app, listener, timeout_graceful_shutdown=GRACE_S)
        finally:
            services.opponent_solver.stop()
            services.analysis_solver.stop()
