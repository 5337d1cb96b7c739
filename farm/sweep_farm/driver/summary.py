"""A contest's state as plain data: its summary, and a row of its timeline."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NotRequired, TypedDict, cast

from sweep_core.settings import Change
from sweep_core.stats.outages import Outage
from sweep_core.stats.phases import SAME_MOMENT_S, WARM_UP_S, Phase, overall_recovery
from sweep_core.stats.recovery import Recovery
from sweep_core.stats.requests import ANSWERED, SHORTEST_RATE_S, Outcome
from sweep_core.wire import MOVES, Endpoint
from sweep_farm.driver.accounting import board_seconds
from sweep_farm.driver.limits import SLIGHT, Advice, find_limit
from sweep_farm.driver.state import RunState, Status
from sweep_farm.nodes import NodeUse
from sweep_farm.policy import HELD_FEWER
from sweep_farm.strategy import ENGINES
from sweep_farm.tuning import STRATEGY_NAMES
from sweep_farm.worker.path import Part
from sweep_farm.worker.stats import Fault, PlayStats

MOST_CAUSES_NOTED = 3
THEN = ", then "
ANOTHER_CLIENT = "the server scored more boards than this run checked, so another client played too"

_SLOTS_HELD = "because other boards held the server's slots"
_FAULT_NOTES = {
    Fault.WORKERS_LOST: "Workers that died, fell silent or got stuck",
    Fault.WORKERS_STUCK: "Workers that were alive but blocked, as when play() does not return",
    Fault.BOARDS_RECLAIMED: "Boards that the driver checked in unfinished",
    Fault.BOARDS_CUT_SHORT: "Boards checked in unfinished to end the run",
    Fault.BOARDS_SPOILT: "Boards that were not perfect after a request kept failing",
    Fault.CONNECTION_CUTS: "Times that a worker cut its connections because over a tenth of its "
    "requests failed, as they do at a proxy's limit on connections or on the rate",
    Fault.BOARDS_LOST: "Boards lost because their server went down or dropped them",
    Fault.FLAGS_IN_DOUBT: "Flags that kept failing, so that their spaces may be either way",
    Fault.CHECKS_IN_DOUBT: "Checks that were made but got no reply",
    Fault.DEALS_IN_DOUBT: "Deals that got no reply, and may each hold a slot that nobody can free",
    Fault.FAILED_CONNECTS: "Failed attempts to connect",
    Fault.STRATEGY_FAILURES: "Boards checked in as they stood because the strategy raised",
}


class RunEndpointRow(TypedDict):
    """One endpoint's requests by outcome, and the times of the `count` that were answered."""

    endpoint: str
    ok: int
    unavailable: int
    refused: int
    failed: int
    abandoned: int
    injected_ms: float
    count: int
    mean_ms: NotRequired[float]
    p50_ms: NotRequired[float]
    p90_ms: NotRequired[float]
    p95_ms: NotRequired[float]
    p99_ms: NotRequired[float]
    max_ms: NotRequired[float]


