"""The contest's settings: `LATENCY__*`, `BOARD__*` and `APP__*`, from the environment or `.env`."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from io import StringIO
from pathlib import Path
from random import Random
from typing import NamedTuple, TypeVar

from dotenv import dotenv_values
from dotenv.parser import parse_stream

from sweep_core.durations import parse_duration
from sweep_core.errors import InputError
from sweep_core.game.geometry import BEGINNER, MAX_SIDE, Shape
from sweep_core.wire import Endpoint

MAX_LATENCY_MS = 600_000
MAX_BOARDS = 1_000_000
PREFIXES = ("LATENCY__", "BOARD__", "APP__")

T = TypeVar("T")


class Latency(NamedTuple):
    """A wait drawn uniformly from a range."""

    low_ms: float
    high_ms: float

    def __str__(self) -> str:
        return ",".join(dict.fromkeys(f"{bound:.6f}".rstrip("0").rstrip(".") for bound in self))

    @property
    def mean_ms(self) -> float:
        return (self.low_ms + self.high_ms) / 2

    def draw_s(self, rng: Random) -> float:
        return (self.low_ms + (self.high_ms - self.low_ms) * rng.random()) / 1000


DEFAULT_LATENCIES = {
    Endpoint.BOARD: Latency(20, 50),
    Endpoint.HIT: Latency(20, 50),
    Endpoint.FLAG: Latency(20, 50),
    Endpoint.CHECK: Latency(20, 50),
    Endpoint.SCORE: Latency(0, 0),
    Endpoint.IS_SPACE_BLANK: Latency(200, 300),
    Endpoint.GET_SPACE_VALUE: Latency(600, 900),
    Endpoint.IS_SPACE_A_MINE: Latency(6000, 9000),
}


def latency_variable(endpoint: Endpoint) -> str:
    return f"LATENCY__{endpoint.name}"


@dataclass(frozen=True)
class Settings:
    """A contest's board, latencies and limits."""

    shape: Shape = BEGINNER
    latency: Mapping[Endpoint, Latency] = field(default_factory=DEFAULT_LATENCIES.copy)
    max_boards: int = 5
    idle_timeout_s: float = 60
    seed: int | None = None

    def variables(self) -> dict[str, str]:
        """The variables that `parse_settings` turns back into these settings."""
        return {
            **{latency_variable(endpoint): str(self.latency[endpoint]) for endpoint in Endpoint},
            "BOARD__LENGTH": str(self.shape.width),
            "BOARD__HEIGHT": str(self.shape.height),
            "BOARD__MINES": str(self.shape.mines),
            "APP__MAX_BOARDS": str(self.max_boards),
            "APP__IDLE_TIMEOUT": f"{self.idle_timeout_s:.6f}".rstrip("0").rstrip("."),
            "APP__SEED": "" if self.seed is None else str(self.seed),
        }


def _letters(name: str) -> str:
    return re.sub("[^A-Z]", "", name)


_BY_LETTERS = {_letters(name): name for name in Settings().variables()}


def parse_latency(text: str) -> Latency:
    """Parse milliseconds, typed as `50`, `50ms`, `0.2s`, `20,50`, `20, 50` or `20-50`."""
    bound = r"([0-9]{1,9}(?:\.[0-9]{1,9})?|\.[0-9]{1,9})\s*(ms|s)?"
    match = re.fullmatch(rf"{bound}(?:\s*[,\u2013-]\s*{bound})?", text.strip().lower())
    if not match:
        raise InputError("a latency is milliseconds, like 50, 50ms, 20,50 or 20-50")
    low, low_unit, high, high_unit = match.groups()
    if high is None:
        high, high_unit = low, low_unit
    elif re.fullmatch(r"0[0-9]+", high):
        raise InputError("a comma parts the two ends of a range; write 1000, not 1,000")
    latency = Latency(
        float(low) * (1000 if (low_unit or high_unit) == "s" else 1),
        float(high) * (1000 if (high_unit or low_unit) == "s" else 1),
    )
    if latency.low_ms > latency.high_ms:
        raise InputError("the low end of a latency comes first")
    if latency.high_ms > MAX_LATENCY_MS:
        raise InputError(f"a latency is at most {MAX_LATENCY_MS} ms")
    return latency


def parse_settings(variables: Mapping[str, object]) -> Settings:
    """Build settings from the defaults overlaid with `variables`.

    Args:
        variables: Values by name, such as `{"LATENCY__HIT": "20,50"}`. Names may be in any letter
            case, and unrelated ones are ignored. A misspelt name or bad value raises `InputError`.
    """
    values = Settings().variables()
    for name, value in _relevant(variables).items():
        if name not in values:
            nearest = get_close_matches(name, values, n=1, cutoff=0)[0]
            raise InputError(f"{name} is not a setting; did you mean {nearest}?")
        values[name] = value

    def read(name: str, parse: Callable[[str], T]) -> T:
        try:
            return parse(values[name])
        except InputError as error:
            raise InputError(f"{name}={values[name]!r}: {error}") from None

    width = read("BOARD__LENGTH", _whole_number(1, MAX_SIDE))
    height = read("BOARD__HEIGHT", _whole_number(1, MAX_SIDE))
    return Settings(
        shape=Shape(width, height, read("BOARD__MINES", _whole_number(0, width * height))),
        latency={each: read(latency_variable(each), parse_latency) for each in Endpoint},
        max_boards=read("APP__MAX_BOARDS", _whole_number(1, MAX_BOARDS)),
        idle_timeout_s=read("APP__IDLE_TIMEOUT", parse_duration),
        seed=read("APP__SEED", _whole_number(0, 2**64 - 1)) if values["APP__SEED"] else None,
    )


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
            raise InputError(f"{path}: cannot read {line!r}; write it as NAME=value")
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
            raise InputError(f"{name} is set twice, to {found[name]!r} and {value!r}")
    return found


def _whole_number(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (re.fullmatch(r"[0-9]{1,20}", text) and least <= int(text) <= most):
            raise InputError(f"expected a whole number from {least} to {most}")
        return int(text)

    return parse
