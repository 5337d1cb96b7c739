"""Simulates a contest from its first deal to its last check, where it has no one steady state.

That is so under a schedule, and with a pool of handlers, whose queue may take a whole run to build.
A long stretch without a change is played only until it has settled, and then extrapolated.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import count, pairwise
from math import inf, sqrt
from statistics import fmean, stdev
from time import thread_time
from typing import NamedTuple, TypedDict

from sweep_core.errors import SweepfarmError
from sweep_core.schedule import ScheduleRunner
from sweep_core.settings import Settings
from sweep_core.stats.phases import FIRST_LABEL
from sweep_farm.policy import FAILING_LIMIT_S, RECOVERY_AWAITED_S, RequestPolicy, finishing_limit_s
from sweep_farm.simulator.hardware import Cluster, Costs
from sweep_farm.simulator.sample import ENOUGH_TO_JUDGE_ERROR, SampleStats
from sweep_farm.simulator.scale_model import ScaleModel
from sweep_farm.simulator.state import BoardRecord
from sweep_farm.strategy import StrategyFactory
from sweep_farm.tracing.keeper import TraceKeeper

# A ramp is played as this many steps, each at the settings of its middle.
_STEPS_A_RAMP = 12
# A driver reads the settings once a second.
_KNOWN_AFTER_S = 1
# Each slot plays this many boards before a stretch may be extrapolated, from the later half.
_LEAST_BOARDS_A_SLOT = 4
# With no board checked for this long while an endpoint always fails, none will be.
_BLOCKED_AFTER_S = 30

CUT_SHORT = "Some boards would be cut short after the deadline; their points are left out"

# The strategy and the cluster for some settings.
Chooser = Callable[[Settings], tuple[StrategyFactory, Cluster]]


class PredictedPhase(TypedDict):
    """The time from one scheduled change to the next. A ramp is a phase."""

    label: str
    from_s: float
    to_s: float
    points_per_second: float


@dataclass(frozen=True)
class RunStats(SampleStats):
    """The mean of some whole runs, which `played` so many boards in `played_s`."""

    played: float = 0
    played_s: float = 0
    relative_error: float = 0
    duration_error: float = 0
    phases: list[PredictedPhase] = field(default_factory=list)

    @property
    def boards_per_second(self) -> float:
        return self.played / self.played_s

    @property
    def standard_error(self) -> float:
        return self.relative_error * abs(self.points_per_second)

    def played_out(self, duration_s: float) -> tuple[float, float]:
        return self.played, self.played_s

    def ending_error(self, duration_s: float) -> float:
        return self.duration_error


class _Stretch(NamedTuple):
    """A time of constant settings, and the boards that were checked in it, in all runs.

    `known` are the settings as the driver has last read them.
    """

    from_s: float
    to_s: float
    settings: Settings
    known: Settings
    boards: list[BoardRecord]


class RunSampler:
    """Plays whole runs that deal for `duration_s`, and averages them."""

    def __init__(
        self,
        choose: Chooser,
        settings: Settings,
        duration_s: float,
        costs: Costs,
        seed: int,
        policy: RequestPolicy,
        traces: TraceKeeper | None = None,
    ) -> None:
        self.warnings: Counter[str] = Counter()
        self._settings, self._duration_s = settings, duration_s
        self._costs, self._policy, self._traces = costs, policy, traces
        self._seeds = count(seed << 32)
        self._stretches = list(_stretches(settings, duration_s))
        self._dealing = [each for each in self._stretches if each.from_s < duration_s]
        # Choosing may itself simulate, which is no part of the effort.
        self._choices = [_choice_for(each, choose) for each in self._dealing]
        self._ends_s: list[float] = []
        self._failures: Counter[str] = Counter()

    def play_until(
        self, precision: float, effort_s: float, report: Callable[[float], None] = lambda _: None
    ) -> RunStats:
        """Play for about `effort_s` of CPU, or until the relative standard error is `precision`."""
        started = thread_time()

        def report_within_a_run(played: float) -> None:
            # The first run is always played to its end, which may take far more than the effort.
            report(min((thread_time() - started) / effort_s, 1 if self._ends_s else played))

        while True:
            began = thread_time()
            self._play_one(effort_s, report_within_a_run)
            stats, now = self._stats(), thread_time()
            is_precise = len(stats.boards) >= ENOUGH_TO_JUDGE_ERROR and (
                stats.relative_error <= precision
            )
            if is_precise or now + (now - began) / 2 > started + effort_s:
                return stats

    def _play_one(self, effort_s: float, report: Callable[[float], None]) -> None:
        model: ScaleModel | None = None
        skipped_s, last = 0.0, (self._dealing[0], self._choices[0][0])
        for stretch, (factory, cluster) in zip(self._dealing, self._choices, strict=True):
            now_s = stretch.from_s - skipped_s
            if model and (slots := model.slots_for(cluster.boards)):
                model.change(stretch.settings, factory, now_s)
                model.resize(slots, now_s)
            else:
                if model:
                    self._replace(model, last, now_s)
                skipped_s, seed = stretch.from_s, next(self._seeds)
                model = ScaleModel(
                    factory,
                    stretch.settings,
                    cluster,
                    self._costs,
                    seed,
                    self._policy,
                    traces=self._traces,
                )
            model.skipped_s = skipped_s
            skipped_s += _play_stretch(model, stretch, skipped_s, effort_s / len(self._dealing))
            last = stretch, factory
            report(stretch.to_s / self._duration_s)
        assert model
        self._ends_s.append(self._finish(model, factory, skipped_s))
        self._retire(model)

    def _finish(self, model: ScaleModel, factory: StrategyFactory, skipped_s: float) -> float:
        """Play out the open boards for as long as a driver would, and return when that ends."""
        model.resize(0, 0)
        model.skipped_s = skipped_s
        limit_s = self._duration_s
        for stretch in self._stretches[len(self._dealing) :]:
            limit_s = max(limit_s, self._duration_s + finishing_limit_s(stretch.settings))
            model.change(stretch.settings, factory, stretch.from_s - skipped_s)
            end_s = min(stretch.to_s, limit_s)
            patient_s = min(stretch.from_s + FAILING_LIMIT_S, end_s)
            stretch.boards.extend(_checked(model, patient_s - skipped_s))
            if model.is_blocked and stretch.to_s > patient_s + RECOVERY_AWAITED_S:
                end_s = patient_s
            stretch.boards.extend(_checked(model, end_s - skipped_s))
            if not model.open_boards or end_s < stretch.to_s:
                break
        if model.open_boards:
            self.warnings[CUT_SHORT] += 1
            model.cut_short(end_s - skipped_s)
            return end_s
        return max(model.checked_at + skipped_s, self._duration_s)

    def _replace(
        self, model: ScaleModel, last: tuple[_Stretch, StrategyFactory], now_s: float
    ) -> None:
        """Count the played share of a model's open boards, since the next one starts with none."""
        stretch, factory = last
        model.resize(0, now_s)
        settings = stretch.settings
        if model.is_blocked:
            settings = replace(settings, all_error_share=0, own_error_share={})
        model.change(settings, factory, now_s)
        for board in _checked(model):
            board.weight *= min(max(1 - (model.checked_at - now_s) / board.seconds, 0), 1)
            stretch.boards.append(board)
        self._retire(model)

    def _retire(self, model: ScaleModel) -> None:
        self._failures += model.failures
        self.warnings += model.ledger.warnings

    def _stats(self) -> RunStats:
        boards = [board for stretch in self._stretches for board in stretch.boards]
        if not any(board.weight for board in boards):
            raise SweepfarmError(
                "no board would be finished: requests keep failing, or queue too long"
            )
        runs, points = len(self._ends_s), _points(boards)
        variance = 0.0
        for stretch in self._stretches:
            if stretch.boards:
                alike = SampleStats(Cluster(1), stretch.boards, self._failures)
                seconds = sum(board.weight * board.seconds for board in stretch.boards)
                variance += (alike.standard_error * seconds) ** 2
        return RunStats(
            self._choices[0][1],
            boards,
            self._failures,
            played=sum(board.weight for board in boards) / runs,
            played_s=fmean(self._ends_s),
            relative_error=sqrt(variance) / abs(points or 1),
            duration_error=stdev(self._ends_s) / sqrt(runs) / fmean(self._ends_s)
            if runs > 1
            else 0,
            phases=list(self._phases(runs)) if self._settings.schedule else [],
        )

    def _phases(self, runs: int) -> Iterator[PredictedPhase]:
        labels = {0.0: FIRST_LABEL}
        for change in self._settings.schedule:
            if change.over_s:
                labels.setdefault(change.time_s + change.over_s, f"after {change}")
            labels[change.time_s] = str(change)
        starts_s = sorted(each for each in labels if each < self._duration_s)
        for from_s, to_s in pairwise([*starts_s, self._duration_s]):
            within = (each for each in self._dealing if from_s <= each.from_s < to_s)
            rate = sum(_points(each.boards) for each in within) / runs / (to_s - from_s)
            yield {
                "label": labels[from_s],
                "from_s": from_s,
                "to_s": to_s,
                "points_per_second": round(rate, 2),
            }


