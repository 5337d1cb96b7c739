"""The dashboard of the contest server's health."""

from sweep_dashboards.generator import promql as q
from sweep_dashboards.generator.panels import (
    SHARD,
    Measure,
    PanelRows,
    heatmap_panel,
    over_time,
    page_json,
)

BY_SHARD, BY_ENDPOINT = "{{instance}}", "{{endpoint}}"


def page() -> str:
    return page_json(
        "sweepfarm-server",
        "Server health",
        "Whether the contest server keeps up, and what it adds to the injected waits.",
        [SHARD],
        {
            "Traffic": _traffic(),
            "Latency": _latency(),
            "Handlers and errors": _handlers_and_errors(),
            "Processes": _processes(),
            "Load test": _load_test(),
        },
    )


def _traffic() -> PanelRows:
    requests, not_ok = q.server("requests_total"), q.server("requests_total", 'status!="200"')
    yield [
        over_time(
            "Requests by shard",
            "Requests answered. A flat top with a full core is the shard's capacity.",
            Measure(BY_SHARD, q.rate(requests, "instance"), "reqps"),
        ),
        over_time(
            "Requests by endpoint",
            "Requests answered, over the chosen shards.",
            Measure(BY_ENDPOINT, q.rate(requests, "endpoint"), "reqps"),
        ),
        over_time(
            "Replies other than 200",
            "400 is a move or deal that the rules refuse, 422 a malformed request, 429 a full "
            "queue, 500 an error, and 503 the game's own refusal to say if a space is a mine.",
            Measure("{{status}}", q.rate(not_ok, "status"), "reqps"),
        ),
    ]
    yield [
        over_time(
            "Boards outstanding",
            "At the cap, more boards can only be had by raising APP__MAX_BOARDS.",
            Measure("Outstanding", q.total(q.server("boards_outstanding"))),
            Measure("Cap", q.total(q.server("max_boards"))),
        ),
        over_time(
            "Boards a second",
            "A dropped board sat idle until its slot was needed, and was never scored.",
            Measure("Checked", q.rate(q.server("boards_checked_total"))),
            Measure("Perfect", q.rate(q.server("boards_perfect_total"))),
            Measure("Dropped", q.rate(q.server("boards_dropped_total"))),
        ),
        over_time(
            "Requests in flight",
            "Requests that are serving their injected wait.",
            Measure(BY_SHARD, q.total(q.server("requests_in_flight"), "instance")),
        ),
    ]


def _latency() -> PanelRows:
    overhead, lag = q.server("overhead_seconds"), q.server("event_loop_lag_seconds")
    configured = f"avg by (endpoint) ({q.server('configured_mean_latency_seconds')})"
    yield [
        over_time(
            "Mean latency",
            "From a request's arrival to its reply, with any time in the queue.",
            Measure(BY_ENDPOINT, q.mean(q.server("latency_seconds"), "endpoint"), "s"),
        ),
        over_time(
            "Injected wait",
            "The mean of each LATENCY__* distribution, times LATENCY__SCALE.",
            Measure(BY_ENDPOINT, configured, "s"),
        ),
        heatmap_panel(
            Measure(
                "Spread of move latency", q.buckets(q.server("latency_seconds", q.OF_MOVES)), "s"
            ),
            "Hits and flags. A server that keeps up shows the injected waits and no more.",
        ),
    ]
    yield [
        over_time(
            "Overhead",
            "How long after its injected wait a reply left.",
            Measure("p50", q.quantile(0.5, overhead), "s"),
            Measure("p99", q.quantile(0.99, overhead), "s"),
        ),
        over_time(
            "Event loop lag, p99",
            "How late a timer fired. Time that requests spend unread shows only here.",
            Measure(BY_SHARD, q.quantile(0.99, lag, "instance"), "s"),
        ),
    ]


