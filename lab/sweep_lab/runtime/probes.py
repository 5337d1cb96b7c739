"""Finding running servers and asking about them, from code that is not itself async."""

import asyncio
import socket
from collections.abc import Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import Any, TypeVar

import uvloop

from sweep_core.addresses import shards_behind
from sweep_farm.client.probe import ServerInfo, probe_server

T = TypeVar("T")


def resolve_shards(urls: Iterable[str]) -> list[str]:
    """One URL a shard: a name with several addresses becomes those addresses."""
    return shards_behind(urls, socket.getaddrinfo)


def probe(url: str) -> ServerInfo:
    return run_async(probe_server(url))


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
