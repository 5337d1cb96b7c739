"""A plan as it was typed: the shape of the file is checked here, and no setting's value."""

import tomllib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sweep_core.errors import InputError
from sweep_core.schedule_file import parse_label
from sweep_core.settings import ADMIN_TOKEN, PREFIXES
from sweep_lab.experiments.axes import SCENARIO
from sweep_lab.experiments.service_table import SERVICE
from sweep_lab.inputs.goals import parse_goal
from sweep_lab.workloads.registry import WORKLOADS

MAX_PLAN_BYTES = 1_000_000
DEFAULT_REPEATS = 3
SEED, SCHEDULE = "APP__SEED", "schedule"
PLAN_KEYS = ("title", "command", "repeats", "target")

_OPTIONS = {name: o for each in WORKLOADS.values() for name, (_, o) in each.declared().items()}
SECRETS = {name for name, option in _OPTIONS.items() if option.is_secret}
_REPEATABLE = {name for name, option in _OPTIONS.items() if option.each}
_ALIASES = {"scenarios": SCENARIO} | {f"{name}s": name for name in _REPEATABLE}

Typed = dict[str, Any]
# An axis is one line of `[vary]`. Each of its levels sets one name, or several that move together.
TypedAxis = list[Typed]
Spelling = Callable[[str], str]


@dataclass(frozen=True)
class PlanFile:
    """A plan's parts. Each sweep is a grid: every combination of the levels of its axes.

    Every scenario goes through every sweep. With a `service`, names in capitals are its variables.
    """

    title: str
    command: str
    repeats: int
    target: float | None
    fixed: Typed
    sweeps: list[list[TypedAxis]]
    scenarios: dict[str, Typed]
    service: Typed | None

    @property
    def set_by_scenarios(self) -> list[str]:
        return list(dict.fromkeys(name for table in self.scenarios.values() for name in table))

    @property
    def varied(self) -> list[str]:
        names = (name for sweep in self.sweeps for axis in sweep for name in axis[0])
        return list(dict.fromkeys(names))


def parse_plan(tables: Mapping[str, Any], title: str, overrides: Mapping[str, Any]) -> PlanFile:
    """Check the shape of a plan's tables. `overrides` win over what it sets."""
    has_service = any(_name_beside_a_service(typed) == SERVICE for typed in tables)
    spell = _name_beside_a_service if has_service else _name
    if not (top := _named(tables, spell)):
        raise InputError("is empty")
    service = _table(SERVICE, top.pop(SERVICE), spell) if has_service else None
    vary, given = top.pop("vary", {}), _table("set", top.pop("set", {}), spell)
    scenarios = _scenarios(top.pop(SCENARIO), spell) if SCENARIO in top else {}
    if twice := top.keys() & given.keys():
        raise InputError(f"{min(twice)} is set twice")
    fixed = top | given | _named(overrides, spell)
    own = {key: fixed.pop(key) for key in PLAN_KEYS if key in fixed}
    _check_single_values(fixed)
    grids = vary if isinstance(vary, list) and vary else [vary]
    plan = PlanFile(
        title=str(own.get("title", title)),
        command=str(own.get("command", "")).strip().lower(),
        repeats=_repeats(own.get("repeats", DEFAULT_REPEATS)),
        target=None if "target" not in own else parse_target(own["target"]),
        fixed=fixed,
        sweeps=[list(_axes(_table("vary", table, spell))) for table in grids],
        scenarios=scenarios,
        service=service,
    )
    if ADMIN_TOKEN in (*plan.varied, *plan.set_by_scenarios):
        raise InputError(f"{ADMIN_TOKEN} changes no figure, so it belongs under [set]")
    for name, table in scenarios.items():
        if both := table.keys() & plan.varied:
            raise InputError(f"{min(both)} is both under [vary] and in [scenario.{name}]")
    return plan


def parse_target(typed: object) -> float:
    """Read a target, in the unit of the plan's main figure: for a run, points a second."""
    goal = parse_goal(typed)
    if not goal.within_s and str(typed).strip().lower().endswith(("m", "b")):
        raise InputError(f"say in what time {typed} is to be reached, like {typed}/10m")
    return goal.over(1)


def read_toml(path: Path) -> Typed:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_PLAN_BYTES + 1)
        if len(text) <= MAX_PLAN_BYTES:
            return tomllib.loads(text)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError("is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InputError(
            f'is not TOML: {error}. Words, units and ranges go in quotes, like "10s" or "20,50"'
        ) from None
    raise InputError(f"is larger than a plan may be, {MAX_PLAN_BYTES:,} characters")


