"""Runs one load test, from probing its servers to its result."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import Any

import msgspec

from sweep_core.errors import InputError
from sweep_core.file_limit import max_connections, raise_file_limit
from sweep_core.settings import Change, Settings
from sweep_farm.client.probe import ServerInfo
from sweep_lab.inputs.options import Placement
from sweep_lab.results.thresholds import ThresholdCheck
from sweep_lab.runtime.interrupts import StopRequests
from sweep_lab.runtime.probes import probe
from sweep_lab.ui.page import LivePage
from sweep_lab.workloads.load.changes import ChangeWatcher
from sweep_lab.workloads.load.gates import first_failure, with_default_thresholds
from sweep_lab.workloads.load.live import load_frame
from sweep_lab.workloads.load.locust_process import LocustRun
from sweep_lab.workloads.load.options import LoadOptions
from sweep_lab.workloads.load.result import LoadResult
from sweep_lab.workloads.load.servers import Probe
from sweep_lab.workloads.load.summary import joined, summarise
from sweep_lab.workloads.load.timeline import Timeline
from sweep_lab.workloads.load.timeouts import timeouts_for
from sweep_lab.workloads.steered import SteeredTest
from sweep_loadtest.engine.config import Adjustment, LoadTest, ServerUnderTest, Timeouts

# Called each second with the result so far, the seconds done, and a note for the progress bar.
Watch = Callable[[LoadResult, float, str], None]

# The most cells that the users of one process may hold: some 700 MB.
MAX_CELLS_OF_USERS = 20_000_000
# The live page waits this long for the settings at the end of each second.
_FRESH_WITHIN_S = 0.2


@dataclass(frozen=True)
class LoadContext:
    """What every test of one measurement shares.

    Attributes:
        probe: Suits the kind of server under test.
        is_a_trial: Whether an experiment shows the progress instead.
    """

    stop: StopRequests = field(default_factory=StopRequests)
    probe: Probe = probe
    placement: Placement = field(default_factory=Placement)
    page: LivePage | None = None
    is_a_trial: bool = False


def run_test(
    options: LoadOptions,
    context: LoadContext,
    watch: Watch,
    seed: int | None = None,
    steering: SteeredTest | None = None,
) -> LoadResult:
    """Test the servers at `options.servers`. `seed` is that of Poisson arrivals."""
    options, stop, page = with_default_thresholds(options), context.stop, context.page
    before = [context.probe(url, options.access) for url in options.servers]
    timeline = Timeline(options.processes, options.thresholds, has_a_score=options.is_the_game)
    shards = [each.settings for each in before]
    check_that_the_users_fit(options, shards, is_here=not context.placement.ray_address)
    option_changes, rows_shown = steering.option_changes if steering else [], 0
    aborted_by: ThresholdCheck | None = None

    def result(**ending: Any) -> LoadResult:
        changes = *watcher.since(timeline.opened_at), *option_changes
        timeline.changes = sorted(changes, key=lambda change: change.time_s)
        summary = summarise(
            timeline, options, shards=shards, seed=seed, aborted_by=aborted_by, **ending
        )
        test = LoadResult.read(summary, timeline.rows)
        if steering:
            steering.annotate(test)
        return test

    watcher = ChangeWatcher(before, lambda url: context.probe(url, options.access))
    load = _PresentLoad(options, option_changes, watcher)
    test = _engine_test(options, load.adjustment().timeouts, seed)
    with watcher, LocustRun(options, test, context.placement, stop, context.is_a_trial) as locust:
        for report in locust.reports(load.adjustment):
            timeline.add(report)
            if report.second < 0:
                if report.worker == 0:
                    done_s = options.warmup_s + report.second + 1
                    watch(result(interrupted=True), done_s, "warming up")
                if (report.worker, report.second) == (0, -1):  # the servers' counters start here
                    before = [(each.settings and watcher.read(each)) or each for each in before]
                continue
            if steering and not steering.target:
                steering.start(timeline.opened_at, options.servers, joined(shards))
            is_draining = bool(stop or aborted_by) or not report.span_s
            if (has_a_row := len(timeline.rows) > rows_shown) or not (
                report.span_s or report.worker
            ):
                if page:
                    watcher.refresh(_FRESH_WITHIN_S)
                if steering:
                    steering.observe(joined(watcher.shards), is_ending=is_draining)
                so_far = result(interrupted=True)  # the figures that a killed command leaves
                done_s, rows_shown = timeline.duration_s, len(timeline.rows)
                watch(so_far, options.warmup_s + done_s, _progress_note(so_far, is_draining))
                if page and has_a_row:
                    page.show(load_frame(load.options, timeline, so_far, joined(watcher.shards)))
                if options.abort_on_fail and not is_draining and done_s < options.duration_s:
                    checks = options.thresholds, so_far.thresholds
                    if aborted_by := first_failure(*checks, done_s, so_far.requests):
                        locust.end()
    after = [] if stop.urgent else list(map(watcher.read, before))
    timeline.close()
    return result(
        server_cpu=_server_cpu(before, after, timeline.duration_s),
        server_queued_s=sum(_increases(before, after, lambda server: server.queued_s)),
        # Users that fail send little, so the error rate alone would hardly show a server's death.
        lost_servers=[start.url for start, end in zip(before, after, strict=False) if not end],
        interrupted=bool(stop),
        locust_exit_code=locust.exit_code,
    )


def _engine_test(options: LoadOptions, timeouts: Timeouts, seed: int | None) -> LoadTest:
    its_options: dict[str, Any] = {"player": options.profile}
    if options.urls:
        its_options = msgspec.to_builtins(options.url_options)
    elif options.locustfile:
        watched = [each.request for each in options.thresholds if each.request]
        its_options = {"host": ", ".join(options.hosts) or "the service", "watched": watched}
    return LoadTest(
        servers=list(map(ServerUnderTest, options.turns)),
        workload_options=its_options,
        shape=options.shape_name,
        curve=options.curve,
        rate=options.rate or 0,
        duration_s=options.duration_s,
        timeouts=timeouts,
        warmup_s=options.warmup_s,
        has_own_shape=options.has_own_shape,
        arrival_seed=str(seed or 0) if options.is_poisson else None,
        access=options.access,
    )


class _PresentLoad:
    """The options after their changes so far, and timeouts for all the settings seen so far."""

    def __init__(
        self, options: LoadOptions, changes: Sequence[Change], watcher: ChangeWatcher
    ) -> None:
        self.options, self._changes, self._watcher = options, changes, watcher
        self._followed, self._shards = 0, watcher.shards
        self._timeouts = timeouts_for(options, self._shards)

    def adjustment(self) -> Adjustment:
        new, shards = self._changes[self._followed :], self._watcher.seen
        for change in new:
            self.options = self.options.changed(change.options)
        if new or shards != self._shards:
            self._followed, self._shards = self._followed + len(new), shards
            self._timeouts = timeouts_for(self.options, shards).at_least(self._timeouts)
        return Adjustment(self.options.rate, self.options.users, self._timeouts)


def check_that_the_users_fit(
    options: LoadOptions, servers: Sequence[Settings | None], *, is_here: bool
) -> None:
    """`is_here` says whether the generators run on this machine."""
    if options.users and options.users < (turns := len(options.turns) or len(servers)):
        raise InputError(
            f"a user stays on one server, so these {'urls' if options.urls else 'shards'} need "
            f"{turns} users, not {options.users}; give more users, or a rate"
        )
    raise_file_limit()
    if (users := ceil((options.users or 0) / options.processes)) > max_connections() and is_here:
        raise InputError(
            f"this machine's limit on open files allows {max_connections():,} users a process, "
            f"not {users:,}; raise it with ulimit -n, or add --processes"
        )
    if not options.is_the_game or options.profile == "flood":
        return
    most = MAX_CELLS_OF_USERS // max((each or Settings()).shape.cells for each in servers)
    if users > most:
        raise InputError(
            f"a process has memory for {most:,} users on boards of this size, not {users:,}; "
            "add --processes, or use --rate"
        )


def _progress_note(test: LoadResult, is_draining: bool) -> str:
    if is_draining or (row := test.timeline[-1])["requests_per_second"] is None:
        return "awaiting the last replies"
    tail = "" if row["p99_ms"] is None else f", p99 {row['p99_ms']:,.1f} ms"
    rates = f"{row['served_per_second']:,.0f} served/s now, {test.served_per_second or 0:,.0f} mean"
    return f"{rates}{tail}, {row['errors']:,} errors"


def _server_cpu(
    before: list[ServerInfo], after: list[ServerInfo | None], duration_s: float
) -> float | None:
    """The busiest shard's share of a core, if all report it."""
    used_s = list(_increases(before, after, lambda server: server.cpu_s))
    is_known = duration_s and used_s and len(used_s) == len(before)
    return round(min(max(used_s) / duration_s, 1), 3) if is_known else None


def _increases(
    before: list[ServerInfo],
    after: list[ServerInfo | None],
    counter: Callable[[ServerInfo], float | None],
) -> Iterator[float]:
    """How much a counter grew on each shard that reported it both times."""
    for start, end in zip(before, after, strict=False):
        if end and (old := counter(start)) is not None and (new := counter(end)) is not None:
            yield new - old
