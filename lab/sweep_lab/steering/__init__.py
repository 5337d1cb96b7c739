"""Changes made to a test while it runs: by hand, by a sweep, or by its schedule."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import inf
from threading import Condition, Thread
from time import monotonic
from typing import Self

from msgspec import structs

from sweep_core.errors import InputError, SweepfarmError
from sweep_core.schedule import MAX_CHANGES, for_the_server, read_variables, schedule_text
from sweep_core.settings import MAX_BOARDS, Change, Settings
from sweep_core.stats.phases import SAME_MOMENT_S
from sweep_lab.display.phases import change_in_words
from sweep_lab.display.progress import console
from sweep_lab.results.result import Measurement
from sweep_lab.steering.admin import Admin
from sweep_lab.steering.controls import Control, read_options

# Before its ramp, a sweep rests at its first value, so that earlier boards are out of the way.
SETTLE_S = 2
SHORTEST_SWEEP_S = 3
# A test reads the settings once a second, so a reading may be older than our own last change.
_STALE_S = 1.5
_CAP = "APP__MAX_BOARDS"


@dataclass(frozen=True)
class Target:
    """A test under way.

    Attributes:
        started_at: When it began, by `time.monotonic`.
        settings: The server's at that moment; None if it reports none.
        admin: None if the server cannot be changed, for the reason `why_no_admin`.
        cap_for: The board cap that new values of `controls` need.
    """

    started_at: float
    duration_s: float
    settings: Settings | None
    admin: Admin | None
    why_no_admin: str
    controls: Mapping[str, Control]
    cap_for: Callable[[Mapping[str, str]], int]


class Steering:
    """Makes changes from `begin` until its block ends. Any thread may ask for one.

    It changes the server itself. The workload follows `option_changes` as that list grows.

    Args:
        followed: The scheduled changes that are ours to make, and not the server's.
        opening: The steps at time 0 that the server began with, for a schedule that repeats it all.
    """

    def __init__(self, followed: Sequence[Change] = (), opening: Sequence[Change] = ()) -> None:
        self.option_changes: list[Change] = []
        self.target: Target | None = None
        self.settings: Settings | None = None
        self._scheduled, self._opening = list(followed), opening
        self._sweep: list[Change] = []
        self._steered = 0
        self._notes: list[str] = []
        self._schedule = 0, ""
        self._patched_at = -inf
        self._is_over = False
        self._lock = Condition()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._is_over = True
            self._lock.notify()
            if self.target and self.target.admin and not self.target.admin.is_own:
                with suppress(SweepfarmError):  # it must not be left halfway up a ramp
                    self._restore()

    def begin(self, target: Target) -> None:
        with self._lock:
            self.target, self.settings = target, target.settings
        Thread(target=self._make_changes_when_due, daemon=True).start()

    def observe(self, settings: Settings | None, *, is_ending: bool) -> None:
        """Take in the server's settings as just read, and whether it is too late for changes."""
        self._is_over |= is_ending
        if monotonic() - self._patched_at > _STALE_S:
            self.settings = settings

    @property
    def options(self) -> dict[str, str]:
        """Each control's value now."""
        first = {name: each.first for name, each in self._open_target.controls.items()}
        return first | {n: v for change in self.option_changes for n, v in change.options.items()}

    @property
    def is_open(self) -> bool:
        return bool(self.target) and not self._is_over and self._left_s > 0

    @property
    def is_sweeping(self) -> bool:
        return bool(self._sweep)

    def steer(self, typed: Mapping[str, object]) -> None:
        """Change server variables and options now, or raise `SweepfarmError`."""
        with self._lock:
            target = self._check_open()
            variables = read_options(read_variables(typed), target.controls)
            needed = min(target.cap_for(variables), MAX_BOARDS)
            if target.admin and self.settings and needed > self.settings.max_boards:
                variables.setdefault(_CAP, str(needed))
            self._make(Change(self._now_s, variables), is_by_hand=True)
            if any(variables.keys() & each.variables.keys() for each in self._sweep):
                self._restore(but=variables)

    def sweep(self, first: dict[str, str], last: dict[str, str], over_s: float, label: str) -> None:
        """Step to `first`, ramp to `last` in at most `over_s`, and step back."""
        with self._lock:
            self._check_open()
            if self._sweep:
                raise InputError("a sweep is under way; end it first")
            if over_s < SHORTEST_SWEEP_S:
                raise InputError(f"a sweep takes at least {SHORTEST_SWEEP_S} s")
            if (over_s := min(over_s, int(self._left_s - SETTLE_S))) < SHORTEST_SWEEP_S:
                raise InputError("too little of the test is left for a sweep")
            before, now_s = self.server_settings(), self._now_s
            before.changed(last)
            self._make(Change(now_s, first, label="sweep begins"), is_by_hand=True)
            back = {name: before.variables()[name] for name in first}
            self._sweep = [
                Change(now_s + SETTLE_S, last, over_s, label),
                Change(now_s + SETTLE_S + over_s, back, label="sweep ends"),
            ]
            self._lock.notify()

    def end_sweep(self) -> None:
        with self._lock:
            self._check_open()
            self._restore()

    def annotate(self, result: Measurement) -> None:
        """Put into a result whether it was steered, the schedule that repeats it, and mishaps."""
        result.notes = [*result.notes, *self._notes]
        if self._steered and self.target:
            if self._schedule[0] != len(result.changes):
                changes = [*self._opening, *result.changes]
                text = schedule_text(self.target.settings or Settings(), changes)
                self._schedule = len(result.changes), text
            result.steered, result.schedule = True, self._schedule[1]

    @property
    def _open_target(self) -> Target:
        if not self.target:
            raise InputError("the test has not begun")
        return self.target

    @property
    def _now_s(self) -> float:
        return round(monotonic() - self._open_target.started_at, 2)

    @property
    def _left_s(self) -> float:
        return self._open_target.duration_s - SAME_MOMENT_S - self._now_s

    def _check_open(self) -> Target:
        target = self._open_target
        if not self.is_open:
            raise InputError("the test is ending")
        # A change by hand may be two in a schedule, and a sweep three.
        if 3 * self._steered >= MAX_CHANGES:
            raise InputError(f"a test takes at most {MAX_CHANGES // 3 + 1} changes by hand")
        return target

    def server_settings(self) -> Settings:
        """The server's settings now. Raises `InputError` if they cannot be changed."""
        if not (self._open_target.admin and self.settings):
            raise InputError(self._open_target.why_no_admin)
        return self.settings

    def _make(self, change: Change, *, is_by_hand: bool = False) -> None:
        for part in for_the_server([change]):
            after = self.server_settings().changed(part.variables)
            admin = self._open_target.admin
            assert admin
            admin.change(part)
            if not part.over_s:
                self.settings, self._patched_at = after, monotonic()
        self._steered += is_by_hand
        if change.options:
            self.option_changes.append(structs.replace(change, variables=change.options))

    def _restore(self, but: Mapping[str, str] = {}) -> None:
        """End any sweep now, and put back what it moved."""
        last, self._sweep = self._sweep[-1:], []
        for change in last:
            if back := {n: value for n, value in change.variables.items() if n not in but}:
                self._make(structs.replace(change, variables=back))

    def _make_changes_when_due(self) -> None:
        with self._lock:
            while self.is_open:
                queues = filter(None, (self._scheduled, self._sweep))
                queue = min(queues, key=lambda each: each[0].time_s, default=None)
                if not queue or (wait_s := queue[0].time_s - self._now_s) > 0:
                    self._lock.wait(wait_s if queue else None)
                    continue
                change = queue.pop(0)
                if wait_s < -SAME_MOMENT_S:
                    change = structs.replace(change, time_s=self._now_s)
                try:
                    self._make(change)
                except SweepfarmError as error:
                    self._notes.append(f"{change_in_words(change)} was not made: {error}.")
                    console.print(self._notes[-1])
