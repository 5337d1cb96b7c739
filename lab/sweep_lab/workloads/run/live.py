"""A contest as the live page shows it."""

from sweep_core.stats.requests import Outcome
from sweep_core.wire import Endpoint
from sweep_farm.driver.accounting import board_seconds
from sweep_farm.driver.limits import find_limit
from sweep_farm.driver.state import RunState, Status, WorkerState
from sweep_farm.driver.window import RecentPlay
from sweep_farm.simulator.forecast import Question
from sweep_farm.strategy import ENGINES
from sweep_lab.display.wording import counted, number, percent
from sweep_lab.results.metrics import SCORE
from sweep_lab.results.result import CURRENT_S
from sweep_lab.ui.frames import EndpointSecond, Frame, Tile, TimeSplit, WorkerRow, WorkerTable
from sweep_lab.workloads.run.gains import MOST_CELLS
from sweep_lab.workloads.run.parts import PART_NAMES
from sweep_lab.workloads.run.result import RunResult

_HEADINGS = "open boards", "boards/s", "MB", *(f"{each}/s" for each in ENGINES)


class RunFrames:
    """Makes a frame of each second. `cores` are those that all processes share, if they do."""

    def __init__(self, cores: int | None, *, is_modelled: bool) -> None:
        self._cores, self._is_modelled = cores, is_modelled
        self._recent = RecentPlay()

    def add(self, state: RunState) -> None:
        self._recent.add(state)

    def frame(self, state: RunState, run: RunResult) -> Frame:
        about = counted(state.workers_alive, "worker"), counted(len(state.shards), "shard")
        return Frame(
            result=run,
            changes=state.changes,
            title=f"{state.choice.name} on {state.settings.shape}, {', '.join(about)}",
            planned_s=state.config.duration_s,
            metric=SCORE,
            is_ending=state.status is not Status.PLAYING,
            tiles=_tiles(run),
            failed=state.recent.requests.count(Outcome.FAILED),
            endpoints=EndpointSecond.of_each(state.recent.requests, state.recent_wait_s),
            time_split=_time_split(self._recent.as_state()),
            workers=WorkerTable("Workers", _HEADINGS, list(map(_worker_row, state.workers))),
            settings=state.settings if run.settings_source == "told" else None,
            question=self._question(state),
        )

    def _question(self, state: RunState) -> Question | None:
        config = state.config
        if not self._is_modelled or state.settings.shape.cells > MOST_CELLS:
            return None
        cluster = config.workers, len(state.shards), config.boards, self._cores
        timeout_s, hedge = config.policy.timeout_s, config.policy.hedge
        return Question(config.strategy, config.solver, *cluster, timeout_s=timeout_s, hedge=hedge)


def _tiles(run: RunResult) -> list[Tile]:
    row, perfect = run.timeline[-1], run.perfect_boards / run.boards if run.boards else None
    return [
        Tile("Score", f"{run.score:,}", f"{number(run.points_per_board)} a board"),
        Tile(
            f"Points/s, last {CURRENT_S} s",
            number(run.current(SCORE.key)),
            f"mean {number(run.points_per_second)}",
        ),
        Tile("Move p50, ms", number(row["p50_ms"]), f"p99 {number(row['p99_ms'])}; last second"),
        Tile(
            f"Served/s, last {CURRENT_S} s",
            number(run.current("served_per_second")),
            f"mean {number(run.served_per_second)}",
        ),
        Tile("Boards", f"{run.boards:,}", f"{percent(perfect)} perfect"),
        Tile(
            "Failed",
            f"{run.errors:,}",
            f"{run.expected_errors:,} expected" if run.expected_errors else "",
            is_alarming=run.errors > run.expected_errors,
        ),
    ]


def _time_split(recent: RunState) -> TimeSplit:
    board_s = board_seconds(recent)
    limit = find_limit(recent, board_s)
    parts = {
        PART_NAMES.get(part, f"injected at /{part}"): 1000 * s
        for part, s in board_s.items()
        if s > 0
    }
    waits = [f"injected at {each.path}" for each in Endpoint]
    return TimeSplit("Where a board's time goes", parts, waits, limit.name, limit.reason)


def _worker_row(worker: WorkerState) -> WorkerRow:
    report, span_s = worker.report, worker.report.span_s or 1
    rates = report.stats.boards, *(report.stats.solves[each] for each in ENGINES)
    boards, *solves = (round(count / span_s, 1) for count in rates)
    figures = report.open_boards, boards, round(report.memory_bytes / 1e6), *solves
    return WorkerRow(str(worker.number), worker.node, round(report.cpu_s / span_s, 3), figures)
