"""The options of a load test, checked before anything starts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

from sweep_core.durations import MAX_DURATION_S, parse_duration
from sweep_core.errors import InputError
from sweep_core.wire import Endpoint
from sweep_lab.display.wording import some_of
from sweep_lab.inputs.options import (
    Option,
    ServerOptions,
    duration_or_none,
    one_of,
    text,
    true_or_false,
    whole_number,
)
from sweep_lab.results.thresholds import Threshold, parse_threshold
from sweep_lab.workloads.load.locustfile import Locustfile, read_locustfile
from sweep_lab.workloads.load.stages import Stages, read_rate, read_stages, read_warmup
from sweep_lab.workloads.load.urls import (
    Body,
    TypedUrl,
    read_body,
    read_method,
    read_statuses,
    read_url,
    url_options,
)
from sweep_loadtest.engine.names import MAX_NAMES, refers_to
from sweep_loadtest.engine.shapes import ARRIVALS, SHAPES, Curve, mean_level
from sweep_loadtest.workloads.players import PROFILES
from sweep_loadtest.workloads.urls import UrlOptions

DEFAULT_DURATION_S = 30.0
DEFAULT_USERS = 5  # as many as the default cap has boards
MAX_USERS_A_PROCESS = 10_000
MAX_PROCESSES = 256
SOAK_S = 600.0
CAPACITY_STEP_S = 4.0
USUAL_CAPACITY_STEPS = 14
# More boards than any rate keeps open. It is one figure, so that tests at several rates compare.
OPEN_MODEL_CAP = 100_000


_URL = Option(
    read_url,
    "URL",
    "Test any service: a URL, or a path on --server. Repeat it for more, which take turns. "
    "A method may come first, as in 'POST /cart'.",
    each="url",
)
_METHOD = Option(read_method, "METHOD", "Of each --url.  [default: GET; POST with --body]")
_BODY = Option(read_body, "TEXT", "For --url; @FILE reads it from a file.", is_secret=True)
_STATUS = Option(
    read_statuses, "CODES", "Those that count as served, like 200,302.  [default: 2xx and 304]"
)
_LOCUSTFILE = Option(
    read_locustfile,
    "FILE",
    "Run your own locustfile, with --server as its host.",
    names_a_file=True,
)
_STAGES = Option(
    read_stages,
    "STAGES",
    "Ramps to users, like '10s:100,1m:100,10s:0', or to rates, like '10s:500/s,1m:500/s'.",
)
_WARMUP = Option(
    read_warmup, "DURATION", "Load first for this long, and leave it out.  [default: 0]"
)
_ABORT = Option(true_or_false, "", "End the test as soon as a threshold fails.")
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
_RATE = Option(
    read_rate, "R", "Open model: requests a second, or like 60/m, however slow the server."
)
_DURATION = Option(
    parse_duration,
    "DURATION",
    "[default: 30s; 10m for a soak; 4s for each step of --find-capacity]",
)
_PROCESSES = Option(whole_number(1, MAX_PROCESSES), "N", "Locust processes that send.")
_THRESHOLD = Option(
    text(parse_threshold),
    "CONDITION",
    "Such as 'p99.9<80ms', 'hit.p50<40ms' or 'error_rate<1% over 10s'. Exit code 4 if one fails.",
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
    "Until a request fails.  [default: 30s; for the contest server, by its settings]",
)
_FIND_CAPACITY = Option(true_or_false, "", "Search for the highest rate that holds the thresholds.")


@dataclass(frozen=True)
class LoadOptions(ServerOptions):
    """The options of `sweepfarm load`; `sweepfarm.load` describes each.

    `parse` fills in those that others imply: `profile` is "url" or "locustfile" for these, whole
    URLs give the `servers`, and stages give the peak `users` or `rate` and the duration.
    """

    urls: Annotated[tuple[TypedUrl, ...], _URL] = ()
    method: Annotated[str | None, _METHOD] = None
    body: Annotated[Body | None, _BODY] = None
    status: Annotated[tuple[int, ...], _STATUS] = ()
    locustfile: Annotated[Locustfile | None, _LOCUSTFILE] = None
    profile: Annotated[str, _PROFILE] = "realistic"
    users: Annotated[int | None, _USERS] = None
    rate: Annotated[float | None, _RATE] = None
    arrivals: Annotated[str, _ARRIVALS] = "even"
    shape: Annotated[str, _SHAPE] = "steady"
    stages: Annotated[Stages | None, _STAGES] = None
    duration_s: Annotated[float, _DURATION] = DEFAULT_DURATION_S
    warmup_s: Annotated[float, _WARMUP] = 0
    timeout_s: Annotated[float | None, _TIMEOUT] = None
    processes: Annotated[int, _PROCESSES] = 1
    thresholds: Annotated[tuple[Threshold, ...], _THRESHOLD] = ()
    abort_on_fail: Annotated[bool, _ABORT] = False
    find_capacity: Annotated[bool, _FIND_CAPACITY] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_the_load()
        self._check_urls()
        self._check_the_locustfile()
        for threshold in self.thresholds:
            self._check_threshold(threshold)

    def _check_the_load(self) -> None:
        if self.users and self.rate:
            raise InputError("give users (a closed model) or rate (an open one), not both")
        if (self.users or 0) > MAX_USERS_A_PROCESS * self.processes:
            raise InputError(f"users is 1 to {MAX_USERS_A_PROCESS:,} a process, not {self.users}")
        if self.find_capacity and (self.users or self.stages or self.shape != "steady"):
            raise InputError("find-capacity tries steady rates, so it takes no users or shape")
        if self.find_capacity and self.schedule:
            raise InputError("find-capacity needs settings that stand still, so no schedule")
        if self.is_poisson and not (self.rate or self.find_capacity):
            raise InputError("arrivals are an open model's; give a rate or find-capacity too")

    def _check_urls(self) -> None:
        if not self.urls and (self.method or self.body or self.status):
            raise InputError("method, body and status are for a url; give one")
        if len(self.urls) > MAX_NAMES:
            raise InputError(f"a test has at most {MAX_NAMES} urls; use a locustfile for more")
        if (origins := {url.origin for url in self.urls}) - {""} and origins != set(self.servers):
            raise InputError("give whole URLs, or else paths with a server or [service], not both")
        if self.urls:
            _ = self.url_options

    def _check_the_locustfile(self) -> None:
        if not self.locustfile:
            return
        if len(self.servers) > 1 or self.shards > 1:
            raise InputError("a locustfile has one host, so it takes one server or shard")
        if (self.rate or self.find_capacity) and not self.locustfile.facts.classes:
            raise InputError(f"every user of {self.locustfile} has a fixed_count, so no rate fits")

    def _check_threshold(self, threshold: Threshold) -> None:
        if self.find_capacity and not threshold.is_an_upper_limit:
            raise InputError(f"find-capacity takes upper limits, not {threshold.expression!r}")
        if (threshold.window_s or 0) > self.duration_s:
            raise InputError(f"{threshold}: the test lasts only {self.duration_s:g} s")
        if (typed := threshold.request) and not self.locustfile:
            names = [each.name for each in self.url_options.requests] or list(Endpoint)
            if not any(refers_to(typed, name) for name in names):
                raise InputError(f"{threshold}: {typed} is not one of {some_of(names, 12)}")

    @classmethod
    def defaults_for(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        if len(kinds := given.keys() & {"urls", "locustfile", "profile"}) > 1:
            raise InputError("give only one of url, locustfile and profile")
        implied: dict[str, Any] = {}
        if kinds - {"profile"}:
            implied["profile"] = "url" if "urls" in given else "locustfile"
        origins = [url.origin for url in given.get("urls", ()) if url.origin]
        implied["servers"] = tuple(dict.fromkeys(origins))
        if given.get("find_capacity"):
            return {"profile": "flood", "duration_s": CAPACITY_STEP_S} | implied
        if "stages" in given:
            return implied | _implied_by_stages(given)
        file = given.get("locustfile")
        if file and file.facts.has_shape and not given.keys() & {"users", "rate", "shape"}:
            return implied | {"duration_s": float(MAX_DURATION_S)}
        soak = {"duration_s": SOAK_S} if given.get("shape") == "soak" else {}
        turns = origins if len(implied["servers"]) > 1 else given.get("servers", ())
        users = max(DEFAULT_USERS, len(turns), given.get("shards", 1))
        if file:  # enough for one of each class
            users = max(users, file.facts.classes + file.facts.fixed_users)
        return implied | soak | {"users": None if "rate" in given else users}

    @property
    def is_the_game(self) -> bool:
        return self.profile in PROFILES

    @property
    def own_shards(self) -> int:
        return (
            0 if self.locustfile and not self.locustfile.facts.needs_a_host else super().own_shards
        )

    @property
    def hosts(self) -> list[str]:
        """Where the requests go, as far as is known."""
        return list(self.servers) or (self.locustfile.hosts if self.locustfile else [])

    @property
    def turns(self) -> list[str]:
        """The servers in the order in which they get users or requests: each URL has a turn."""
        origins = [url.origin for url in self.urls if url.origin]
        return origins if len(set(origins)) > 1 else list(self.servers)

    @property
    def url_options(self) -> UrlOptions:
        return url_options(self.urls, self.method, self.body, self.status)

    @property
    def is_poisson(self) -> bool:
        return self.arrivals == "poisson"

    @property
    def has_own_shape(self) -> bool:
        """Whether a locustfile's shape sets the load, and ends the test."""
        return bool(self.locustfile) and not (self.users or self.rate or self.find_capacity)

    @property
    def shape_name(self) -> str:
        return "own" if self.has_own_shape else "stages" if self.stages else self.shape

    @property
    def curve(self) -> Curve:
        return self.stages.curve if self.stages else SHAPES[self.shape]

    @property
    def length_s(self) -> float | None:
        """That of the warm-up and the test together; None if only its own shape will end it."""
        is_open_ended = self.has_own_shape and self.duration_s == MAX_DURATION_S
        return None if is_open_ended else self.warmup_s + self.duration_s

    @property
    def planned_requests(self) -> float:
        """How many an open model is expected to send after its warm-up."""
        length_s = self.warmup_s + self.duration_s
        share = mean_level(self.curve) - mean_level(self.curve, self.warmup_s / length_s)
        return (self.rate or 0) * length_s * share

    @property
    def expected_s(self) -> float:
        steps = USUAL_CAPACITY_STEPS if self.find_capacity else 1
        return steps * (self.length_s or DEFAULT_DURATION_S)

    @property
    def boards_needed(self) -> int:
        """A cap at which the command's own server refuses none of this load."""
        if self.rate or self.find_capacity or not self.is_the_game:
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

    def as_json(self) -> dict[str, Any]:
        """The options that shape the load, whichever server takes it."""
        own = {name: each for name, each in vars(self).items() if name not in vars(ServerOptions())}
        texts = {name: own[name] and str(own[name]) for name in ("body", "locustfile", "stages")}
        names = [each.name for each in self.url_options.requests]
        lists = {
            "urls": names,
            "status": [*self.status],
            "thresholds": [*map(str, self.thresholds)],
        }
        return own | texts | lists


def _implied_by_stages(given: Mapping[str, Any]) -> dict[str, Any]:
    stages: Stages = given["stages"]
    if clash := given.keys() & {"users", "rate", "shape", "duration_s"}:
        raise InputError(
            f"stages set the load and its length, so leave out {min(clash).removesuffix('_s')}; "
            "a stage's target is users, or a rate like 100/s"
        )
    if (duration_s := round(stages.length_s - given.get("warmup_s", 0), 6)) <= 0:
        raise InputError(
            f"the warmup is the first part of the stages, which last {stages.length_s:g} s"
        )
    peak = {"rate": stages.peak} if stages.is_a_rate else {"users": int(stages.peak)}
    return peak | {"duration_s": duration_s}
