"""The result of a contest: whether it is sound, its exit code, and its summary in words."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from sweep_core.errors import ExitCode
from sweep_core.stats.outages import in_words
from sweep_core.wire import Endpoint
from sweep_farm.driver.limits import MOST_FAILED
from sweep_farm.driver.state import Status
from sweep_farm.driver.summary import ANOTHER_CLIENT, THEN, RunSummary, moves_the_cap
from sweep_farm.worker.stats import Fault
from sweep_lab.display.phases import phases_table, recovery_in_words
from sweep_lab.display.terminal import labelled
from sweep_lab.display.traces import traces_line
from sweep_lab.display.wording import number, percent, sentence, some_of
from sweep_lab.results.conditions import server_conditions
from sweep_lab.results.metrics import P50, P99, SCORE, Metric
from sweep_lab.results.result import Measurement
from sweep_lab.workloads.run.parts import proved_in_words

if TYPE_CHECKING:
    from sweep_lab.reports.page import Page

_EXIT_CODES = {
    Status.INTERRUPTED: ExitCode.INTERRUPTED,
    Status.SERVER_LOST: ExitCode.UNREACHABLE,
    Status.WORKERS_LOST: ExitCode.FAILED,
}
# After any of these, the score is no longer that of the settings alone.
_SPOILING_FAULTS = {
    Fault.WORKERS_LOST: "workers were lost",
    Fault.BOARDS_LOST: "the server lost or dropped boards",
    Fault.BOARDS_CUT_SHORT: "boards were checked in unfinished",
    Fault.BOARDS_SPOILT: "failed requests left boards unsolved",
    Fault.STRATEGY_FAILURES: "the strategy raised",
}
_NEVER_GUESSING = {"perfect", "serial"}


class RunResult(RunSummary, Measurement):  # type: ignore[misc]  # it narrows the defaults
    """What `run` measured. Its `rows` are its seconds."""

    kind = "run"
    latency_title = "Hits and flags"

    @property
    def metrics(self) -> list[Metric]:
        # A change may well raise the score by queueing more moves.
        return [SCORE, replace(P50, is_gated=False), replace(P99, is_gated=False)]

    @property
    def problems(self) -> list[str]:
        found = list(self._faults())
        if difference := self.score_difference:
            cause = self.score_difference_cause
            found.append(f"the server's score differs by {difference:+,g}: {cause}")
        return found

    @property
    def exit_code(self) -> ExitCode:
        # Another client's boards take the server's time, but leave this run's own count right.
        is_miscounted = self.score_difference and self.score_difference_cause != ANOTHER_CLIENT
        usual = ExitCode.INVALID_RUN if is_miscounted or any(self._faults()) else ExitCode.DONE
        return _EXIT_CODES.get(self.status, ExitCode.FAILED if self.tracebacks else usual)

    @property
    def advice_in_words(self) -> list[str]:
        return [
            f"{each['setting']}{' ' if each['setting'].startswith('-') else '='}{each['value']}"
            + (
                ""
                if (gain := each["predicted_gain"]) is None
                else f", predicted to give about {gain:+.0%}"
            )
            for each in self.advice
        ]

    @property
    def background_in_words(self) -> str:
        offered, served = self.background_offered_per_second, self.background_served_per_second
        p99 = number(self.background_p99_ms)
        return f"{number(offered)}/s offered, {number(served)}/s served, p99 {p99} ms"

    @property
    def conditions(self) -> dict[str, object]:
        names = "strategy", "solver", "workers", "boards_outstanding", "planned_duration_s"
        # Latencies that were measured, and not reported, come out a little differently each time.
        reported = self.settings if self.settings_source == "told" else None
        chosen = {n: getattr(self, n) for n in (*names, "timeout_s", "hedge")}
        chosen["background"] = self.background_per_second
        return {"shards": len(self.servers), **chosen, **server_conditions(reported, self.changes)}

    def describe(self) -> str:
        ending = "" if self.status == Status.FINISHED else f" ({self.status})"
        moves = f", move p50 {self.p50_ms:.1f} ms, p99 {self.p99_ms:.1f} ms" if self.p50_ms else ""
        perfect = percent(self.perfect_boards / self.boards if self.boards else None)
        served = f" sent, {self.served_per_second or 0:,.0f}/s served" if self.errors else ""
        lines = {
            "Score": f"{self.score:,} in {self.duration_s:.1f} s{ending}; {self._cross_check()}",
            "Rate": f"{self.points_per_second:,.0f} points/s",
            "Boards": f"{self.boards:,}, {perfect} perfect",
            "Requests": f"{self.requests_per_second:,.0f}/s{served}, {self.errors:,} errors{moves}",
            "Strategy": f"{self.strategy}. {self.strategy_reason}".removesuffix(". "),
            "Limit": f"{self.limited_by}. {self.limit_reason}",
        }
        if proved := proved_in_words(self):
            lines["Proved"] = proved
        if self.background_per_second:
            lines["Load"] = f"in the background, {self.background_in_words}"
        if self.phases:
            lines["Recovery"] = sentence(recovery_in_words(self.phases))
        rest = [
            *traces_line(self.traces),
            *(("Try", each) for each in self.advice_in_words),
            *(("Steered", each) for each in self.steering_in_words),
            *(("Note", note) for note in self.notes),
            *(("UNSOUND", sentence(each)) for each in self._faults() if not ending),
        ]
        return phases_table(self.phases) + labelled([*lines.items(), *rest], indent=10)

    def page(self) -> "Page":
        from sweep_lab.workloads.run.report import run_page

        warnings = self.steering_in_words + self.problems
        page = run_page(self, self.timeline, warnings, self.advice_in_words, self.traces)
        if not self.background_per_second:
            return page
        load = f"Background load: {self.background_in_words}."
        return replace(page, findings=[load, *page.findings])

    def _faults(self) -> Iterator[str]:
        if self.status != Status.FINISHED:
            yield f"the run did not finish (status: {self.status})"
        elif not self.boards:
            yield "no board was checked"
        if self.outages:
            yield f"a server answered nothing: {some_of(list(map(in_words, self.outages)))}"
        if self.overrun_s:
            yield f"the driver was stalled, and ended the run {self.overrun_s:g} s late"
        yield from (f"the background load fell short: {each}" for each in self.background_problems)
        failed = sum(row["failed"] for row in self.endpoints) - self.expected_errors
        if failed > MOST_FAILED * self.requests:
            yield f"{failed / self.requests:.0%} of the requests failed"
        for row in () if moves_the_cap(self.changes) else self.endpoints:
            refused = row["refused"] - self.handover_refusals
            if row["endpoint"] == Endpoint.BOARD and refused > row["ok"]:
                yield "most deals were refused, because other boards held the server's slots"
        yield from (spoilt := [text for f, text in _SPOILING_FAULTS.items() if self.faults.get(f)])
        unsolved = self.boards - self.perfect_boards
        if unsolved and _NEVER_GUESSING.issuperset(self.strategy.split(THEN)) and not spoilt:
            yield f"{self.strategy} left {unsolved:,} boards unsolved"

    def _cross_check(self) -> str:
        if difference := self.score_difference:
            counted = f"{int(self.server_score):,} ({difference:+,.12g})"
            return f"the server counted {counted}: {self.score_difference_cause}"
        is_checked = self.settings_source == "told"
        return "the server counted the same" if is_checked else "the rise in the server's /score"
