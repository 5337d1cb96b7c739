"""Runs one load test, from probing its servers to its result."""

from collections.abc import Callable, Iterator, Sequence
from math import ceil
from typing import Any

from sweep_core.errors import InputError
from sweep_core.file_limit import max_connections, raise_file_limit
from sweep_core.settings import Change, Settings
from sweep_core.shards import join_shards
from sweep_farm.client.probe import ServerInfo
from sweep_lab.runtime.interrupts import StopRequests
from sweep_lab.runtime.probes import probe
from sweep_lab.ui.page import LivePage
from sweep_lab.workloads.load.changes import ChangeWatcher
from sweep_lab.workloads.load.live import load_frame
from sweep_lab.workloads.load.locust_process import locust_reports
from sweep_lab.workloads.load.options import LoadOptions
from sweep_lab.workloads.load.result import LoadResult
from sweep_lab.workloads.load.summary import summarise
from sweep_lab.workloads.load.timeline import Timeline
from sweep_lab.workloads.load.timeouts import timeouts_for
from sweep_lab.workloads.steered import SteeredTest
from sweep_loadtest.engine.adjustment import Adjustment

# Called each second with the result so far, the seconds done, and a note for the progress bar.
Watch = Callable[[LoadResult, float, str], None]

# The most cells that the users of one process may hold: some 700 MB.
MAX_CELLS_OF_USERS = 20_000_000
# The live page waits this long for the settings at the end of each second.
_FRESH_WITHIN_S = 0.2


def run_test(
    options: LoadOptions,
    stop: StopRequests,
    watch: Watch,
    seed: int | None = None,
    page: LivePage | None = None,
    steering: SteeredTest | None = None,
) -> LoadResult:
    """Test the shards at `options.servers`. `seed` is that of Poisson arrivals."""
    options = options.with_default_thresholds()
    before = [probe(url, options.access) for url in options.servers]
    timeline, shards = Timeline(options.processes), [each.settings for each in before]
    check_that_the_users_fit(options, shards)
    option_changes, rows_shown = steering.option_changes if steering else [], 0

    def result(**ending: Any) -> LoadResult:
        changes = *watcher.since(timeline.opened_at), *option_changes
        timeline.changes = sorted(changes, key=lambda change: change.time_s)
        summary = summarise(timeline, options, shards=shards, seed=seed, **ending)
        test = LoadResult.read(summary, timeline.rows)
        if steering:
            steering.annotate(test)
        return test

    with ChangeWatcher(before, options.access) as watcher:
        load = _PresentLoad(options, option_changes, watcher)
        for report in locust_reports(options, load.adjustment, seed, stop):
            timeline.add(report)
            if steering and not steering.target:
                steering.start(timeline.opened_at, options.servers, _joined(shards))
            is_draining, has_a_row = (
                bool(stop) or not report.span_s,
                len(timeline.rows) > rows_shown,
            )
            if has_a_row or not (report.span_s or report.worker):
                if page:
                    watcher.refresh(_FRESH_WITHIN_S)
                if steering:
                    steering.observe(_joined(watcher.shards), is_ending=is_draining)
                so_far = result(interrupted=True)  # the figures that a killed command leaves
                watch(so_far, timeline.duration_s, _progress_note(so_far, is_draining))
                if page and has_a_row:
                    page.show(load_frame(load.options, timeline, so_far, _joined(watcher.shards)))
                rows_shown = len(timeline.rows)
    after = [] if stop.urgent else list(map(watcher.read, before))
    timeline.close()
    return result(
        server_cpu=_server_cpu(before, after, timeline.duration_s),
        server_queued_s=sum(_increases(before, after, lambda server: server.queued_s)),
        # Users that fail send little, so the error rate alone would hardly show a server's death.
        lost_servers=[start.url for start, end in zip(before, after, strict=False) if not end],
        interrupted=bool(stop),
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


def _joined(shards: Sequence[Settings | None]) -> Settings | None:
    return join_shards(list(filter(None, shards))) if all(shards) else None


def check_that_the_users_fit(options: LoadOptions, servers: Sequence[Settings | None]) -> None:
    if options.users and options.users < len(servers):
        raise InputError(
            f"a user stays on one shard, so {len(servers)} shards need as many users, "
            f"not {options.users}; raise --users, or use --rate"
        )
    raise_file_limit()
    if (users := ceil((options.users or 0) / options.processes)) > max_connections():
        raise InputError(
            f"this machine's limit on open files allows {max_connections():,} users a process, "
            f"not {users:,}; raise it with ulimit -n, or add --processes"
        )
    most = MAX_CELLS_OF_USERS // max((each or Settings()).shape.cells for each in servers)
    if users > most and options.profile != "flood":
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
    is_known = duration_s and len(used_s) == len(before)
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
