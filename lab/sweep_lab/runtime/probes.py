"""Finding running servers and asking about them, from code that is not itself async."""

import asyncio
import socket
from collections.abc import Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import Any, TypeVar

import uvloop

from sweep_core.addresses import shards_behind
from sweep_core.http import HttpAccess
from sweep_farm.client.probe import ServerInfo, probe_server

T = TypeVar("T")


def find_servers(urls: Iterable[str], access: HttpAccess) -> list[ServerInfo]:
    """Probe each address behind `urls`. A server that answers at several counts once."""
    found: dict[str, ServerInfo] = {}
    for url in shards_behind(urls, socket.getaddrinfo):
        server = probe(url, access)
        found.setdefault(server.instance or url, server)
    return list(found.values())


def probe(url: str, access: HttpAccess) -> ServerInfo:
    return run_async(probe_server(url, access))


def run_async(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine on a loop of its own, even in a notebook, whose thread already has one."""
    if not _is_in_a_loop():
        return uvloop.run(work)
    with closing(uvloop.new_event_loop()) as loop, ThreadPoolExecutor(1) as thread:
        task = loop.create_task(work)
        try:
            return thread.submit(loop.run_until_complete, task).result()
        finally:  # after a KeyboardInterrupt, the thread is awaited while the work clears up
            loop.call_soon_threadsafe(task.cancel)


def _is_in_a_loop() -> bool:
    with suppress(RuntimeError):
        return asyncio.get_running_loop().is_running()
    return False
