"""Schedules: checking one against the settings, and following it as time passes."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from math import inf
from typing import NamedTuple

import msgspec

from sweep_core.errors import InputError
from sweep_core.latency import blend, decimal, parse_latency
from sweep_core.settings import (
    ALL_ERRORS,
    SCALE,
    Change,
    Settings,
    parse_share,
)

MAX_CHANGES = 1000
# As JSON, with its samples. A server sends its schedule, and as much again of other changes, to
# every client that follows a ramp, about once a second.
MAX_SCHEDULE_BYTES = 512 * 1024
# A ramp moves in steps of this length, or in `MOST_RAMP_STEPS` longer ones.
RAMP_STEP_S = 0.05
MOST_RAMP_STEPS = 2000

# The options that a schedule can change, each with the command that has it.
OPTIONS = {"boards": "run", "workers": "run", "strategy": "run", "rate": "load", "users": "load"}


def for_the_server(changes: Iterable[Change]) -> tuple[Change, ...]:
    """These changes without their options."""
    return _parts(changes, str.isupper)


def for_the_client(changes: Iterable[Change]) -> tuple[Change, ...]:
    """These changes with their options alone."""
    return _parts(changes, str.islower)


def _parts(changes: Iterable[Change], is_kept: Callable[[str], bool]) -> tuple[Change, ...]:
    return tuple(
        msgspec.structs.replace(change, variables=kept)
        for change in changes
        if (kept := {name: value for name, value in change.variables.items() if is_kept(name)})
    )


def scheduled(settings: Settings, changes: tuple[Change, ...]) -> Settings:
    """`settings` with this schedule. Raises `InputError` unless every change can be made.

    A step at time 0 is in force already, so that clients plan their first requests for it.
    """
    checked, now, busy_until, size = [], settings, dict[str, float](), 0
    for change in changes:
        try:
            if option := min(change.options, default=""):
                raise InputError(f"only `sweepfarm {OPTIONS[option]}` can change {option}")
            before, now = now, now.changed(change.variables)
            after = now.variables()
            for name in change.variables:
                if change.time_s < busy_until.get(name, 0) - 1e-9:
                    raise InputError(f"{name} is still on a ramp until {busy_until[name]:g} s")
                busy_until[name] = change.time_s + change.over_s
            _check_ramp(change, before, now)
            checked.append(_as_reported(change, after))
            if not (change.time_s or change.over_s):
                settings = settings.changed(change.variables)
            if (size := size + _size(checked[-1])) > MAX_SCHEDULE_BYTES:
                limit = f"{MAX_SCHEDULE_BYTES // 1024} KiB"
                raise InputError(f"the changes so far take over {limit}; name samples less often")
        except InputError as error:
            raise InputError(f"the schedule's change at {change.time_s:g} s: {error}") from None
    return replace(settings, schedule=tuple(checked))


def _check_ramp(change: Change, before: Settings, after: Settings) -> None:
    for name in change.variables if change.over_s else ():
        if not (_level(before, name) and _level(after, name)):
            raise InputError(f"{name} can be ramped only from one limit to another")


def _as_reported(change: Change, after: Mapping[str, str]) -> Change:
    """A change with its values as the settings `after` it write them."""
    return msgspec.structs.replace(change, variables={n: after[n] for n in change.variables})


def _size(change: Change) -> int:
    return len(msgspec.json.encode(change))


def stages(settings: Settings) -> Iterator[Settings]:
    """The settings at the start, and as each change of their schedule leaves them."""
    yield settings
    for change in settings.schedule:
        yield (settings := settings.changed(change.variables))


class _Ramp(NamedTuple):
    change: Change
    first: str
    last: str

    def value(self, name: str, now_s: float) -> str:
        progress = max(now_s - self.change.time_s, 0) / self.change.over_s  # a timer may run late
        return _between(name, self.first, self.last, progress)


class ScheduleRunner:
    """Follows a schedule. Time is passed in, as seconds from the first game request.

    Attributes:
        settings: Those in force.
        next_s: When `advance` next has something to do; infinite if never.
        begun: The latest changes that have begun, scheduled or not. A ramp that another change
            cut short is there as far as it went.
        begun_count: How many have, including those that `begun` has let go.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.begun: deque[Change] = deque()
        self.begun_count = self._begun_bytes = 0
        self._to_come = deque(settings.schedule)
        self._ramps: dict[str, _Ramp] = {}
        self._plan(0)

    def advance(self, now_s: float) -> None:
        """Bring `settings` up to this moment."""
        while self._to_come and self._to_come[0].time_s <= now_s:
            self._move_ramps(self._to_come[0].time_s)
            self._begin(self._to_come.popleft())
        self._move_ramps(now_s)
        self._plan(now_s)

    def interject(self, change: Change) -> None:
        """Begin a change outside the schedule, or raise `InputError` and change nothing.

        It ends any ramp of its variables. The schedule's later changes are still made.
        """
        after = self.settings.changed(change.variables)
        _check_ramp(change, self.settings, after)
        self._begin(_as_reported(change, after.variables()))
        self._plan(change.time_s)

    def _begin(self, change: Change) -> None:
        self._cut_ramps(change)
        self._record(change)
        after, steps = self.settings.changed(change.variables), {}
        for name, value in change.variables.items():
            if change.over_s and (first := _level(self.settings, name)):
                self._ramps[name] = _Ramp(change, first, _level(after, name))
            else:
                steps[name] = value
        self.settings = self.settings.changed(steps)

    def _cut_ramps(self, change: Change) -> None:
        """End the ramps of a change's variables, and mend their records in `begun`."""
        cut = {name: self._ramps.pop(name) for name in change.variables if name in self._ramps}
        for index, whole in reversed(list(enumerate(self.begun)) if cut else []):
            if its := {name: ramp for name, ramp in cut.items() if ramp.change is whole}:
                self._split_record(index, its, change.time_s)

    def _split_record(self, index: int, cut: Mapping[str, _Ramp], at_s: float) -> None:
        """Replace a ramp's record by one of the variables that go on, and one of those `cut`."""
        whole = self.begun[index]
        over_s = min(max(at_s - whole.time_s, 0), whole.over_s)
        reached = {name: ramp.value(name, whole.time_s + over_s) for name, ramp in cut.items()}
        self.begun[index] = short = Change(whole.time_s, reached, over_s, whole.label)
        self._begun_bytes += _size(short) - _size(whole)
        if others := {n: value for n, value in whole.variables.items() if n not in cut}:
            self.begun.insert(index, rest := msgspec.structs.replace(whole, variables=others))
            self._begun_bytes += _size(rest)
            for name in others.keys() & self._ramps.keys():
                self._ramps[name] = self._ramps[name]._replace(change=rest)

    def _record(self, change: Change) -> None:
        self.begun.append(change)
        self.begun_count += 1
        self._begun_bytes += _size(change)
        while len(self.begun) > 2 * MAX_CHANGES or self._begun_bytes > 2 * MAX_SCHEDULE_BYTES:
            self._begun_bytes -= _size(self.begun.popleft())

    def _move_ramps(self, now_s: float) -> None:
        values = {}
        for name, ramp in list(self._ramps.items()):
            if now_s < ramp.change.time_s + ramp.change.over_s:
                values[name] = ramp.value(name, now_s)
            else:
                values[name] = self._ramps.pop(name).change.variables[name]
        if values:
            self.settings = self.settings.changed(values)

    def _plan(self, now_s: float) -> None:
        self.next_s = self._to_come[0].time_s if self._to_come else inf
        for change, *_ in self._ramps.values():
            step_s = max(RAMP_STEP_S, change.over_s / MOST_RAMP_STEPS)
            self.next_s = min(self.next_s, now_s + step_s, change.time_s + change.over_s)


def _level(settings: Settings, name: str) -> str:
    """A variable's value in effect; empty for a limit that is not set."""
    values = settings.variables()
    return values[name] or (values[ALL_ERRORS] if name.startswith("ERRORS__") else "")


def _between(name: str, first: str, last: str, progress: float) -> str:
    if name.startswith("LATENCY__") and name != SCALE:
        return str(blend(parse_latency(first), parse_latency(last), progress))
    if name.startswith("ERRORS__"):
        return f"{parse_share(first) + (parse_share(last) - parse_share(first)) * progress:.6%}"
    value = float(first) + (float(last) - float(first)) * progress
    return decimal(value) if name in (SCALE, "APP__IDLE_TIMEOUT") else str(round(value))
