"""A contest's standing as plain data: its summary, and a row of its timeline."""

from typing import Any

from sweep_core.wire import MOVES, Endpoint
from sweep_farm.driver.limits import Load, find_limit
from sweep_farm.driver.state import RunState, Status
from sweep_farm.strategy import ENGINES
from sweep_farm.worker.stats import Fault, Outcome, PlayStats

# Over less than this, as in the first row and often the last, a rate means nothing.
SHORTEST_RATE_S = 0.5

_FAULT_NOTES = {
    Fault.WORKERS_LOST: "Workers that died, fell silent or got stuck",
    Fault.BOARDS_RECLAIMED: "Boards that the driver checked in unfinished",
    Fault.BOARDS_CUT_SHORT: "Boards checked in unfinished to end the run",
    Fault.BOARDS_LOST: "Boards lost because their server went down or dropped them",
    Fault.FLAGS_IN_DOUBT: "Flags that got no reply and, since a flag toggles, were not sent again",
    Fault.CHECKS_IN_DOUBT: "Checks that got no reply, so that their points are unconfirmed",
    Fault.DEALS_IN_DOUBT: "Deals that got no reply, and may each hold a slot that nobody can free",
    Fault.FAILED_CONNECTS: "Failed attempts to connect",
    Fault.STRATEGY_FAILURES: "Boards checked in as they stood because the strategy raised",
}


def summarise(standing: RunState) -> dict[str, Any]:
    total, orders, seconds = standing.total, standing.orders, standing.elapsed_s
    load, requests = _load(standing), total.requests.total()
    limit = find_limit(load)
    server_score = sum(shard.score for shard in standing.shards)
    are_extended = all(shard.extended for shard in standing.shards)
    outstanding = sum(shard.outstanding or 0 for shard in standing.shards)
    variables = standing.settings.variables()
    del variables["APP__SEED"]
    return {
        "status": standing.status,
        "score": int(standing.score),
        "duration_s": round(seconds, 3),
        "points_per_second": _ratio(standing.score, seconds),
        "boards": total.boards,
        "perfect_boards": total.perfect_boards,
        "perfect_share": _ratio(total.perfect_boards, total.boards, 6),
        "points_per_board": _ratio(standing.score, total.boards),
        "requests": requests,
        "requests_per_second": _ratio(requests, seconds),
        "errors": total.errors,
        **_move_latency(total),
        "solves": dict.fromkeys(ENGINES, 0) | total.solves,
        "solver_seconds": {e: round(total.solve_seconds.get(e, 0), 4) for e in ENGINES},
        "limited_by": limit.name,
        "limit_reason": limit.reason,
        "strategy": standing.pick.name,
        "strategy_reason": standing.pick.reason,
        "solver": orders.solver,
        "workers": standing.peak_workers,
        "boards_outstanding": standing.boards_wanted,
        "peak_open_boards": standing.peak_open_boards,
        "planned_duration_s": orders.duration_s,
        "servers": [shard.url for shard in standing.shards],
        "settings": variables,
        "settings_source": "told" if are_extended else "measured",
        "score_exact": standing.score,
        "server_score": server_score,
        "score_difference": server_score - standing.score,
        "score_difference_cause": _cause_of_difference(standing, server_score - standing.score),
        "server_boards_outstanding": outstanding if are_extended else None,
        "server_cpu": None if load.server_cpu is None else round(load.server_cpu, 4),
        "worker_cpu": round(load.worker_cpu, 4),
        "server_cpu_s": round(sum(s.cpu_s for s in standing.shards), 3) if are_extended else None,
        "worker_cpu_s": round(sum(standing.worker_cpu_s), 3),
        "driver_cpu_s": round(standing.driver_cpu_s, 3),
        "board_ms": {
            phase: _ratio(1000 * total.seconds.get(phase, 0), total.boards)
            for phase in ("deal", "play", "check")
        },
        "endpoints": [row for each in Endpoint if (row := _endpoint_row(standing, each))],
        "faults": {str(fault): count for fault, count in total.faults.items() if count},
        "notes": _notes(standing),
        "tracebacks": list(total.tracebacks),
    }


