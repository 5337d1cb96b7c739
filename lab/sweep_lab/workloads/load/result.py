"""The result of a load test: whether it is sound, its exit code, and its summary in words."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self

from sweep_core.errors import ExitCode
from sweep_lab.display.terminal import text_table, wrapped
from sweep_lab.results.metrics import CAPACITY, P50, P99, SERVED, THROUGHPUT, Metric
from sweep_lab.results.result import Measurement, Row
from sweep_lab.results.thresholds import measured
from sweep_lab.workloads.load.summary import LoadSummary, step_in_words

if TYPE_CHECKING:
    from sweep_lab.reports.page import Page

_ENDPOINT_COLUMNS = {
    **{f"{name}_ms": name for name in ("p50", "p99", "max", "injected", "overhead")},
    "server_overhead_ms": "in server",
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
        return {"shards": len(self.servers), **self.options, **(self.settings or {})}

    def standard_error(self, key: str) -> float | None:
        return 0 if key == CAPACITY.key else None  # a search has no timeline, only its drift

    def summary(self) -> dict[str, Any]:
        absent = () if self.steps else (CAPACITY.key, "limited_by", "steps")
        return {key: value for key, value in super().summary().items() if key not in absent}

    def as_json(self) -> dict[str, Any]:
        return self.summary() | {"timeline": self.timeline}

    def describe(self) -> str:
        tables = ""
        if self.steps:
            headings = "requests/s", "served/s", "p99, ms", "overhead p99, ms", ""
            tables += text_table(headings, map(_step_row, self.steps), range(4))
        if self.endpoints:
            columns = "latency, ms", "count", *_ENDPOINT_COLUMNS.values()
            tables += text_table(
                columns, map(_endpoint_row, self.endpoints), range(1, len(columns))
            )
        return tables + wrapped(self._sentences())

    def page(self) -> "Page":
        from sweep_lab.workloads.load.report import load_page

        return load_page(self, self.timeline, self.problems)

    def _sentences(self) -> Iterator[str]:
        yield (
            f"{self.requests:,} requests in {self.duration_s:g} s; {self.errors:,} failed, "
            f"{self.refused:,} refused, {self.unsent:,} unsent"
        )
        served = self.figure(SERVED.key)
        yield f"A second: {self.requests_per_second:,.1f} sent, {served:,.1f} served"
        p50, p99, overhead = map(_ms, (self.p50_ms, self.p99_ms, self.overhead_p99_ms))
        yield f"Latency in ms: p50 {p50}, p99 {p99}; p99 beyond the injected wait {overhead}"
        score = "" if self.score is None else f", for {self.score:,.0f} points"
        yield f"Boards checked: {self.boards:,}{score}"
        server = "" if self.server_cpu is None else f", server {self.server_cpu:.0%}"
        yield f"Share of a core: generator {self.generator_cpu:.0%}{server}"
        for each in self.thresholds:
            verdict = "held" if each["passed"] else "FAILED"
            yield f"Threshold {each['expression']} {verdict}: {measured(each)}"
        yield from (f"Note: {note}" for note in self.notes)
        yield from (f"INVALID: {reason}" for reason in self.invalid_reasons)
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


def _endpoint_row(row: Row) -> list[str]:
    name = f"/{row['endpoint']} ({row['outcome']})".removesuffix(" (ok)")
    return [name, f"{row['count']:,}", *(_ms(row[key]) for key in _ENDPOINT_COLUMNS)]


def _step_row(step: Row) -> list[str]:
    tails = _ms(step["p99_ms"]), _ms(step["overhead_p99_ms"])
    served = "-" if step.get(SERVED.key) is None else f"{step[SERVED.key]:,.0f}"
    return [f"{step['rate']:,.0f}", served, *tails, step_in_words(step)]
