"""The contest server's settings, and the variables that they are read from."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from io import StringIO
from pathlib import Path
from typing import TypeVar

from dotenv import dotenv_values
from dotenv.parser import parse_stream
from msgspec import Struct

from sweep_core.durations import parse_duration
from sweep_core.errors import InputError
from sweep_core.files import typed_path
from sweep_core.game.geometry import BEGINNER, MAX_SIDE, Shape
from sweep_core.latency import Latency, Uniform, decimal, parse_latency
from sweep_core.sample_file import read_samples
from sweep_core.wire import Endpoint

MAX_BOARDS = MAX_HANDLERS = MAX_QUEUE = 1_000_000
MAX_SCALE = 10_000
PREFIXES = ("LATENCY__", "ERRORS__", "BOARD__", "APP__")
SCALE, ALL_ERRORS, ADMIN_TOKEN = "LATENCY__SCALE", "ERRORS__ALL", "APP__ADMIN_TOKEN"
# A running server keeps these, because its open boards and connections depend on them.
FIXED_VARIABLES = (
    "BOARD__LENGTH", "BOARD__HEIGHT", "BOARD__MINES", "APP__SEED", "APP__SHORTCUT", ADMIN_TOKEN
)  # fmt: skip

T = TypeVar("T")

DEFAULT_LATENCIES: dict[Endpoint, Latency] = {
    Endpoint.BOARD: Uniform(20, 50),
    Endpoint.HIT: Uniform(20, 50),
    Endpoint.FLAG: Uniform(20, 50),
    Endpoint.CHECK: Uniform(20, 50),
    Endpoint.SCORE: Uniform(0, 0),
    Endpoint.IS_SPACE_BLANK: Uniform(200, 300),
    Endpoint.GET_SPACE_VALUE: Uniform(600, 900),
    Endpoint.IS_SPACE_A_MINE: Uniform(6000, 9000),
}


def latency_variable(endpoint: Endpoint) -> str:
    return f"LATENCY__{endpoint.name}"


def errors_variable(endpoint: Endpoint) -> str:
    return f"ERRORS__{endpoint.name}"


class Change(Struct, frozen=True):
    """Variables that take new values at `time_s`: at once, or gradually `over_s` from then.

    The server's are in capitals. Those in small letters are options of its client, like `workers`.
    """

    time_s: float
    variables: dict[str, str]
    over_s: float = 0
    label: str = ""

    def __str__(self) -> str:
        values = (f"{name}={shortened(value) or 'none'}" for name, value in self.variables.items())
        return self.label or ", ".join(values)

    @property
    def options(self) -> dict[str, str]:
        return {name: value for name, value in self.variables.items() if name.islower()}


@dataclass(frozen=True)
class Settings:
    """A contest's board, latencies, errors and limits.

    Attributes:
        base_latency: Before `scale`. `latency` is what requests get.
        own_error_share: Of the endpoints that do not take `all_error_share`. See `error_share`.
        handlers, queue_limit: None for no limit.
        shortcut: Whether valid game requests go past FastAPI.
        schedule: The changes to come, in order. No variable holds it.
        admin_token: A secret, which `variables` and `repr` leave out.
    """

    shape: Shape = BEGINNER
    base_latency: Mapping[Endpoint, Latency] = field(default_factory=DEFAULT_LATENCIES.copy)
    max_boards: int = 5
    idle_timeout_s: float = 60
    seed: int | None = None
    scale: float = 1
    all_error_share: float = 0
    own_error_share: Mapping[Endpoint, float] = field(default_factory=dict)
    handlers: int | None = None
    queue_limit: int | None = None
    shortcut: bool = True
    schedule: tuple[Change, ...] = ()
    admin_token: str = field(default="", repr=False, compare=False)

    @cached_property
    def latency(self) -> Mapping[Endpoint, Latency]:
        if self.scale == 1:
            return self.base_latency
        return {endpoint: each.scaled(self.scale) for endpoint, each in self.base_latency.items()}

    @cached_property
    def error_share(self) -> Mapping[Endpoint, float]:
        """The share of each endpoint's requests that get an injected error."""
        return {each: self.own_error_share.get(each, self.all_error_share) for each in Endpoint}

    def variables(self) -> dict[str, str]:
        """The variables that `parse_settings` turns back into these settings."""
        return {
            **{latency_variable(each): str(self.base_latency[each]) for each in Endpoint},
            "BOARD__LENGTH": str(self.shape.width),
            "BOARD__HEIGHT": str(self.shape.height),
            "BOARD__MINES": str(self.shape.mines),
            "APP__MAX_BOARDS": str(self.max_boards),
            "APP__IDLE_TIMEOUT": decimal(self.idle_timeout_s),
            "APP__SEED": "" if self.seed is None else str(self.seed),
            **self._optional_variables(),
        }

    def reported(self) -> dict[str, str]:
        """The variables to show: without the seed, which gives layouts away, or unused features."""
        unused = Settings()._optional_variables().items()
        pairs = self.variables().items()
        return {name: v for name, v in pairs if name != "APP__SEED" and (name, v) not in unused}

    def changed(self, variables: Mapping[str, object]) -> "Settings":
        """These settings after a change to a running server. It reads no file."""
        given = given_variables(variables)
        if fixed := [name for name in FIXED_VARIABLES if name in given]:
            raise InputError(f"{fixed[0]} cannot change while a server runs")
        changed = from_texts(self.variables() | given)
        return replace(changed, schedule=self.schedule, admin_token=self.admin_token)

    def _optional_variables(self) -> dict[str, str]:
        shares = {ALL_ERRORS: self.all_error_share}
        shares |= {errors_variable(each): share for each, share in self.own_error_share.items()}
        return {
            SCALE: decimal(self.scale),
            **dict.fromkeys([ALL_ERRORS, *map(errors_variable, Endpoint)], ""),
            **{name: f"{decimal(100 * share)}%" for name, share in shares.items()},
            "APP__HANDLERS": "" if self.handlers is None else str(self.handlers),
            "APP__QUEUE": "" if self.queue_limit is None else str(self.queue_limit),
            "APP__SHORTCUT": "on" if self.shortcut else "off",
        }


