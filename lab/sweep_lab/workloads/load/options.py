"""The options of a load test, checked before anything starts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import ceil, sqrt
from typing import Annotated, Any, Self

from sweep_core.durations import parse_duration
from sweep_core.errors import InputError
from sweep_core.wire import Endpoint
from sweep_lab.inputs.options import (
    Option,
    ServerOptions,
    duration_or_none,
    one_of,
    true_or_false,
    whole_number,
)
from sweep_lab.results.thresholds import Threshold, parse_threshold
from sweep_loadtest.engine.shapes import ARRIVALS, MAX_RATE, SHAPES, mean_level
from sweep_loadtest.workloads.players import PROFILES

DEFAULT_USERS = 5  # as many as the default cap has boards
MAX_USERS_A_PROCESS = 10_000
MAX_PROCESSES = 256
SOAK_S = 600.0
CAPACITY_STEP_S = 4.0
USUAL_CAPACITY_STEPS = 14
# More boards than any rate keeps open. It is one figure, so that tests at several rates compare.
OPEN_MODEL_CAP = 100_000


def read_rate(value: object) -> float:
    try:
        rate = float(str(value).strip().lower().removesuffix("/s"))
    except ValueError:
        raise InputError("a rate is a number of requests a second") from None
    if not 0 < rate <= MAX_RATE:
        raise InputError(f"a rate is above 0 and at most {MAX_RATE:,}")
    return rate


_PROFILE = Option(
    one_of(PROFILES),
    "|".join(PROFILES),
    "How boards are played.  [default: realistic; flood with --find-capacity]",
)
_SHAPE = Option(one_of(SHAPES), "|".join(SHAPES), "How the load varies.")
_USERS = Option(
    whole_number(),
    "N",
    "Closed model: users that each await their reply.  [default: 5, or one a shard]",
)
_RATE = Option(read_rate, "R", "Open model: requests a second, however slow the server.")
_DURATION = Option(
    parse_duration,
    "DURATION",
    "[default: 30s; 10m for a soak; 4s for each step of --find-capacity]",
)
_PROCESSES = Option(whole_number(1, MAX_PROCESSES), "N", "Locust processes that send.")
_THRESHOLD = Option(
    lambda value: parse_threshold(str(value), list(Endpoint)),
    "CONDITION",
    "Such as 'p99<80ms', 'hit.p50<40ms' or 'error_rate<0.1%'. Exit code 4 if one fails.",
    each="threshold",
)
_ARRIVALS = Option(
    one_of(ARRIVALS),
    "|".join(ARRIVALS),
    "How a rate's requests are spaced. APP__SEED repeats Poisson's times.",
)
_TIMEOUT = Option(
    duration_or_none,
    "DURATION",
    "Until a request fails.  [default: by the server's longest wait and its queue]",
)
_FIND_CAPACITY = Option(true_or_false, "", "Search for the highest rate that holds the thresholds.")


@dataclass(frozen=True)
class LoadOptions(ServerOptions):
    """The options of `sweepfarm load`; `sweepfarm.load` describes each."""

    profile: Annotated[str, _PROFILE] = "realistic"
    shape: Annotated[str, _SHAPE] = "steady"
    users: Annotated[int | None, _USERS] = None
    rate: Annotated[float | None, _RATE] = None
    duration_s: Annotated[float, _DURATION] = 30.0
    processes: Annotated[int, _PROCESSES] = 1
    thresholds: Annotated[tuple[Threshold, ...], _THRESHOLD] = ()
    find_capacity: Annotated[bool, _FIND_CAPACITY] = False
    arrivals: Annotated[str, _ARRIVALS] = "even"
    timeout_s: Annotated[float | None, _TIMEOUT] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.users and self.rate:
            raise InputError("give users (a closed model) or rate (an open one), not both")
        if (self.users or 0) > MAX_USERS_A_PROCESS * self.processes:
            raise InputError(f"users is 1 to {MAX_USERS_A_PROCESS:,} a process, not {self.users}")
        if self.find_capacity and (self.users or self.shape != "steady"):
            raise InputError("find-capacity tries steady rates, so it takes no users or shape")
        if self.find_capacity and self.schedule:
            raise InputError("find-capacity needs settings that stand still, so no schedule")
        if self.is_poisson and not (self.rate or self.find_capacity):
            raise InputError("arrivals are an open model's; give a rate or find-capacity too")
        for threshold in self.thresholds:
            if self.find_capacity and threshold.comparison.startswith(">"):
                raise InputError(f"find-capacity takes upper limits, not {threshold.expression!r}")

    @classmethod
    def defaults_for(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        if given.get("find_capacity"):
            return {"profile": "flood", "duration_s": CAPACITY_STEP_S}
        soak = {"duration_s": SOAK_S} if given.get("shape") == "soak" else {}
        users = max(DEFAULT_USERS, len(given.get("servers", ())), given.get("shards", 1))
        return soak | {"users": None if "rate" in given else users}

    @property
    def is_poisson(self) -> bool:
        return self.arrivals == "poisson"

    @property
    def planned_requests(self) -> float:
        """How many an open model is expected to send."""
        return (self.rate or 0) * self.duration_s * mean_level(self.shape)

    @property
    def expected_s(self) -> float:
        return self.duration_s * (USUAL_CAPACITY_STEPS if self.find_capacity else 1)

    @property
    def boards_needed(self) -> int:
        """A cap at which the command's own server refuses none of this load."""
        if self.rate or self.find_capacity:
            return OPEN_MODEL_CAP
        # Any shard may get most of the users, and a flood has a board for each process on each.
        later = (int(change.options.get("users", 0)) for change in self.followed)
        return max(self.users or 0, self.processes, *later) * (len(self.servers) or self.shards)

    def changed(self, options: Mapping[str, str]) -> Self:
        """These options with a change's rate or users."""
        rate, users = options.get("rate"), options.get("users")
        return replace(
            self, rate=read_rate(rate) if rate else self.rate, users=int(users or 0) or self.users
        )

    def with_default_thresholds(self) -> Self:
        """These options with the limits that every test must hold, but for any the user changed."""
        # Failures and refusals are in no percentile, so a dying server could pass on latency.
        options = self.with_default("error_rate<1%", unless=("errors", "error_rate"))
        options = options.with_default("refused_rate<5%", unless=("refused", "refused_rate"))
        options = options.with_default("outage<0.5s", unless=("outage_s",))
        if self.rate:
            # By chance, Poisson arrivals can leave two standard deviations of their number queued.
            by_chance = ceil(200 / sqrt(self.planned_requests)) if self.is_poisson else 0
            limit = min(max(by_chance, 5), 50)
            return options.with_default(f"backlog_rate<{limit}%", unless=("backlog_rate",))
        for key, rate, usual in (
            ("time_failing", "error_rate", 0.01),
            ("time_refused", "refused_rate", 0.05),
        ):
            if not any(each.key == rate and each.limit > usual for each in self.thresholds):
                options = options.with_default(f"{key}<5%", unless=(key,))
        return options

    def with_default(self, expression: str, unless: tuple[str, ...]) -> Self:
        """These options with one more threshold, unless the user set one on any of those keys."""
        if any(threshold.key in unless for threshold in self.thresholds):
            return self
        return replace(self, thresholds=(*self.thresholds, parse_threshold(expression)))

    def as_json(self) -> dict[str, Any]:
        """The options that shape the load, whichever server takes it."""
        options = vars(self) | {"thresholds": list(map(str, self.thresholds))}
        return {name: each for name, each in options.items() if name not in vars(ServerOptions())}
