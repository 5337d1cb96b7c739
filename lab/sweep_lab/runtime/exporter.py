"""A port from which Prometheus scrapes one collector, known to `sweepfarm monitor`."""

from collections.abc import Iterator
from contextlib import contextmanager
from socketserver import BaseServer
from threading import Thread

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.registry import Collector

from sweep_core.addresses import url_to_reach
from sweep_core.errors import InputError
from sweep_lab.runtime.targets import announce


@contextmanager
def exporting(collector: Collector, job: str, host: str, port: int) -> Iterator[str]:
    """Serve `collector` during this block, and yield its URL. Port 0 takes any free one."""
    registry = CollectorRegistry()
    registry.register(collector)
    try:
        server, _ = start_http_server(port, host, registry)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"cannot serve metrics on {host} port {port}: {cause}") from None
    url = url_to_reach(host, server.server_port)
    try:
        with announce(job, url):
            yield f"{url}/metrics"
    finally:
        Thread(target=_close, args=[server], daemon=True).start()  # it takes up to half a second


def _close(server: BaseServer) -> None:
    server.shutdown()
    server.server_close()