def _handlers_and_errors() -> PanelRows:
    queueing, share = q.server("queue_seconds"), q.server("configured_error_ratio")
    errors = q.rate(q.server("requests_total", 'status="500"'))
    # The requests that got a handler, each of which had its endpoint's chance of an error.
    served = q.server("requests_total", 'endpoint!="other"', 'status=~"200|400|5.."')
    expected = q.total(f"rate({served}{q.WINDOW}) * ignoring (status) group_left () {share}")
    yield [
        over_time(
            "Handlers",
            "A request holds a handler during its wait. The limit is APP__HANDLERS, if it is set.",
            Measure("Busy", q.total(q.server("requests_in_flight"))),
            Measure("Limit", q.total(q.server("max_handlers"))),
        ),
        over_time(
            "Queue",
            "Requests waiting for a handler. Past APP__QUEUE they are turned away with a 429.",
            Measure("Queued", q.total(q.server("requests_queued"))),
            Measure("Turned away", q.rate(q.server("requests_total", 'status="429"')), "reqps"),
        ),
        over_time(
            "Time in the queue",
            "Over all requests that got a handler, whether they had to wait for it or not.",
            Measure("Mean", q.mean(queueing), "s"),
            Measure("p50", q.quantile(0.5, queueing), "s"),
            Measure("p99", q.quantile(0.99, queueing), "s"),
        ),
        over_time(
            "Injected errors",
            "The share of requests that got a 500, and the share that ERRORS__* asks for.",
            Measure("Got a 500", q.ratio(errors, q.rate(served)), "percentunit"),
            Measure("Asked for", q.ratio(expected, q.rate(served)), "percentunit"),
        ),
    ]


def _processes() -> PanelRows:
    files = f"{q.server('process_open_fds')} / {q.server('process_max_fds')}"
    cpu = q.rate(q.server("process_cpu_seconds_total"), "instance")
    yield [
        over_time(
            "Shards up",
            "Shards that answered the scrape, of those that are known.",
            Measure("Up", f'sum(up{{job="server", {q.OF_SHARD}}})'),
            Measure("Known", f'count(up{{job="server", {q.OF_SHARD}}})'),
        ),
        over_time(
            "CPU",
            "A shard can use one core. Near 100%, add shards.",
            Measure(BY_SHARD, cpu, "percentunit"),
        ),
        over_time(
            "Memory",
            "Resident memory.",
            Measure(BY_SHARD, q.server("process_resident_memory_bytes"), "bytes"),
        ),
        over_time(
            "Open files",
            "Of the limit. Each connection is one.",
            Measure(BY_SHARD, files, "percentunit"),
        ),
    ]


def _load_test() -> PanelRows:
    requests, moves = q.load("requests_total"), q.load("latency_seconds", q.OF_MOVES)
    served, failed = (q.load("requests_total", which) for which in (q.OF_SERVED, q.OF_FAILED))
    target = Measure("Target", q.total(q.load("target_rate")), "reqps")
    yield [
        over_time(
            "Offered load",
            "An open model has a target rate, and a closed one has users. Unsent requests "
            "mean that the generator fell behind, not the server.",
            target,
            Measure("Unsent", q.rate(q.load("unsent_total")), "reqps"),
            Measure("Users", q.total(q.load("users"))),
        ),
        over_time(
            "Served load",
            "The game answered those served; injected errors and a full queue are among the "
            "failures. While fewer end than are sent, requests are piling up.",
            target,
            Measure("Sent", q.rate(q.load("sent_total")), "reqps"),
            Measure("Served", q.rate(served), "reqps"),
            Measure("Failed", q.rate(failed), "reqps"),
        ),
    ]
    yield [
        over_time(
            "Outcomes",
            "Only a failed request is an error; the others are answers of the game.",
            Measure("{{outcome}}", q.rate(requests, "outcome"), "reqps"),
        ),
        over_time(
            "Move latency at the client",
            "From when a hit or flag was due to its reply.",
            Measure("p50", q.quantile(0.5, moves), "s"),
            Measure("p99", q.quantile(0.99, moves), "s"),
        ),
    ]
