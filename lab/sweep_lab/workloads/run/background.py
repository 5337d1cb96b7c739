"""The load test that `run --background` keeps going beside a contest, against the same server."""

import re
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from time import monotonic

from sweep_core.errors import InputError, SweepfarmError
from sweep_core.settings import MAX_BOARDS, Settings
from sweep_farm.client.probe import ServerInfo
from sweep_farm.driver.summary import RunSummary
from sweep_lab.contest import RunOptions
from sweep_lab.inputs.options import Option, Placement
from sweep_lab.results.result import Measurement
from sweep_lab.runtime.interrupts import StopRequests
from sweep_lab.workloads.load import LoadWorkload
from sweep_lab.workloads.load.result import LoadResult
from sweep_lab.workloads.load.stages import read_rate
from sweep_lab.workloads.workload import Context

START_TIMEOUT_S = 180
# The load is stopped when the contest has ended, and open boards can put that off for long.
_SPARE_S = 3600
_POLL_S = 0.02


def _read_background(value: object) -> float:
    return 0 if re.fullmatch(r"0+(\.0*)?(/\w+)?", str(value).strip()) else read_rate(value)


BACKGROUND = Option(
    _read_background, "RATE", "Requests a second that a load test sends to the server meanwhile."
)


def with_room_for_background(settings: Settings, shards: int) -> Settings:
    """Settings for a server of our own, with a slot on each shard for the load's board."""
    if settings.max_boards + shards > MAX_BOARDS:
        raise InputError(f"with --background, APP__MAX_BOARDS is at most {MAX_BOARDS - shards:,}")
    return replace(settings, max_boards=settings.max_boards + shards)


def check_room_for_background(servers: Sequence[ServerInfo]) -> None:
    """Refuse running servers that cannot take both a contest and the load."""
    for server in servers:
        if not server.settings:
            raise InputError(
                f"--background needs a server that reports its settings, and {server.url} does "
                "not: the farm finds such a server's cap by taking every slot"
            )
        if server.settings.max_boards < 2:
            raise InputError(
                f"--background holds a board on each shard, and {server.url} has no other slot; "
                "raise its APP__MAX_BOARDS"
            )


class BackgroundLoad:
    """An open-model flood at `rate`, on a thread from `start` until `stop`."""

    def __init__(self, rate: float, options: RunOptions, user_stop: StopRequests) -> None:
        self.rate = rate
        self._options, self._user_stop, self._stop = options, user_stop, StopRequests()
        self._running: Future[LoadResult] | None = None
        self._latest: Measurement | None = None
        self._problems: list[str] = []

    def start(self, urls: Sequence[str]) -> None:
        """Return once the load is flowing, or the user has asked to stop."""
        thread, deadline = ThreadPoolExecutor(1), monotonic() + START_TIMEOUT_S
        self._running = running = thread.submit(self._send, urls)
        thread.shutdown(wait=False)
        while not (self._user_stop or (self._latest and self._latest.requests)):
            if wait([running], _POLL_S).done:
                cause = running.exception() or "; ".join(running.result().problems)
                raise SweepfarmError(f"the background load did not start: {cause}")
            if monotonic() > deadline:
                raise SweepfarmError(f"the background load had no reply in {START_TIMEOUT_S} s")

    def stop(self) -> None:
        """End the load, and wait for its last replies unless the user is in a hurry."""
        if not (running := self._running):
            return
        has_ended_early = running.done()
        try:
            while not running.done():
                self._stop.count = max(self._user_stop.count, 1)
                wait([running], _POLL_S)
        except KeyboardInterrupt:
            self._stop.count = 2
            raise
        try:
            self._latest = test = running.result()
        except SweepfarmError as error:
            self._problems = [str(error)]
        else:
            self._problems = shortfalls(test) or ["it ended before the contest"] * has_ended_early

    def annotate(self, run: RunSummary) -> None:
        """Put the load's figures so far into a run's result."""
        run.background_problems = self._problems
        if test := self._latest:
            run.background_offered_per_second = test.figure("offered_per_second")
            run.background_served_per_second = test.figure("served_per_second")
            run.background_p99_ms = test.figure("p99_ms")

    def _send(self, urls: Sequence[str]) -> LoadResult:
        options = self._options
        typed = {"profile": "flood", "rate": self.rate, "duration": options.duration_s + _SPARE_S}
        load = LoadWorkload.parse(typed | {"server": list(urls)})
        load = replace(load, headers=options.headers, ca_cert=options.ca_cert)
        # As a trial, it shows no progress of its own.
        context = Context(load.settings({}), self._stop, self._watch, trial="background")
        with LoadWorkload.session([load], Placement()) as run:
            return run(load, context)

    def _watch(self, so_far: Measurement) -> None:
        self._latest = so_far


def shortfalls(test: LoadResult) -> list[str]:
    """Why a load was not the one asked for. A slow or failing server is no such reason."""
    if test.generator_fell_short:
        # What follows a semicolon is advice on the options of `load`.
        return [reason.partition(";")[0] for reason in test.invalid_reasons]
    if test.refused > test.requests / 2:
        return ["it was refused a board, because other boards held the server's slots"]
    return []
