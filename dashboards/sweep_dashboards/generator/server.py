"""Server health."""

from sweep_dashboards.generator.panels import SHARD, Measure, Panel, over_time, page_json, spread
from sweep_dashboards.generator.promql import (
    OF_MOVES,
    OF_SHARD,
    buckets,
    load,
    mean,
    quantile,
    rate,
    server,
    total,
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
            "Processes": _processes(),
            "Load test": _load_test(),
        },
    )


def _traffic() -> list[list[Panel]]:
    requests = server("requests_total")
    return [
        [
            over_time(
                "Requests by shard",
                "Requests answered. A flat top with a full core is the shard's capacity.",
                Measure(BY_SHARD, rate(requests, "instance"), "reqps"),
            ),
            over_time(
                "Requests by endpoint",
                "Requests answered, over the chosen shards.",
                Measure(BY_ENDPOINT, rate(requests, "endpoint"), "reqps"),
            ),
            over_time(
                "Replies other than 200",
                "400 is a move or deal that the rules refuse, 422 a malformed request, and 503 "
                "the game's own refusal to say whether a space is a mine.",
                Measure(
                    "{{status}}", rate(server("requests_total", 'status!="200"'), "status"), "reqps"
                ),
            ),
        ],
        [
            over_time(
                "Boards outstanding",
                "At the cap, more boards can only be had by raising APP__MAX_BOARDS.",
                Measure("Outstanding", total(server("boards_outstanding"))),
                Measure("Cap", total(server("max_boards"))),
            ),
            over_time(
                "Boards a second",
                "A dropped board sat idle until its slot was needed, and was never scored.",
                Measure("Checked", rate(server("boards_checked_total"))),
                Measure("Perfect", rate(server("boards_perfect_total"))),
                Measure("Dropped", rate(server("boards_dropped_total"))),
            ),
            over_time(
                "Requests in flight",
                "Requests that are serving their injected wait.",
                Measure(BY_SHARD, total(server("requests_in_flight"), "instance")),
            ),
        ],
    ]


def _latency() -> list[list[Panel]]:
    overhead, lag = server("overhead_seconds"), server("event_loop_lag_seconds")
    configured = f"avg by (endpoint) ({server('configured_latency_seconds')})"
    return [
        [
            over_time(
                "Mean latency",
                "From a request's arrival to its reply.",
                Measure(BY_ENDPOINT, mean(server("latency_seconds"), "endpoint"), "s"),
            ),
            over_time(
                "Injected wait",
                "The middle of each LATENCY__* range.",
                Measure(BY_ENDPOINT, configured, "s"),
            ),
            spread(
                Measure(
                    "Spread of move latency", buckets(server("latency_seconds", OF_MOVES)), "s"
                ),
                "Hits and flags. A server that keeps up shows the injected range and no more.",
            ),
        ],
        [
            over_time(
                "Overhead",
                "How long after its injected wait a reply left.",
                Measure("p50", quantile(0.5, overhead), "s"),
                Measure("p99", quantile(0.99, overhead), "s"),
            ),
            over_time(
                "Event loop lag, p99",
                "How late a timer fired. Time that requests spend unread shows only here.",
                Measure(BY_SHARD, quantile(0.99, lag, "instance"), "s"),
            ),
        ],
    ]


def _processes() -> list[list[Panel]]:
    files = f"{server('process_open_fds')} / {server('process_max_fds')}"
    cpu = rate(server("process_cpu_seconds_total"), "instance")
    return [
        [
            over_time(
                "Shards up",
                "Shards that answered the scrape, of those that are known.",
                Measure("Up", f'sum(up{{job="server", {OF_SHARD}}})'),
                Measure("Known", f'count(up{{job="server", {OF_SHARD}}})'),
            ),
            over_time(
                "CPU",
                "A shard can use one core. Near 100%, add shards.",
                Measure(BY_SHARD, cpu, "percentunit"),
            ),
            over_time(
                "Memory",
                "Resident memory.",
                Measure(BY_SHARD, server("process_resident_memory_bytes"), "bytes"),
            ),
            over_time(
                "Open files",
                "Of the limit. Each connection is one.",
                Measure(BY_SHARD, files, "percentunit"),
            ),
        ]
    ]


def _load_test() -> list[list[Panel]]:
    requests, moves = load("requests_total"), load("latency_seconds", OF_MOVES)
    return [
        [
            over_time(
                "Offered load",
                "An open model has a target rate, and a closed one has users. Unsent requests "
                "mean that the generator fell behind, not the server.",
                Measure("Target", total(load("target_rate")), "reqps"),
                Measure("Ended", rate(requests), "reqps"),
                Measure("Unsent", rate(load("unsent_total")), "reqps"),
                Measure("Users", total(load("users"))),
            ),
            over_time(
                "Outcomes",
                "Only a failed request is an error; the others are answers of the game.",
                Measure("{{outcome}}", rate(requests, "outcome"), "reqps"),
            ),
            over_time(
                "Move latency at the client",
                "From when a hit or flag was due to its reply.",
                Measure("p50", quantile(0.5, moves), "s"),
                Measure("p99", quantile(0.99, moves), "s"),
            ),
        ]
    ]