@dataclass(kw_only=True)
class RunSummary:
    """A contest's result. The fields are the keys of its `summary.json`, in order."""

    status: Status
    score: int
    duration_s: float
    points_per_second: float
    boards: int
    perfect_boards: int
    perfect_share: float
    points_per_board: float
    requests: int
    requests_per_second: float
    errors: int
    p50_ms: float | None
    p99_ms: float | None
    solves: dict[str, int]
    solver_seconds: dict[str, float]
    limited_by: str
    limit_reason: str
    strategy: str
    strategy_reason: str
    solver: str
    workers: int
    boards_outstanding: int
    peak_open_boards: int
    planned_duration_s: float
    servers: list[str]
    settings: dict[str, str]
    settings_source: str
    score_exact: float
    server_score: float
    score_difference: float
    score_difference_cause: str | None
    server_boards_outstanding: int | None
    server_cpu: float | None
    worker_cpu: float
    server_cpu_s: float | None
    worker_cpu_s: float
    driver_cpu_s: float
    board_ms: dict[str, float]
    endpoints: list[RunEndpointRow]
    faults: dict[str, int]
    notes: list[str]
    tracebacks: list[str]
    # Results from 0.1.0 have none of the rest.
    played_as: str = ""
    served_per_second: float | None = None
    failures: dict[str, int] = field(default_factory=dict)
    outages: list[Outage] = field(default_factory=list)
    overrun_s: float = 0
    time_ms: dict[str, float] = field(default_factory=dict)
    advice: list[Advice] = field(default_factory=list)
    expected_errors: int = 0
    timeout_s: float | None = None
    hedge: str | None = None
    hedges: int = 0
    hedges_won: int = 0
    changes: list[Change] = field(default_factory=list)
    phases: list[Phase] = field(default_factory=list)
    recovery: Recovery | None = None
    recovery_s: float | None = None
    steered: bool = False
    handover_refusals: int = 0
    background_per_second: float | None = None
    background_offered_per_second: float | None = None
    background_served_per_second: float | None = None
    background_p99_ms: float | None = None
    background_problems: list[str] = field(default_factory=list)
    nodes: list[NodeUse] = field(default_factory=list)
    boards_per_second: float | None = None
    proved: dict[str, int] = field(default_factory=dict)
    proved_boards: dict[str, int] = field(default_factory=dict)


def summarise(state: RunState) -> RunSummary:
    total, config, seconds = state.total, state.config, state.elapsed_s
    board_s, requests = board_seconds(state), total.requests.count()
    limit, moves = find_limit(state, board_s), _move_latency(total)
    server_score = sum(shard.score for shard in state.shards)
    have_ops_api = all(shard.has_ops_api for shard in state.shards)
    outstanding = sum(shard.outstanding or 0 for shard in state.shards)
    if config.background:  # its boards are checked in after the contest's last count
        outstanding = max(outstanding - len(state.shards), 0)
    changes = [each for each in state.changes if each.time_s < config.duration_s - SAME_MOMENT_S]
    phases = _phases(state, changes)
    recovery, recovery_s = overall_recovery(phases)
    return RunSummary(
        status=state.status,
        score=int(state.score),
        duration_s=round(seconds, 3),
        points_per_second=_ratio(state.score, seconds),
        boards=total.boards,
        perfect_boards=total.perfect_boards,
        perfect_share=_ratio(total.perfect_boards, total.boards, 6),
        points_per_board=_ratio(state.score, total.boards),
        requests=requests,
        requests_per_second=_ratio(requests, seconds),
        errors=total.errors,
        p50_ms=moves["p50_ms"],
        p99_ms=moves["p99_ms"],
        solves=dict.fromkeys(ENGINES, 0) | total.solves,
        solver_seconds={e: round(total.solve_seconds.get(e, 0), 4) for e in ENGINES},
        limited_by=limit.name,
        limit_reason=limit.reason,
        strategy=THEN.join(state.strategies),
        strategy_reason=state.choice.reason,
        solver=config.solver,
        workers=state.peak_workers,
        boards_outstanding=state.boards_wanted,
        peak_open_boards=state.peak_open_boards,
        planned_duration_s=config.duration_s,
        servers=[shard.url for shard in state.shards],
        settings=state.first_settings.reported(),
        settings_source="told" if have_ops_api else "measured",
        score_exact=state.score,
        server_score=server_score,
        score_difference=server_score - state.score,
        score_difference_cause=_cause_of_difference(state, server_score - state.score),
        server_boards_outstanding=outstanding if have_ops_api else None,
        server_cpu=None if state.server_cpu is None else round(state.server_cpu, 4),
        worker_cpu=round(state.worker_cpu, 4),
        server_cpu_s=round(sum(s.cpu_s for s in state.shards), 3) if have_ops_api else None,
        worker_cpu_s=round(sum(state.worker_cpu_s), 3),
        driver_cpu_s=round(state.driver_cpu_s, 3),
        board_ms={
            phase: _ratio(1000 * total.seconds.get(phase, 0), total.boards)
            for phase in ("deal", "play", "check")
        },
        endpoints=[_endpoint_row(state, each) for each in Endpoint if each in total.requests.rows],
        faults={str(fault): count for fault, count in total.faults.items() if count},
        notes=_notes(state),
        tracebacks=list(total.tracebacks),
        played_as=str(state.choice.config) if state.choice.name in STRATEGY_NAMES else "",
        served_per_second=_ratio(total.requests.count(*ANSWERED), seconds),
        failures=dict(total.requests.failures),
        outages=[each.copy() for each in state.outages],
        overrun_s=round(state.overrun_s, 1),
        time_ms={
            str(part): round(1000 * max(board_s[part], 0), 2)
            for part in (*Endpoint, *Part)
            if board_s and part is not Endpoint.SCORE
        },
        advice=limit.advice,
        expected_errors=total.expected_failures.total(),
        timeout_s=config.policy.timeout_s,
        hedge=str(config.policy.hedge) if config.policy.hedge else None,
        hedges=total.hedges,
        hedges_won=total.hedges_won,
        changes=changes,
        phases=phases,
        recovery=recovery,
        recovery_s=recovery_s,
        handover_refusals=state.handover_refusals,
        background_per_second=config.background or None,
        nodes=state.nodes,
        boards_per_second=_ratio(total.boards, seconds, 3),
        proved=dict.fromkeys(ENGINES, 0) | total.proved,
        proved_boards=dict.fromkeys(ENGINES, 0) | total.proved_boards,
    )


