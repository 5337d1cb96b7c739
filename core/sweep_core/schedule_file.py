"""A schedule as TOML: reading one, and writing one."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from math import inf
from pathlib import Path

import tomli_w

from sweep_core.durations import parse_duration
from sweep_core.errors import InputError
from sweep_core.files import read_text
from sweep_core.latency import decimal
from sweep_core.schedule import MAX_CHANGES, OPTIONS
from sweep_core.settings import (
    Change,
    given_variables,
    with_files_read,
)

MAX_FILE_BYTES = 2**20
MAX_LABEL = 80

_OWN_KEYS = "time", "over", "label"


def read_schedule(path: Path) -> tuple[Change, ...]:
    """Read a TOML file of `[[at]]` tables. Sample files are looked for beside it first."""
    text = read_text(path, MAX_FILE_BYTES, "schedule")
    try:
        tables = {name.lower(): value for name, value in tomllib.loads(text).items()}
        if stray := tables.keys() - {"at"}:
            raise InputError(f"{min(stray)} is outside any [[at]] table")
        return parse_schedule(tables.get("at"), path.parent)
    except (InputError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{path}: {error}") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be a schedule") from None


def parse_schedule(tables: object, folder: Path = Path()) -> tuple[Change, ...]:
    """Read a list of `[[at]]` tables as changes in order of time. `scheduled` checks the values."""
    if not (isinstance(tables, list | tuple) and tables):
        raise InputError("a schedule has one [[at]] table for each change, and at least one")
    if len(tables) > MAX_CHANGES:
        raise InputError(f"a schedule has at most {MAX_CHANGES:,} changes")
    changes = []
    for number, table in enumerate(tables, 1):
        try:
            changes.append(_parse_change(table, folder))
        except InputError as error:
            raise InputError(f"[[at]] number {number}: {error}") from None
    return tuple(sorted(changes, key=lambda change: change.time_s))


def _parse_change(table: object, folder: Path) -> Change:
    if not isinstance(table, Mapping):
        raise InputError("it is not a table")
    own = {key: value for name, value in table.items() if (key := name.lower()) in _OWN_KEYS}
    variables = read_variables({n: v for n, v in table.items() if n.lower() not in _OWN_KEYS})
    if "time" not in own:
        raise InputError('it has no time, such as time = "20s"')
    variables = with_files_read(variables, folder)
    time_s, over_s = parse_moment(own["time"]), parse_moment(own.get("over", 0))
    change = Change(time_s, variables, over_s, parse_label(own.get("label", "")))
    if over_s and change.options:
        raise InputError(f"{min(change.options)} changes in one step, so it takes no over")
    if not time_s and (option := min(change.options, default="")):
        raise InputError(f"give the first {option} as the option itself, not at time 0")
    return change


def read_variables(typed: Mapping[str, object]) -> dict[str, str]:
    """The texts of a change's server variables and `OPTIONS`, named in any letter case."""
    if not typed:
        raise InputError("it changes nothing; add a variable, such as LATENCY__SCALE = 10")
    options = [name for name in typed if name.strip().lower() in OPTIONS]
    variables = given_variables({n: v for n, v in typed.items() if n not in options})
    for name in options:
        if variables.setdefault(key := name.strip().lower(), text := str(typed[name])) != text:
            raise InputError(f"{key} is set twice")
    return variables


def parse_moment(value: object) -> float:
    """Read a duration that may be zero."""
    return 0 if re.fullmatch(r"0(\.0*)? ?(ms|s|m)?", str(value)) else parse_duration(str(value))


def parse_label(value: object) -> str:
    label = " ".join(str(value).split())
    # Python calls the joiner inside some emoji unprintable.
    if len(label) > MAX_LABEL or not label.replace("\u200d", "").isprintable():
        raise InputError(f"a label is up to {MAX_LABEL} printable characters")
    return label


def schedule_text(changes: Sequence[Change]) -> str:
    """The TOML of a schedule that repeats `changes`, which are in order of time."""
    tables = []
    for index, change in enumerate(changes):
        table = {"time": f"{decimal(change.time_s)}s"}
        if change.over_s and (over_s := _seconds_of_ramp(change, changes[index + 1 :])):
            table["over"] = f"{decimal(over_s)}s"
        if change.label:
            table["label"] = change.label
        tables.append(f"[[at]]\n{tomli_w.dumps(table | change.variables)}")
    return "\n".join(tables)


def _seconds_of_ramp(ramp: Change, later: Sequence[Change]) -> float:
    """Its length, less any overlap that rounding gave it with the change that ended it."""
    ends_s = (each.time_s for each in later if each.variables.keys() & ramp.variables.keys())
    return round(min(ramp.over_s, next(ends_s, inf) - ramp.time_s), 6)
