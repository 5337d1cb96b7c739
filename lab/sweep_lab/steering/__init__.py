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
from sweep_core.schedule import MAX_CHANGES, for_the_server
from sweep_core.schedule_file import read_variables, schedule_text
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
class RunningTest:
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
        schedule: The test's whole schedule.
        followed: Those of its changes that are ours to make, and not the server's.
    """

    def __init__(self, schedule: Sequence[Change], followed: Sequence[Change]) -> None:
        self.option_changes: list[Change] = []
        self.target: RunningTest | None = None
        self.settings: Settings | None = None
        self._schedule, self._to_follow = schedule, list(followed)
        self._sweep: list[Change] = []
        self._steered = 0
        self._notes: list[str] = []
        self._touched: set[str] = set()
        self._patched_at = -inf
        self._is_over = False
        self._lock = Condition()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._is_over = True
            self._lock.notify()
            if not self._has_its_own_server:
                with suppress(SweepfarmError):  # it must not be left halfway up a ramp
                    self._restore()

    def begin(self, target: RunningTest) -> None:
        with self._lock:
            self.target, self.settings = target, target.settings
        Thread(target=self._make_changes_when_due, daemon=True).start()

    def observe(self, settings: Settings | None, *, is_ending: bool) -> None:
        """Take in the server's settings as just read, and whether it is too late for changes."""
        self._is_over |= is_ending
        if monotonic() - self._patched_at > _STALE_S:
            self.settings = settings

    @property
    def first_options(self) -> dict[str, str]:
        """Each control's value at the start; none until the test has begun."""
        controls = self.target.controls if self.target else {}
        return {name: each.first for name, each in controls.items()}

    @property
    def options(self) -> dict[str, str]:
        """Each control's value now."""
        changed = {n: v for change in self.option_changes for n, v in change.options.items()}
        return self.first_options | changed

    @property
    def is_open(self) -> bool:
        return bool(self.target) and not self._is_over and self._left_s > 0

    @property
    def is_sweeping(self) -> bool:
        return bool(self._sweep)

    def steer(self, typed: Mapping[str, object]) -> None:
        """Change server variables and options now, or raise `SweepfarmError`."""
        with self._lock:
            variables = read_options(read_variables(typed), self._check_open().controls)
            back = self._sweep[-1].variables if self._sweep else {}
            ends_the_sweep = bool(back.keys() & variables.keys())
            change = Change(self._now_s, back | variables if ends_the_sweep else variables)
            self._make(self._with_room(change))
            self._steered += 1
            if ends_the_sweep:
                self._sweep = []

    def sweep(
        self, first: dict[str, str], last: dict[str, str], over_s: float, label: str
    ) -> float:
        """Step to `first`, ramp to `last`, and step back. Returns the time allowed for the ramp."""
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
            for change in self._schedule:
                overlaps = (
                    change.time_s - SETTLE_S - over_s <= now_s <= change.time_s + change.over_s
                )
                if overlaps and (names := first.keys() & change.variables.keys()):
                    raise InputError(f"the schedule changes {min(names)} at {change.time_s:g} s")
            self._make(Change(now_s, first, label="sweep begins"))
            self._steered += 1
            back = {name: before.variables()[name] for name in first}
            self._sweep = [
                Change(now_s + SETTLE_S, last, over_s, label),
                Change(now_s + SETTLE_S + over_s, back, label="sweep ends"),
            ]
            self._lock.notify()
            return over_s

    def end_sweep(self) -> None:
        with self._lock:
            self._check_open()
            self._restore()

    def annotate(self, result: Measurement) -> None:
        """Put into a result whether it was steered, the schedule that repeats it, and mishaps."""
        result.notes = [*result.notes, *self._notes]
        if not self._has_its_own_server and (names := self._left_changed()):
            result.notes.append(f"The server keeps the changes made to {', '.join(names)}.")
        if self._steered and result.changes:
            # A server of our own began with its steps at time 0, so its log does not have them.
            opening = (each for each in self._schedule if not (each.time_s or each.over_s))
            changes = [*(opening if self._has_its_own_server else ()), *result.changes]
            result.steered, result.schedule = True, schedule_text(changes)

    def _left_changed(self) -> list[str]:
        """The variables that we changed, and that are not back at their first values."""
        if not (self._touched and self.settings and (first := self._open_target.settings)):
            return []
        before, now = first.variables(), self.settings.variables()
        return sorted(name for name in self._touched if before[name] != now[name])

    @property
    def _has_its_own_server(self) -> bool:
        return bool(self.target and self.target.admin and self.target.admin.is_own)

    @property
    def _open_target(self) -> RunningTest:
        if not self.target:
            raise InputError("the test has not begun")
        return self.target

    @property
    def _now_s(self) -> float:
        return max(round(monotonic() - self._open_target.started_at, 2), 0.01)

    @property
    def _left_s(self) -> float:
        return self._open_target.duration_s - SAME_MOMENT_S - self._now_s

    def _check_open(self) -> RunningTest:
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

    def _with_room(self, change: Change) -> Change:
        """A change with the cap raised too, if its options need that and we may."""
        target = self._open_target
        needed = min(target.cap_for(change.options), MAX_BOARDS)
        if target.admin and self.settings and needed > self.settings.max_boards:
            return structs.replace(change, variables={_CAP: str(needed)} | change.variables)
        return change

    def _make(self, change: Change) -> None:
        for part in for_the_server([change]):
            after = self.server_settings().changed(part.variables)
            admin = self._open_target.admin
            assert admin
            admin.change(part)
            self._touched |= part.variables.keys()
            if not part.over_s:
                self.settings, self._patched_at = after, monotonic()
        if change.options:
            self.option_changes.append(structs.replace(change, variables=change.options))

    def _restore(self) -> None:
        """End any sweep now, and put back what it moved."""
        last, self._sweep = self._sweep[-1:], []
        for change in last:
            self._make(change)

    def _make_changes_when_due(self) -> None:
        names_the_cap = any(_CAP in change.variables for change in self._schedule)
        may_raise_the_cap = self._has_its_own_server and not names_the_cap
        with self._lock:
            while self.is_open:
                queues = filter(None, (self._to_follow, self._sweep))
                queue = min(queues, key=lambda each: each[0].time_s, default=None)
                if not queue or (wait_s := queue[0].time_s - self._now_s) > 0:
                    self._lock.wait(wait_s if queue else None)
                    continue
                change = queue.pop(0)
                if wait_s < -SAME_MOMENT_S:
                    change = structs.replace(change, time_s=self._now_s)
                try:
                    self._make(self._with_room(change) if may_raise_the_cap else change)
                except SweepfarmError as error:
                    self._notes.append(f"{change_in_words(change)} was not made: {error}.")
                    console.print(self._notes[-1])
