"""The result of a load test: whether it is sound, its exit code, and its summary in words."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self

from sweep_core.errors import ExitCode
from sweep_lab.display.phases import phases_table, recovery_in_words
from sweep_lab.display.terminal import wrapped
from sweep_lab.display.wording import counted, sentence
from sweep_lab.reports.checks import TextTable
from sweep_lab.results.conditions import server_conditions
from sweep_lab.results.metrics import CAPACITY, P50, P99, SERVED, THROUGHPUT, Metric
from sweep_lab.results.result import Measurement, Row
from sweep_lab.results.thresholds import measured
from sweep_lab.workloads.load.options import LoadOptions
from sweep_lab.workloads.load.summary import LoadSummary, step_in_words

if TYPE_CHECKING:
    from sweep_lab.reports.page import Page

_ENDPOINT_COLUMNS = {
    **{f"{name}_ms": name for name in ("p50", "p99", "max", "injected", "queue", "overhead")},
    "server_overhead_ms": "in server",
}
_SERVICE_COLUMNS = {f"{name}_ms": name for name in ("mean", "p50", "p90", "p95", "p99", "max")}
_STEP_COLUMNS = {
    "p99_ms": "p99, ms",
    "queue_p99_ms": "queue p99, ms",
    "overhead_p99_ms": "overhead p99, ms",
}


class LoadResult(LoadSummary, Measurement):  # type: ignore[misc]  # it narrows the defaults
    """What `load` measured. Its `rows` are its seconds; in a search, those of the best step."""

    kind = "load"

    @classmethod
    def read(cls, summary: object, timeline: Sequence[Row] = ()) -> Self:
        if timeline and SERVED.key not in timeline[0]:
            timeline = list(map(_with_served, timeline))
        return super().read(summary, timeline)

    def figure(self, key: str) -> float | None:
        if key == SERVED.key and self.served_per_second is None:  # stored by release 0.1.0
            return self.requests_per_second * (1 - self.error_rate - self.refused_rate)
        return super().figure(key)

    @property
    def metrics(self) -> list[Metric]:
        # A search's latencies are those of whichever step was its best, so they say nothing.
        if self.steps:
            return [CAPACITY]
        return [THROUGHPUT if self.served_per_second is None else SERVED, P50, P99]

    @property
    def problems(self) -> list[str]:
        if self.interrupted:
            return ["the test was interrupted", *self.invalid_reasons]
        if self.steps and self.capacity_per_second is None:
            return ["no rate held the thresholds", *self.invalid_reasons]
        return self.invalid_reasons

    @property
    def exit_code(self) -> ExitCode:
        if self.interrupted:
            return ExitCode.INTERRUPTED
        if not self.valid:
            return ExitCode.UNREACHABLE if self.lost_servers else ExitCode.INVALID_RUN
        return ExitCode.DONE if self.passed else ExitCode.THRESHOLD_FAILED

    @property
    def conditions(self) -> dict[str, object]:
        options = LoadOptions().as_json() | self.options  # older results lack some
        server = server_conditions(self.settings, self.changes)
        if not (self.is_the_game or self.settings):  # nothing else tells one service from another
            server["server"] = " ".join(self.servers)
        return {"shards": len(self.servers), **options, **server}

    def standard_error(self, key: str) -> float | None:
        return 0 if key == CAPACITY.key else None  # a search has no timeline, only its drift

    def summary(self) -> dict[str, Any]:
        absent = [] if self.steps else [CAPACITY.key, "steps"]
        if not (self.steps or self.limited_by):
            absent.append("limited_by")
        return {key: value for key, value in super().summary().items() if key not in absent}

    def as_json(self) -> dict[str, Any]:
        return self.summary() | {"timeline": self.timeline}

    def describe(self) -> str:
        tables = "".join(map(str, self.own_tables()))
        return tables + phases_table(self.phases) + wrapped(self._sentences())

    def own_tables(self) -> list[TextTable]:
        of_steps = self.shown(_STEP_COLUMNS)
        of_requests = self.shown(_ENDPOINT_COLUMNS) if self.is_the_game else _SERVICE_COLUMNS
        return [
            TextTable(
                (f"{self.arrival}s/s", "served/s", *of_steps.values(), ""),
                [_step_row(step, of_steps) for step in self.steps],
                range(2 + len(of_steps)),
            ),
            TextTable(
                ("latency, ms", "count", *of_requests.values()),
                [_endpoint_row(self.label_of(row), row, of_requests) for row in self.endpoints],
                range(1, 2 + len(of_requests)),
            ),
        ]

    def page(self) -> "Page":
        from sweep_lab.workloads.load.report import load_page

        return load_page(self, self.timeline, self.steering_in_words + self.problems)

    def _sentences(self) -> Iterator[str]:
        warmup = f", after {s:g} s of warm-up" if (s := self.options.get("warmup_s")) else ""
        refused = f"{self.refused:,} refused, " * self.is_the_game
        yield (
            f"{self.requests:,} requests in {self.duration_s:g} s{warmup}; {self.errors:,} failed, "
            f"{refused}{self.unsent:,} unsent"
        )
        served = self.figure(SERVED.key)
        tasks = "" if self.tasks_per_second is None else f"{self.tasks_per_second:,.1f} tasks, "
        yield f"A second: {tasks}{self.requests_per_second:,.1f} sent, {served:,.1f} served"
        p50, p99, overhead = map(_ms, (self.p50_ms, self.p99_ms, self.overhead_p99_ms))
        waits = "the queue and the injected wait" if self.queue_ms else "the injected wait"
        beyond = f"; p99 beyond {waits} {overhead}" * self.is_the_game
        yield f"Latency in ms: p50 {p50}, p99 {p99}{beyond}"
        if self.queue_ms:
            mean, p99 = _ms(self.queue_ms), _ms(self.queue_p99_ms)
            yield f"Queued for a handler, in ms: mean {mean}, p99 {p99}"
        if self.seed is not None:
            yield f"Poisson arrivals: APP__SEED={self.seed} repeats them"
        score = "" if self.score is None else f", for {self.score:,.0f} points"
        if self.is_the_game:
            yield f"Boards checked: {self.boards:,}{score}"
        if len(self.generators) > 1:
            machines = counted(
                len({each["node"] for each in self.generators if each["node"]}), "machine"
            )
            yield f"Generators: {len(self.generators)}, on {machines}"
        server = "" if self.server_cpu is None else f", server {self.server_cpu:.0%}"
        yield f"Share of a core: generator {self.generator_cpu:.0%}{server}"
        if self.limit_reason:
            yield self.limit_reason
        if self.phases:
            yield sentence(recovery_in_words(self.phases))
        for each in self.thresholds:
            verdict = "held" if each["passed"] else "FAILED"
            yield f"Threshold {each['expression']} {verdict}: {measured(each)}"
        yield from self.steering_in_words
        yield from (f"Note: {note}" for note in self.notes)
        yield from (f"INVALID: {reason}" for reason in self.invalid_reasons)
        if self.aborted_by:
            yield f"Aborted after {self.duration_s:.0f} s, because {self.aborted_by} failed"
        if self.interrupted:
            yield "Interrupted: these are the figures so far"
        if self.steps:
            yield self.capacity_in_words


def _with_served(row: Row) -> Row:
    """A row of release 0.1.0, whose rate counted the requests that ended, with what it served."""
    ended = row[THROUGHPUT.key]
    return {**row, SERVED.key: ended and max(ended - row["errors"], 0)}


def _ms(value: float | None) -> str:
    return "-" if value is None else f"{value:,.{2 if value < 1000 else 0}f}"


def _endpoint_row(label: str, row: Row, keys: Iterable[str]) -> list[str]:
    name = f"{label} ({row['outcome']})".removesuffix(" (ok)")
    return [name, f"{row['count']:,}", *(_ms(row[key]) for key in keys)]


def _step_row(step: Row, keys: Iterable[str]) -> list[str]:
    tails = (_ms(step[key]) for key in keys)
    served = "-" if step.get(SERVED.key) is None else f"{step[SERVED.key]:,.0f}"
    return [f"{step['rate']:,.0f}", served, *tails, step_in_words(step)]