def timeline_row(standing: RunState) -> dict[str, Any]:
    """Totals so far, and rates and latencies since the row before."""
    recent, total = standing.recent, standing.total

    def rate(amount: float) -> float | None:
        return _ratio(amount, standing.recent_s) if standing.recent_s >= SHORTEST_RATE_S else None

    return {
        "t_s": round(standing.elapsed_s, 3),
        "score": int(standing.score),
        "points_per_second": rate(standing.recent_points),
        "boards": total.boards,
        "perfect_boards": total.perfect_boards,
        "requests_per_second": rate(recent.requests.total()),
        "errors": total.errors,
        **_move_latency(recent),
        "open_boards": standing.open_boards,
        "workers": standing.workers_alive,
        "worker_memory_mb": round(standing.worker_memory_bytes / 1e6, 1),
    }


def _ratio(part: float, whole: float, digits: int = 2) -> float:
    return round(part / whole, digits) if whole > 0 else 0


def _move_latency(tally: PlayStats) -> dict[str, float | None]:
    """Hits and flags alone: mixed with the slow questions, a percentile would mean nothing."""
    moves = tally.latency_of(MOVES)
    return {f"p{p}_ms": moves.percentile_ms(p) if moves.count else None for p in (50, 99)}


def _endpoint_row(standing: RunState, endpoint: Endpoint) -> dict[str, Any] | None:
    outcomes = {str(each): standing.total.requests[endpoint, each] for each in Outcome}
    if not any(outcomes.values()):
        return None
    return {
        "endpoint": str(endpoint),
        **outcomes,
        "injected_ms": standing.settings.latency[endpoint].mean_ms,
        **standing.total.latency_of([endpoint]).summary(),
    }


def _load(standing: RunState) -> Load:
    total, seconds = standing.total, standing.elapsed_s or 1
    server_cpu_s = [shard.cpu_s for shard in standing.shards if shard.extended]
    has_moved = not MOVES.isdisjoint(total.latency)
    return Load(
        server_cpu=max(server_cpu_s) / seconds if server_cpu_s else None,
        worker_cpu=max(standing.worker_cpu_s, default=0) / seconds,
        node_cpu=min(standing.node_busy_s / seconds, 1),
        connections_full=total.seconds.get("connections_full", 0)
        / seconds
        / (standing.peak_workers or 1),
        overhead=total.move_overhead(standing.settings.latency) if has_moved else None,
    )


def _cause_of_difference(standing: RunState, difference: float) -> str | None:
    if not difference:
        return None
    if standing.status in (Status.PLAYING, Status.FINISHING):
        return "the run was still going, and the two were counted at different moments"
    faults, shards = standing.total.faults, standing.shards
    causes = {
        "a lost worker checked boards after its last report": faults[Fault.WORKERS_LOST],
        "the replies to some checks were lost": faults[Fault.CHECKS_IN_DOUBT],
        "a server restarted, and forgot what it had scored since it was last asked": any(
            shard.restarts for shard in shards
        ),
        "a server was gone at the end, so its count is an earlier one": not all(
            shard.is_current for shard in shards
        ),
    }
    if found := [cause for cause, applies in causes.items() if applies]:
        return "; ".join(found)
    if sum(shard.checked for shard in shards) > standing.total.boards:
        return "the server scored more boards than this run checked, so another client played too"
    return "unknown: a reply may have been altered on its way"


def _notes(standing: RunState) -> list[str]:
    total = standing.total
    notes = [*standing.notes]
    notes += [
        f"{text}: {n:,}." for fault, text in _FAULT_NOTES.items() if (n := total.faults[fault])
    ]
    if refused := total.requests[Endpoint.BOARD, Outcome.REFUSED]:
        notes.append(f"Deals refused because other boards held the server's slots: {refused:,}.")
    notes += [f"{warning} ({times:,} times)." for warning, times in total.warnings.items()]
    notes += [f"{shard.url} restarted." for shard in standing.shards if shard.restarts]
    if any(shard.restarts and not shard.extended for shard in standing.shards):
        notes.append("The score lacks the points of the last second or so before a restart.")
    notes += [f"{s.url} did not answer at the end." for s in standing.shards if not s.is_current]
    if standing.boards_wanted > 2 * standing.peak_open_boards > 100:
        notes.append(
            f"At most {standing.peak_open_boards:,} of {standing.boards_wanted:,} boards were open "
            "at once. The farm takes on more only while nothing queues, unless given --boards."
        )
    if standing.peak_workers < standing.orders.workers:
        notes.append(f"{standing.peak_workers} of {standing.orders.workers} workers were placed.")
    if not all(shard.extended for shard in standing.shards):
        notes.append("This server tells only its total, so other clients' points would count too.")
    return notes
