"""A running server's settings, which its schedule and `PATCH /settings` change."""

from collections.abc import Callable
from math import inf

from sweep_core.schedule import ScheduleRunner
from sweep_core.settings import Change, Settings
from sweep_server.contest.delay_queue import DelayQueue


class LiveSettings:
    """Runs a schedule on the server's clock, and calls `on_change` with new settings and when.

    Attributes:
        started: When the first game request arrived, from which the schedule's times count.
        revision: Rises with every change, and with every step of a ramp.
    """

    def __init__(
        self,
        settings: Settings,
        delay_queue: DelayQueue,
        on_change: Callable[[Settings, float], None],
    ) -> None:
        self.runner = ScheduleRunner(settings)
        self.started: float | None = None
        self.revision = 0
        self._in_force = settings
        self._delay_queue = delay_queue
        self._on_change = on_change
        self._timers_s: set[float] = set()

    def clock_s(self, now: float) -> float | None:
        return None if self.started is None else now - self.started

    def start(self, now: float) -> None:
        self.started = now
        self._advance(now, 0)

    def change(
        self, now: float, variables: dict[str, str], label: str = "", over_s: float = 0
    ) -> None:
        """Change variables outside the schedule, or raise `InputError` and change none."""
        self.runner.interject(Change(self.clock_s(now) or 0, variables, over_s, label))
        self._publish(now)
        self._set_timer()

    def _advance(self, started: float, clock_s: float) -> None:
        self._timers_s.discard(clock_s)
        self.runner.advance(clock_s)
        self._publish(started + clock_s)
        self._set_timer()

    def _set_timer(self) -> None:
        """Wake for the runner's next step, unless an earlier timer will see to that."""
        next_s = self.runner.next_s
        if self.started is not None and next_s < min(self._timers_s, default=inf):
            self._timers_s.add(next_s)
            self._delay_queue.call_at(self.started + next_s, self._advance, self.started, next_s)

    def _publish(self, now: float) -> None:
        if self.runner.settings is not self._in_force:
            self._in_force = self.runner.settings
            self.revision += 1
            self._on_change(self._in_force, now)
