"""What a load test is to do, checked before anything starts."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from sweep_core.durations import parse_duration
from sweep_core.errors import InputError
from sweep_lab.load.thresholds import Threshold, parse_threshold
from sweep_loadtest.games import PROFILES
from sweep_loadtest.shapes import MAX_RATE, SHAPES

DEFAULT_USERS = 5  # as many as the default cap has boards
MAX_USERS_A_PROCESS = 10_000
MAX_PROCESSES = 256
SOAK_S = 600.0
CAPACITY_STEP_S = 4.0
USUAL_CAPACITY_STEPS = 14


@dataclass(frozen=True)
class LoadOptions:
    """With `find_capacity`, `rate` is where the search starts and `duration_s` is one step."""

    profile: str = "realistic"
    shape: str = "steady"
    users: int | None = None
    rate: float | None = None
    duration_s: float = 30.0
    processes: int = 1
    thresholds: tuple[Threshold, ...] = ()
    find_capacity: bool = False

    def __post_init__(self) -> None:
        for name, value, known in (
            ("profile", self.profile, PROFILES),
            ("shape", self.shape, SHAPES),
        ):
            if value not in known:
                raise InputError(f"{name} is one of {', '.join(known)}, not {value!r}")
        if not 1 <= self.processes <= MAX_PROCESSES:
            raise InputError(f"processes is 1 to {MAX_PROCESSES}, not {self.processes}")
        if self.users is not None and self.rate is not None:
            raise InputError("give users (a closed model) or rate (an open one), not both")
        if self.users is not None and not 1 <= self.users <= MAX_USERS_A_PROCESS * self.processes:
            raise InputError(f"users is 1 to {MAX_USERS_A_PROCESS:,} a process, not {self.users}")
        if self.rate is not None and not 0 < self.rate <= MAX_RATE:
            raise InputError(f"rate is above 0 and at most {MAX_RATE:,}, not {self.rate:g}")
        if not self.duration_s > 0:
            raise InputError(f"duration is above zero, not {self.duration_s}")
        if self.find_capacity:
            self._check_search()
        elif self.users is None and self.rate is None:
            object.__setattr__(self, "users", DEFAULT_USERS)

    def _check_search(self) -> None:
        if self.users is not None or self.shape != "steady":
            raise InputError("find-capacity tries steady rates, so it takes no users or shape")
        for threshold in self.thresholds:
            if threshold.comparison.startswith(">"):
                raise InputError(f"find-capacity takes upper limits, not {threshold.expression!r}")

    @classmethod
    def parse(cls, typed: Mapping[str, object]) -> Self:
        """From the command's option names and their values, as a shell or a plan gives them."""
        fields: dict[str, Any] = {}
        for name, value in typed.items():
            if not (reader := _READERS.get(name.strip().lower().replace("-", "_"))):
                raise InputError(f"{name} is not an option of load: {', '.join(_READERS)}")
            if value is not None:
                fields[reader[0]] = reader[1](name, value)
        if fields.get("find_capacity"):
            fields = {"profile": "flood", "duration_s": CAPACITY_STEP_S} | fields
        elif fields.get("shape") == "soak":
            fields.setdefault("duration_s", SOAK_S)
        return cls(**fields)

    @property
    def expected_s(self) -> float:
        return self.duration_s * (USUAL_CAPACITY_STEPS if self.find_capacity else 1)

    def with_default(self, expression: str, unless: tuple[str, ...]) -> Self:
        """These options with one more threshold, unless the user set one on any of those keys."""
        if any(threshold.key in unless for threshold in self.thresholds):
            return self
        return replace(self, thresholds=(*self.thresholds, parse_threshold(expression)))

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"thresholds": [each.expression for each in self.thresholds]}


def _word(_: str, value: object) -> str:
    return str(value).strip().lower()


def _whole_number(name: str, value: object) -> int:
    try:
        return int(str(value))
    except ValueError:
        raise InputError(f"{name} is a whole number, not {value!r}") from None


def _rate(name: str, value: object) -> float:
    try:
        return float(_word(name, value).removesuffix("/s"))
    except ValueError:
        raise InputError(f"{name} is a number of requests a second, not {value!r}") from None


def _yes_or_no(name: str, value: object) -> bool:
    if (word := _word(name, value)) not in ("true", "false"):
        raise InputError(f"{name} is true or false, not {value!r}")
    return word == "true"


def _thresholds(_: str, value: object) -> tuple[Threshold, ...]:
    texts = value if isinstance(value, list | tuple) else [value]
    return tuple(parse_threshold(str(text)) for text in texts)


_READERS: dict[str, tuple[str, Callable[[str, object], object]]] = {
    "profile": ("profile", _word),
    "shape": ("shape", _word),
    "users": ("users", _whole_number),
    "rate": ("rate", _rate),
    "duration": ("duration_s", lambda _, value: parse_duration(str(value))),
    "processes": ("processes", _whole_number),
    "threshold": ("thresholds", _thresholds),
    "find_capacity": ("find_capacity", _yes_or_no),
}
