"""Runs one load test, from probing its servers to its result."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from math import ceil

from sweep_core.errors import InputError, UnreachableError
from sweep_core.file_limit import max_connections, raise_file_limit
from sweep_core.settings import Settings
from sweep_farm.client.probe import ServerInfo, combined_settings
from sweep_lab.runtime.interrupts import StopRequests
from sweep_lab.runtime.probes import probe
from sweep_lab.workloads.load.locust_process import locust_reports
from sweep_lab.workloads.load.options import LoadOptions
from sweep_lab.workloads.load.result import LoadResult
from sweep_lab.workloads.load.summary import summarise
from sweep_lab.workloads.load.timeline import Timeline

# Called each second with the result so far, the seconds done, and a note for the progress bar.
Watch = Callable[[LoadResult, float, str], None]

# How long a reply may take beyond the longest wait that the server could inject.
GRACE_S = 10
# The most cells that the users of one process may hold: some 700 MB.
MAX_CELLS_OF_USERS = 20_000_000


def run_test(options: LoadOptions, stop: StopRequests, watch: Watch) -> LoadResult:
    """Test the shards at `options.servers`."""
    options = options.with_default_thresholds()
    before = [probe(url, options.access) for url in options.servers]
    _check_that_the_users_fit(options, before)
    timeline = Timeline(options.processes)
    settings, rows_shown = _variables(before), 0
    for report in locust_reports(options, _timeout_s(before), stop):
        timeline.add(report)
        if len(timeline.rows) > rows_shown or not (report.span_s or report.worker):
            # These are the figures that a killed command leaves.
            summary = summarise(timeline, options, settings=settings, interrupted=True)
            note = _progress_note(timeline, is_draining=bool(stop) or not report.span_s)
            watch(LoadResult.read(summary, timeline.rows), timeline.duration_s, note)
            rows_shown = len(timeline.rows)
    timeline.close()
    after = [] if stop.urgent else [_probe_again(each, options) for each in before]
    # Users that fail send little, so the error rate alone would hardly show a server's death.
    lost = [start.url for start, end in zip(before, after, strict=False) if not end]
    summary = summarise(
        timeline,
        options,
        settings=settings,
        server_cpu=_server_cpu(before, after, timeline.duration_s),
        server_queued_s=sum(_increases(before, after, lambda server: server.queued_s)),
        lost_servers=lost,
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


def _timeout_s(servers: list[ServerInfo]) -> float:
    waits = (wait for each in servers for wait in (each.settings or Settings()).latency.values())
    return 2 * max(wait.longest for wait in waits) + GRACE_S  # a check may wait out a move


def _progress_note(timeline: Timeline, is_draining: bool) -> str:
    if is_draining or (row := timeline.rows[-1])["requests_per_second"] is None:
        return "awaiting the last replies"
    tail = "" if row["p99_ms"] is None else f", p99 {row['p99_ms']:,.1f} ms"
    return f"{row['served_per_second']:,.0f} served/s{tail}, {row['errors']:,} errors"


def _variables(servers: list[ServerInfo]) -> dict[str, str] | None:
    """The servers' settings, if all report them."""
    if not all(each.settings for each in servers):
        return None
    return combined_settings(servers).reported()


def _probe_again(before: ServerInfo, options: LoadOptions) -> ServerInfo | None:
    """None if the server has gone or restarted."""
    with suppress(UnreachableError):
        if (now := probe(before.url, options.access)).instance == before.instance:
            return now
    return None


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
