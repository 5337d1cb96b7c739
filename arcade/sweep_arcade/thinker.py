"""A process for the solver, so that neither its thinking nor its compiling delays a request."""

import asyncio
import multiprocessing
import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pkgutil import resolve_name
from typing import Any

from sweep_arcade.refusals import Unavailable

_NICENESS = 5  # where cores are short, answering players comes first


class Thinker:
    """Work is named as `module:function`, which keeps Numba out of the server's own process."""

    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None

    def start(self) -> ProcessPoolExecutor:
        """Begin warming up, without waiting for it."""
        if self._pool is None:
            context = multiprocessing.get_context("spawn")
            self._pool = ProcessPoolExecutor(1, context, _settle_in)
            self._pool.submit(_call, "sweep_core.solver:warm_up")
        return self._pool

    async def run(self, work: str, *arguments: Any) -> Any:
        for _ in range(2):
            pool = self.start()
            try:
                return await asyncio.wrap_future(pool.submit(_call, work, *arguments))
            except BrokenProcessPool:
                if self._pool is pool:
                    self._pool = None
        raise Unavailable("the solver's process keeps stopping; see the server's log")

    def stop(self) -> None:
        if pool := self._pool:
            # Before Python 3.14 a pool has no public way to interrupt its work.
            for process in list(pool._processes.values()):
                process.kill()
            pool.shutdown()


def _call(work: str, *arguments: Any) -> Any:
    return resolve_name(work)(*arguments)


def _settle_in() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(_NICENESS)
    threading.Thread(target=_leave_with_the_server, daemon=True).start()


def _leave_with_the_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(0)