def timeline_row(state: RunState) -> dict[str, float | None]:
    """Totals so far, and rates and latencies since the row before."""
    recent, total = state.recent, state.total

    def rate(amount: float) -> float | None:
        return _ratio(amount, state.recent_s) if state.recent_s >= SHORTEST_RATE_S else None

    return {
        "t_s": round(state.elapsed_s, 3),
        "score": int(state.score),
        "points_per_second": rate(state.recent_points),
        "boards": total.boards,
        "perfect_boards": total.perfect_boards,
        "requests_per_second": rate(recent.requests.count()),
        "served_per_second": rate(recent.requests.count(*ANSWERED)),
        "errors": total.errors,
        **_move_latency(recent),
        "open_boards": state.open_boards,
        "workers": state.workers_alive,
        "worker_memory_mb": round(state.worker_memory_bytes / 1e6, 1),
        "injected_ms": round(1000 * state.recent_wait_s.get(Endpoint.HIT, 0), 3),
    }


def _phases(state: RunState, changes: list[Change]) -> list[Phase]:
    """Recovery is judged only at the end, as that takes a pass over every second."""
    end_s = state.config.duration_s if state.status is Status.FINISHED else state.played_s
    is_over = state.status not in (Status.PLAYING, Status.FINISHING)
    # The seconds are alike only once the first boards have their opening questions answered.
    opening_s = state.first_settings.latency[Endpoint.GET_SPACE_VALUE].quantile(0.5)
    # With other boards, workers or strategy, the first phase is no level to get back to.
    is_judged = is_over and not any(change.options for change in changes)
    warm_up_s = max(WARM_UP_S, opening_s) if is_judged else None
    return state.phase_recorder.phases(changes, end_s, warm_up_s)


def moves_the_cap(changes: Sequence[Change]) -> bool:
    """Whether the cap was changed. Deals are refused until the driver learns of a lower one."""
    return any("APP__MAX_BOARDS" in change.variables for change in changes)


def _ratio(part: float, whole: float, digits: int = 2) -> float:
    return round(part / whole, digits) if whole > 0 else 0


def _move_latency(stats: PlayStats) -> dict[str, float | None]:
    """Percentiles of hits and flags alone: mixed with slow questions they would mean nothing."""
    moves = stats.requests.answered(*MOVES).latency
    return {f"p{p}_ms": moves.percentile_ms(p) if moves.count else None for p in (50, 99)}


