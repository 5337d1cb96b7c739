"""A process for the solver, so that neither solving nor compiling delays a request."""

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


class SolverProcess:
    """Runs functions in a child process. Naming them `module:function` keeps Numba out of ours."""

    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None

    def start(self) -> ProcessPoolExecutor:
        """Start the process if need be, and let it warm up in the background."""
        if self._pool is None:
            context = multiprocessing.get_context("spawn")
            self._pool = ProcessPoolExecutor(1, context, _init_worker)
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


def _init_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(_NICENESS)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(0)