def _name(typed: str) -> str:
    """Spell a name in one way: a server variable in capitals, an option as in `--help`."""
    if (name := typed.strip().upper()).startswith(PREFIXES):
        return name
    name = name.lower().replace("_", "-").removeprefix("--")
    return SEED if name == "seed" else _ALIASES.get(name, name)


def _name_beside_a_service(typed: str) -> str:
    """Spell a name in a plan with a service, whose variables are all the names in capitals."""
    if (name := typed.strip()).isupper():
        return name
    return "seed" if name.lower() == "seed" else _name(name)


def _named(table: Mapping[str, Any], spell: Spelling) -> Typed:
    named: Typed = {}
    for typed, value in table.items():
        if (name := "+".join(map(spell, typed.split("+")))) in named:
            raise InputError(f"{name} is set twice")
        named[name] = value
    return named


def _table(heading: str, value: object, spell: Spelling) -> Typed:
    if not isinstance(value, dict):
        raise InputError(f"{heading} is a table: write [{heading}] on a line of its own")
    return _named(value, spell)


def _check_single_values(table: Typed) -> None:
    for name, value in table.items():
        if name == "at" or (name == SCHEDULE and isinstance(value, dict)):
            raise InputError("in a plan, each change of a schedule is a [[schedule]] table")
        if isinstance(value, dict):
            raise InputError(
                f"[{name}] is not part of a plan, which has [set], [vary], [scenario.NAME], "
                "[service] and [[schedule]]"
            )
        if isinstance(value, list) and name not in (*_REPEATABLE, SCHEDULE):
            raise InputError(
                f'{name} has a list, which belongs under [vary]; a latency\'s range is "20,50"'
            )


def _scenarios(tables: object, spell: Spelling) -> dict[str, Typed]:
    is_a_table_each = isinstance(tables, dict) and all(isinstance(t, dict) for t in tables.values())
    if not (isinstance(tables, dict) and tables and is_a_table_each):
        raise InputError("each scenario is a table with a name, like [scenario.baseline]")
    scenarios: dict[str, Typed] = {}
    for typed, table in tables.items():
        try:
            if not (name := parse_label(typed)):
                raise InputError("it needs a name")
            if name.casefold() in map(str.casefold, scenarios):
                raise InputError("another scenario has this name")
            scenarios[name] = _scenario(_named(table, spell))
        except InputError as error:
            raise InputError(f"[scenario.{repr(typed)[1:-1]}]: {error}") from None
    return scenarios


def _scenario(table: Typed) -> Typed:
    if shared := table.keys() & {*PLAN_KEYS, "vary", SERVICE}:
        raise InputError(f"{min(shared)} is the whole plan's; move it above the scenarios")
    if any(isinstance(value, dict) for name, value in table.items() if name != SCHEDULE):
        raise InputError(
            'it holds a table. A name with a dot goes in quotes, like [scenario."p99.9"]'
        )
    _check_single_values(table)
    return table


def _axes(table: Typed) -> Iterator[TypedAxis]:
    seen: set[str] = set()
    for joined, levels in table.items():
        names = joined.split("+")
        if joined in (*PLAN_KEYS, SERVICE):
            raise InputError(f"{joined} cannot vary; move it to the top of the plan")
        if not isinstance(levels, list) or not levels:
            raise InputError(f"under [vary], {joined} takes a list of values, in [ ]")
        for name in names:
            if name in seen:
                raise InputError(f"{name} is varied twice in one [vary]")
            seen.add(name)
        yield [_level(names, level) for level in levels]


def _level(names: list[str], level: object) -> Typed:
    # No error here repeats a value, which may be a secret.
    is_one_each = isinstance(level, list) and len(level) == len(names)
    if len(names) > 1 and not is_one_each and SECRETS.intersection(names):
        raise InputError(f"{'+'.join(names)} takes one value each")
    if len(names) == 1 or not isinstance(level, list):
        return dict.fromkeys(names, level)
    if not is_one_each:
        raise InputError(f"{'+'.join(names)} takes one value for all, or one each")
    return dict(zip(names, level, strict=True))


def _repeats(typed: object) -> int:
    text = str(typed).strip()
    if not (text.isdecimal() and len(text) < 10 and int(text)):
        raise InputError(f"repeats is a whole number from 1, not {typed!r}")
    return int(text)