def _letters(name: str) -> str:
    return re.sub("[^A-Z]", "", name)


_DEFAULTS = Settings().variables() | {ADMIN_TOKEN: ""}
_BY_LETTERS = {_letters(name): name for name in _DEFAULTS}


def parse_settings(variables: Mapping[str, object]) -> Settings:
    """Build settings from the defaults overlaid with `variables`.

    Args:
        variables: Values by name, such as `{"LATENCY__HIT": "20,50"}`. Names may be in any letter
            case, and unrelated ones are ignored. A misspelt name or bad value raises `InputError`.
    """
    return from_texts(with_files_read(_relevant(variables)))


def from_texts(variables: Mapping[str, str]) -> Settings:
    """Build settings from exactly named variables. It reads no file, so they may be a server's."""
    for name in variables.keys() - _DEFAULTS:
        nearest = get_close_matches(shortened(name), _DEFAULTS, n=1, cutoff=0)[0]
        raise InputError(f"{shortened(name)} is not a setting; did you mean {nearest}?")
    values = _DEFAULTS | dict(variables)

    def read(name: str, parse: Callable[[str], T]) -> T:
        try:
            return parse(values[name])
        except InputError as error:
            raise InputError(f"{name}={shortened(values[name])!r}: {error}") from None

    def limit(name: str, least: int, most: int) -> int | None:
        is_unset = values[name].lower() in ("", "none", "unlimited")
        return None if is_unset else read(name, _whole_number(least, most))

    if not re.fullmatch(r"[!-~]{0,512}", values[ADMIN_TOKEN]):
        raise InputError(f"{ADMIN_TOKEN} is up to 512 ASCII characters, with no spaces")
    width = read("BOARD__LENGTH", _whole_number(1, MAX_SIDE))
    height = read("BOARD__HEIGHT", _whole_number(1, MAX_SIDE))
    with_own_errors = [each for each in Endpoint if values[errors_variable(each)]]
    return Settings(
        shape=Shape(width, height, read("BOARD__MINES", _whole_number(0, width * height))),
        base_latency={each: read(latency_variable(each), parse_latency) for each in Endpoint},
        max_boards=read("APP__MAX_BOARDS", _whole_number(1, MAX_BOARDS)),
        idle_timeout_s=read("APP__IDLE_TIMEOUT", parse_duration),
        seed=limit("APP__SEED", 0, 2**64 - 1),
        scale=read(SCALE, _parse_scale),
        all_error_share=read(ALL_ERRORS, parse_share) if values[ALL_ERRORS] else 0,
        own_error_share={e: read(errors_variable(e), parse_share) for e in with_own_errors},
        handlers=limit("APP__HANDLERS", 1, MAX_HANDLERS),
        queue_limit=limit("APP__QUEUE", 0, MAX_QUEUE),
        shortcut=read("APP__SHORTCUT", _parse_switch),
        admin_token=values[ADMIN_TOKEN],
    )


