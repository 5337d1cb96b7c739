"""The simulator's curve, worked out by a child process that takes only idle CPU time."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from queue import SimpleQueue
from threading import Thread
from typing import BinaryIO

from sweep_core.errors import SweepfarmError
from sweep_core.settings import Settings
from sweep_farm.simulator.forecast import Question, forecast
from sweep_lab.predictions.calibration import stored_costs
from sweep_lab.ui.axes import LatencyAxis

_ARGUMENTS = "-m", "sweep_lab.ui.idle"
# CPU time for each point, which tells it to about 2%.
_EFFORT_S = 0.25
# Where the points lie in a range, coarsest first. They crowd at its low end, where curves bend.
_SHARES = 0, 1, 0.28, 0.08, 0.58, 0.03, 0.16, 0.42, 0.78


@dataclass(frozen=True)
class CurveRequest:
    """A curve to simulate between two positions. `curve` is its number along the axis `name`."""

    name: str
    curve: int
    axis: LatencyAxis
    span: tuple[float, float]
    settings: Settings
    question: Question


Points = Sequence[tuple[float, float]]


class CurveSimulator:
    """Calls `on_points`, from a thread, with each request's points so far. The latest one wins."""

    def __init__(self, on_points: Callable[[CurveRequest, Points], None]) -> None:
        self._on_points = on_points
        self._requests = SimpleQueue[CurveRequest]()
        # A session of its own keeps Ctrl-C from it, and -P the working folder off its import path.
        self._child = subprocess.Popen(
            [sys.executable, "-P", *_ARGUMENTS],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        for work in self._send, self._receive:
            Thread(target=work, daemon=True).start()

    def request(self, request: CurveRequest) -> None:
        self._requests.put(request)

    def close(self) -> None:
        self._child.kill()
        Thread(target=self._child.wait, daemon=True).start()  # even its end waits for idle time

    def _send(self) -> None:
        assert self._child.stdin
        with suppress(OSError):
            while True:
                pickle.dump(self._requests.get(), self._child.stdin)
                self._child.stdin.flush()

    def _receive(self) -> None:
        assert self._child.stdout
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._on_points(*pickle.load(self._child.stdout))


def serve() -> None:
    """Be the child: answer the requests on standard input, and end with it."""
    answers, requests = os.fdopen(os.dup(1), "wb"), SimpleQueue[CurveRequest]()
    os.dup2(2, 1)  # a user's strategy may print

    def read() -> None:
        with suppress(EOFError):
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        os._exit(0)

    Thread(target=read, daemon=True).start()
    import_module("sweep_farm.strategies.perfect")  # slow, so it is done while the workers start
    while True:
        with suppress(SweepfarmError):
            _answer(requests.get(), requests.empty, answers)


def _answer(request: CurveRequest, is_wanted: Callable[[], bool], answers: BinaryIO) -> None:
    (low, high), points = request.span, list[tuple[float, float]]()
    for position in (low + share * (high - low) for share in _SHARES):
        if not is_wanted():
            return
        settings = request.settings.changed(request.axis.variables_at(request.settings, position))
        answer = forecast(settings, request.question, stored_costs(), effort_s=_EFFORT_S)
        points.append((round(position, 3), answer["points_per_second"]))
        pickle.dump((request, sorted(points)), answers)
        answers.flush()
