"""A real Mine Hunter host on a thread."""

from contextlib import contextmanager
from threading import Event, Thread

import uvloop

from sweep_core.game.geometry import BEGINNER
from sweep_server.hosting import listen
from sweep_server.hunter.host import Host


@contextmanager
def hosting(shape=BEGINNER, **options):
    """Yields the port and the scoreboard."""
    host, stop = Host(shape, **options), Event()
    with listen("127.0.0.1", 0) as listener:
        port = listener.getsockname()[1]
        thread = Thread(target=uvloop.run, args=[host.serve(listener, lambda: not stop.is_set())])
        thread.start()
        try:
            yield port, host.scoreboard
        finally:
            stop.set()
            thread.join()
