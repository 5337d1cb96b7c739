"""Runs one load test, from probing its servers to its result."""

from collections.abc import Callable, Iterator
from functools import partial
from math import ceil

from sweep_core.errors import InputError
from sweep_core.file_limit import max_connections, raise_file_limit
from sweep_core.settings import Settings
from sweep_farm.client.probe import ServerInfo
from sweep_lab.runtime.interrupts import StopRequests
from sweep_lab.runtime.probes import probe
from sweep_lab.workloads.load.changes import ChangeWatcher
from sweep_lab.workloads.load.locust_process import locust_reports
from sweep_lab.workloads.load.options import LoadOptions
from sweep_lab.workloads.load.result import LoadResult
from sweep_lab.workloads.load.summary import summarise
from sweep_lab.workloads.load.timeline import Timeline
from sweep_lab.workloads.load.timeouts import timeouts_for

# Called each second with the result so far, the seconds done, and a note for the progress bar.
Watch = Callable[[LoadResult, float, str], None]

# The most cells that the users of one process may hold: some 700 MB.
MAX_CELLS_OF_USERS = 20_000_000


def run_test(
    options: LoadOptions, stop: StopRequests, watch: Watch, seed: int | None = None
) -> LoadResult:
    """Test the shards at `options.servers`. `seed` is that of Poisson arrivals."""
    options = options.with_default_thresholds()
    before = [probe(url, options.access) for url in options.servers]
    _check_that_the_users_fit(options, before)
    timeline, shards = Timeline(options.processes), [each.settings for each in before]
    summary_of, rows_shown = partial(summarise, timeline, options, shards=shards, seed=seed), 0
    with ChangeWatcher(before, options.access) as watcher:
        for report in locust_reports(options, timeouts_for(options, shards), seed, stop):
            timeline.add(report)
            if len(timeline.rows) > rows_shown or not (report.span_s or report.worker):
                timeline.changes = watcher.since(timeline.opened_at)
                # These are the figures that a killed command leaves.
                so_far = LoadResult.read(summary_of(interrupted=True), timeline.rows)
                note = _progress_note(timeline, is_draining=bool(stop) or not report.span_s)
                watch(so_far, timeline.duration_s, note)
                rows_shown = len(timeline.rows)
    after = [] if stop.urgent else list(map(watcher.read, before))
    timeline.changes = watcher.since(timeline.opened_at)
    timeline.close()
    summary = summary_of(
        server_cpu=_server_cpu(before, after, timeline.duration_s),
        server_queued_s=sum(_increases(before, after, lambda server: server.queued_s)),
        # Users that fail send little, so the error rate alone would hardly show a server's death.
        lost_servers=[start.url for start, end in zip(before, after, strict=False) if not end],
        interrupted=bool(stop),
    )
    return LoadResult.read(summary, timeline.rows)


def _check_that_the_users_fit(options: LoadOptions, servers: list[ServerInfo]) -> None:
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
    most = MAX_CELLS_OF_USERS // max((each.settings or Settings()).shape.cells for each in servers)
    if users > most and options.profile != "flood":
        raise InputError(
            f"a process has memory for {most:,} users on boards of this size, not {users:,}; "
            "add --processes, or use --rate"
        )


def _progress_note(timeline: Timeline, is_draining: bool) -> str:
    if is_draining or (row := timeline.rows[-1])["requests_per_second"] is None:
        return "awaiting the last replies"
    tail = "" if row["p99_ms"] is None else f", p99 {row['p99_ms']:,.1f} ms"
    return f"{row['served_per_second']:,.0f} served/s{tail}, {row['errors']:,} errors"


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