def _endpoint_row(state: RunState, endpoint: Endpoint) -> RunEndpointRow:
    requests, wait_s = state.total.requests, state.settings.latency[endpoint].mean
    if state.changes and (answers := requests.count(*ANSWERED, name=endpoint)):
        wait_s = state.injected_s[endpoint] / answers
    row = {
        "endpoint": str(endpoint),
        **{str(each): requests.count(each, name=endpoint) for each in Outcome},
        "injected_ms": round(1000 * wait_s, 3),
        **requests.answered(endpoint).latency.summary(),
    }
    return cast(RunEndpointRow, row)


def _cause_of_difference(state: RunState, difference: float) -> str | None:
    if not difference:
        return None
    if state.status in (Status.PLAYING, Status.FINISHING):
        return "the run was still going, and the two were counted at different moments"
    faults, shards = Counter[Fault]() if state.is_reconciled else state.total.faults, state.shards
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
    if sum(shard.checked for shard in shards) > state.total.boards:
        return ANOTHER_CLIENT
    return "unknown: a reply may have been altered on its way"


def _notes(state: RunState) -> list[str]:
    total = state.total
    notes = [*state.notes]
    notes += [
        f"{text}: {n:,}." for fault, text in _FAULT_NOTES.items() if (n := total.faults[fault])
    ]
    if handed_over := state.handover_refusals:
        notes.append(f"Deals refused while slots passed between workers: {handed_over:,}.")
    if refused := total.requests.count(Outcome.REFUSED, name=Endpoint.BOARD) - handed_over:
        why = "as the cap changed" if moves_the_cap(state.changes) else _SLOTS_HELD
        notes.append(f"Deals refused {why}: {refused:,}.")
    if state.retunings:
        notes.append(
            f"Times that a change of settings made the strategy play another way: "
            f"{state.retunings:,}. It ended as {state.choice.config}."
        )
    if total.hedges:
        notes.append(
            f"Late questions sent twice: {total.hedges:,}. The copy was answered first for "
            f"{total.hedges_won:,}."
        )
    worst = Counter(total.requests.failures).most_common(MOST_CAUSES_NOTED)
    notes += [f"Failed at {cause}: {times:,}." for cause, times in worst]
    notes += [f"{warning} ({times:,} times)." for warning, times in total.warnings.items()]
    notes += [f"{shard.url} restarted." for shard in state.shards if shard.restarts]
    if any(shard.restarts and not shard.has_ops_api for shard in state.shards):
        notes.append("The score lacks the points of the last second or so before a restart.")
    notes += [f"{s.url} did not answer at the end." for s in state.shards if not s.is_current]
    if state.boards_wanted > 2 * state.peak_open_boards > 100:
        notes.append(
            f"At most {state.peak_open_boards:,} of {state.boards_wanted:,} boards were open "
            "at once. The farm takes on no more while "
            + ("its backlog is long." if state.config.boards else "requests queue; see --boards.")
        )
    elif (held_s := total.seconds["holding_fewer"]) > SLIGHT * state.elapsed_s * state.peak_workers:
        share = min(held_s / (state.elapsed_s * state.peak_workers or 1), 1)
        notes.append(
            f"For {share:.0%} of the run workers held fewer boards than the cap. {HELD_FEWER}"
        )
    asked = [int(each.options.get("boards", 0)) for each in state.changes]
    if (most := max(asked, default=0)) > state.peak_cap:
        notes.append(f"The cap allowed {state.peak_cap} of the {most} boards asked for later.")
    if state.peak_workers < state.config.workers:
        notes.append(f"{state.peak_workers} of {state.config.workers} workers were placed.")
    if not all(shard.has_ops_api for shard in state.shards):
        notes.append(
            "This server reports only its total, so other clients' points would count too."
        )
    return notes