def given_variables(variables: Mapping[str, object]) -> dict[str, str]:
    """The texts of variables that were all meant for the server.

    A latency may be a pair, and None stands for a variable's default.
    """
    texts = {}
    for typed, value in variables.items():
        if not (name := typed.strip().upper()).startswith(PREFIXES):
            raise InputError(f"{shortened(typed)} is not a server variable, such as LATENCY__HIT")
        if name.startswith("LATENCY__") and isinstance(value, list | tuple):
            value = ",".join(map(str, value))
        texts[typed] = _DEFAULTS.get(name, "") if value is None else value
    return _relevant(texts)


def with_files_read(variables: Mapping[str, str], folder: Path = Path()) -> dict[str, str]:
    """Replace each latency's `@FILE` by its samples. It is looked for in `folder`, then here."""
    texts = dict(variables)
    for name in map(latency_variable, Endpoint):
        if (value := texts.get(name, "")).startswith("@"):
            path = typed_path(value[1:].strip())
            try:
                texts[name] = str(read_samples(folder / path if _is_in(folder, path) else path))
            except InputError as error:
                raise InputError(f"{name}: {error}") from None
    return texts


def _is_in(folder: Path, path: Path) -> bool:
    return os.path.isfile(folder / path)  # noqa: PTH113 (Path's own raises for too long a name)


def shortened(value: str) -> str:
    """A variable's value for a table or a message. Samples may run to thousands of characters."""
    return value if len(value) <= 80 else f"{value[:60]}..."


def parse_share(text: str) -> float:
    """Read a share of requests, typed as `1%` or `0.01`."""
    match = re.fullmatch(r"([0-9]{0,3}\.?[0-9]{1,12}(?:e-[0-9]{1,2})?)\s*(%?)", text)
    if match and not match[2] and float(match[1]) >= 1:
        raise InputError(f"write {match[1]}% for that many in a hundred, or 100% for all")
    if not match or float(match[1]) > 100:
        raise InputError("a share is from 0% to 100%, like 1% or 0.01")
    return round(float(match[1]) / (100 if match[2] else 1), 8)


def _parse_scale(text: str) -> float:
    match = re.fullmatch(r"([0-9]{0,5}\.?[0-9]{1,20})\s*[xX]?", text)
    if not match or float(match[1]) > MAX_SCALE:
        raise InputError(f"a scale is a number from 0 to {MAX_SCALE}, like 3 or 0.5")
    return round(float(match[1]), 6)


def _parse_switch(text: str) -> bool:
    if text.lower() in ("off", "false", "no", "0"):
        return False
    if text.lower() not in ("on", "true", "yes", "1"):
        raise InputError("expected on or off")
    return True


def load_settings(overrides: Mapping[str, object] | None = None) -> Settings:
    """Read settings from `overrides`, else the environment, else `.env` in the working folder."""
    sources = (_read_dotenv(Path(".env")), os.environ, overrides or {})
    return parse_settings({name: v for source in sources for name, v in _relevant(source).items()})


def _read_dotenv(path: Path) -> dict[str, str]:
    try:
        text = path.read_text(encoding="utf-8-sig") if path.is_file() else ""
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"cannot read {path} as UTF-8 text: {error}") from None
    # python-dotenv skips a line it cannot parse, which would leave a default silently in force.
    for binding in parse_stream(StringIO(text)):
        line = binding.original.string.strip()
        if binding.error and any(prefix in line.upper() for prefix in PREFIXES):
            shown = f"the line with {ADMIN_TOKEN}" if "TOKEN" in line.upper() else repr(line)
            raise InputError(f"{path}: cannot read {shown}; write it as NAME=value")
    return {name: value or "" for name, value in dotenv_values(stream=StringIO(text)).items()}


def _relevant(variables: Mapping[str, object]) -> dict[str, str]:
    found: dict[str, str] = {}
    for typed_name, typed_value in variables.items():
        name, value = typed_name.strip().upper(), str(typed_value).strip()
        if not name.startswith(PREFIXES):
            # It may be another program's, but more likely a default would silently stay in force.
            if meant := _BY_LETTERS.get(_letters(name)):
                raise InputError(f"{name} is not a setting; rename it to {meant}, or unset it")
        elif found.setdefault(name, value) != value:
            values = "" if name == ADMIN_TOKEN else f", to {found[name]!r} and {value!r}"
            raise InputError(f"{name} is set twice{values}")
    return found


def _whole_number(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (re.fullmatch(r"[0-9]{1,20}", text) and least <= int(text) <= most):
            raise InputError(f"expected a whole number from {least} to {most}")
        return int(text)

    return parse