def _stretches(settings: Settings, duration_s: float) -> Iterator[_Stretch]:
    """Cut all time at the deadline and wherever the settings move."""
    cuts_s = {0, duration_s}
    for change in settings.schedule:
        cuts_s.add(change.time_s + change.over_s + _KNOWN_AFTER_S)
        steps = range(_STEPS_A_RAMP + 1)
        cuts_s.update(change.time_s + change.over_s * (step / _STEPS_A_RAMP) for step in steps)
    server, driver = ScheduleRunner(settings), ScheduleRunner(settings)
    for from_s, to_s in pairwise([*sorted(cuts_s), inf]):
        middle_s = from_s if to_s == inf else (from_s + to_s) / 2
        server.advance(middle_s)
        driver.advance(max(middle_s - _KNOWN_AFTER_S, 0))
        yield _Stretch(from_s, to_s, server.settings, driver.settings, [])


def _choice_for(stretch: _Stretch, choose: Chooser) -> tuple[StrategyFactory, Cluster]:
    factory, cluster = choose(stretch.known)
    # A lower cap refuses deals at once, whether or not the driver has heard of it.
    return factory, replace(cluster, boards=min(cluster.boards, stretch.settings.max_boards))


def _play_stretch(model: ScaleModel, stretch: _Stretch, skipped_s: float, effort_s: float) -> float:
    """Add the boards that are checked within a stretch. Returns the seconds extrapolated."""
    deadline, boards = thread_time() + effort_s, list[BoardRecord]()
    now_s, end_s = stretch.from_s - skipped_s, stretch.to_s - skipped_s
    while now_s < end_s:
        until_s = min(now_s + _BLOCKED_AFTER_S, end_s)
        if not (board := model.next_board(until_s)):
            now_s = until_s
            if model.is_blocked:
                break
            continue
        now_s = min(model.checked_at, end_s)
        boards.append(board)
        if len(boards) >= _LEAST_BOARDS_A_SLOT * model.slots and thread_time() > deadline:
            settled = boards[len(boards) // 2 :]
            # By Little's law, which unlike a count is not upset by boards that move in step.
            more = (end_s - now_s) * model.slots / sum(each.seconds for each in settled)
            for each in settled:
                each.weight *= 1 + more
            break
    stretch.boards.extend(boards)
    return end_s - now_s


def _checked(model: ScaleModel, until_s: float = inf) -> Iterator[BoardRecord]:
    while board := model.next_board(until_s):
        yield board


def _points(boards: list[BoardRecord]) -> float:
    return sum(board.weight * board.points for board in boards)
