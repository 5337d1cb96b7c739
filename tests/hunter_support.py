"""A real Mine Hunter host on a thread."""

from contextlib import contextmanager
from threading import Event, Thread

import uvloop

from sweep_core.game.geometry import BEGINNER
from sweep_server.hosting import listen
from sweep_server.hunter.host import HunterHost


@contextmanager
def hosting(shape=BEGINNER, **options):
    """Yields the port and the stats."""
    host, stop = HunterHost(shape, **options), Event()
    with listen("127.0.0.1", 0) as listener:
        port = listener.getsockname()[1]
        thread = Thread(target=uvloop.run, args=[host.serve(listener, lambda: not stop.is_set())])
        thread.start()
        try:
            yield port, host.stats
        finally:
            stop.set()
            thread.join()
