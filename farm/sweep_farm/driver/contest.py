"""One contest from start to end. The driver polls each worker and server once a second."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence, Sized
from contextlib import closing
from dataclasses import replace
from functools import partial
from math import floor, inf
from time import monotonic, process_time
from typing import Any

from sweep_core.errors import SweepfarmError, UnreachableError
from sweep_core.settings import Change
from sweep_core.stats.requests import SHORTEST_RATE_S, Outcome
from sweep_core.wire import QUESTIONS, Endpoint
from sweep_farm.client.pool import REPLY_GRACE_S
from sweep_farm.driver.limits import SATURATED
from sweep_farm.driver.outages import note_outages
from sweep_farm.driver.pool import WorkerPool
from sweep_farm.driver.servers import Servers
from sweep_farm.driver.state import RunConfig, RunState, Status, Stop, WorkerState
from sweep_farm.driver.supervisor import MOST_FAILED_STARTS, Supervisor
from sweep_farm.policy import FAILING_LIMIT_S, RECOVERY_AWAITED_S, finishing_limit_s, longest_wait_s
from sweep_farm.tuning import STRATEGY_NAMES, StrategyChoice, choose_strategy, needs_retuning
from sweep_farm.worker.actor import WorkerConfig
from sweep_farm.worker.stats import Fault, PlayStats

LOADING_LIMIT_S = 600  # a machine's first use of a strategy may compile it
REPORTS_AWAITED_S = 0.5
OUTAGE_LIMIT_S = 30
OUTAGE_LIMIT_AT_THE_END_S = 5
FOLLOW_EVERY_S = 0.05
# Longer than a worker waits before it takes a reply for lost.
CUT_SHORT_SILENCE_S = REPLY_GRACE_S + 2
# When the strategy is tuned anew, to the latencies measured at a server that reports none.
RETUNE_AT_S = (2, 12)
MOST_STRATEGY_FAILURES = 20
# The driver publishes at least every two seconds, unless it is itself stopped or starved.
STALLED_AFTER_S = 3


async def play_contest(
    config: RunConfig,
    urls: Sequence[str],
    pool: WorkerPool,
    stop: Stop,
    show: Callable[[RunState], None],
    option_changes: Sequence[Change] = (),
    when_ready: Callable[[], None] | None = None,
) -> RunState:
    """Play one contest at `urls`, calling `show` every second and once more at the end.

    Another thread may append to `option_changes`, to change `boards`, `workers` or `strategy`.
    `when_ready` is called on a thread once the workers are, and the clock starts when it returns.
    """
    pool.resize(config.workers)
    with closing(Servers(urls, config.access, reserved=int(config.background > 0))) as servers:
        supervisor = Supervisor(pool, servers.ticket_group, on_loss=servers.reclaim)
        driver = _Driver(config, servers, supervisor, stop, show, option_changes)
        try:
            await driver.prepare(when_ready)
            ending = await driver.finish(await driver.play())
        except BaseException as error:
            # The cancellation that follows an urgent stop means: leave at once.
            if not (stop.urgent and isinstance(error, asyncio.CancelledError)):
                await driver.clean_up()
            raise
        await driver.clean_up()
    driver.conclude(ending)
    return driver.state


class _Driver:
    def __init__(
        self,
        config: RunConfig,
        servers: Servers,
        supervisor: Supervisor,
        stop: Stop,
        show: Callable[[RunState], None],
        option_changes: Sequence[Change],
    ) -> None:
        self._config, self._servers, self._supervisor = config, servers, supervisor
        self._stop, self._show = stop, show
        self._option_changes, self._followed = option_changes, list[Change]()
        self._first_strategy = config.strategy
        self._first_choice: StrategyChoice | None = None
        self._ended_at: float | None = None
        self._faults: Counter[Fault] = Counter()
        self._is_in_doubt = False
        self._busy_shards: list[str] = []
        self._following: asyncio.Task[None] | None = None
        self._score = self._last_answer_at_s = 0.0

    async def prepare(self, when_ready: Callable[[], None] | None) -> None:
        config, supervisor = self._config, self._supervisor
        await self._servers.contact()
        if not await self._await_workers(supervisor.placed, config.placement_timeout_s):
            raise UnreachableError(
                f"the cluster placed {len(supervisor.placed)} of {config.min_workers} workers in "
                f"{config.placement_timeout_s:.0f} s; free some CPUs, or lower --workers"
            )
        await self._servers.estimate_settings(config.boards)
        self._first_choice = self._choice = await self._choose_strategy()
        boards = self._configure_workers()
        if not await self._await_workers(supervisor.sessions, LOADING_LIMIT_S):
            raise SweepfarmError(f"the workers did not load the strategy in {LOADING_LIMIT_S} s")
        if when_ready:
            await asyncio.to_thread(when_ready)
            if self._stop:
                raise KeyboardInterrupt
        await self._servers.take_baseline()
        self.state = RunState(config, self._choice, self._servers.settings, boards)
        self.state.connections = config.connections or self._servers.shards[0].connections
        self.state.notes = self._servers.notes
        if config.background:
            held = "one slot of each shard, which APP__MAX_BOARDS here leaves out"
            self.state.notes.append(f"The background load held {held}.")
        if (idle := config.workers - boards) > 0:
            self.state.notes.append(f"{idle} of the workers had no board to play.")

    async def _await_workers(self, ready: Sized, within_s: float) -> bool:
        deadline = monotonic() + within_s
        while len(ready) < self._config.min_workers and monotonic() < deadline:
            if self._supervisor.failure:
                raise self._supervisor.failure
            if self._stop:
                raise KeyboardInterrupt
            await asyncio.sleep(0.01)
        return len(ready) >= self._config.min_workers

    async def _choose_strategy(self) -> StrategyChoice:
        self._tuned_for, self._tuned_config = self._servers.settings, self._config
        return await asyncio.to_thread(self._chooser())

    def _chooser(self, *, searches: bool = True) -> Callable[[], StrategyChoice]:
        """A function that fits the strategy to the settings of this moment."""
        config, servers, first = self._config, self._servers, self._first_choice
        if first and first.name not in STRATEGY_NAMES and config.strategy is self._first_strategy:
            # The user's file is not read again, since it may have been edited.
            return partial(replace, first, boards=servers.cap)
        return partial(
            choose_strategy,
            config.strategy,
            servers.settings,
            solver=config.solver,
            workers=config.workers,
            shards=len(servers.shards),
            boards=min(config.boards or servers.cap, servers.cap),
            policy=config.policy,
            connections=sum(config.connections or each.connections for each in servers.shards),
            searches=searches,
        )

    def _configure_workers(self) -> int:
        """Send the workers the strategy and the latest settings. Returns their boards in all."""
        config, servers = self._config, self._servers
        boards = min(config.boards or self._choice.boards, servers.cap)
        self._configured_for = [(shard.settings, shard.recent) for shard in servers.shards]
        shards = servers.shard_configs(boards, config)
        self._supervisor.configure(
            WorkerConfig(self._choice, shards, boards, config.duration_s, config.traces)
        )
        return boards

    async def _follow_settings(self) -> None:
        """Tell the workers of each change at once, whatever the tuning is doing."""
        while True:
            await asyncio.sleep(FOLLOW_EVERY_S)
            now = [(shard.settings, shard.recent) for shard in self._servers.shards]
            is_new = now != self._configured_for and not self._servers.estimators
            if self._follow_options() or is_new:
                self.state.boards_wanted = self._configure_workers()

    def _follow_options(self) -> bool:
        """Take up the options' new values. Returns whether there were any."""
        if self.state.status is not Status.PLAYING:
            return False
        self._followed += (new := self._option_changes[len(self._followed) :])
        options = {name: value for change in new for name, value in change.options.items()}
        if name := options.get("strategy"):
            spec = name if name in STRATEGY_NAMES else self._first_strategy
            self._config = replace(self._config, strategy=spec)
            self.state.choice = self._choice = self._chooser(searches=False)()  # `_retune` follows
            if self._choice.name != self.state.strategies[-1]:
                self.state.strategies.append(self._choice.name)
        if boards := options.get("boards"):
            self._config = replace(self._config, boards=int(boards))
        if workers := options.get("workers"):
            self._config = replace(self._config, workers=int(workers))
            self._supervisor.resize(int(workers))
        self.state.config = self._config
        return bool(new)

    async def _retune(self) -> None:
        """Choose the strategy anew as latencies are measured, and when settings have moved far."""
        moments = list(RETUNE_AT_S if self._servers.estimators else ())
        while True:
            await asyncio.sleep(FOLLOW_EVERY_S)
            is_restarted = self._note_restarts()
            if moments and self._elapsed_s >= moments[0]:
                moments.pop(0)
            elif not (is_restarted or self._config != self._tuned_config) and (
                self._servers.estimators
                or not needs_retuning(self._tuned_for, self._servers.settings)
            ):
                continue
            is_as_told = self._config != self._tuned_config
            choice = await self._choose_strategy()
            if self._config.strategy != self._tuned_config.strategy:  # it changed meanwhile
                continue
            self._choice, is_another = choice, str(choice.config) != str(self._choice.config)
            self.state.retunings += is_another and not (self._servers.estimators or is_as_told)
            self.state.choice, self.state.boards_wanted = self._choice, self._configure_workers()

    def _note_restarts(self) -> bool:
        changed = [shard for shard in self._servers.shards if shard.differences]
        for shard in changed:
            self.state.notes.append(
                f"At {self._elapsed_s:.0f} s {shard.url} came back with other settings, which are "
                f"the ones shown: {'; '.join(shard.differences)}."
            )
            shard.differences, self.state.first_settings = [], self._servers.settings
        return bool(changed)

    @property
    def _elapsed_s(self) -> float:
        return (self._ended_at or monotonic()) - self._started_at

    async def play(self) -> Status:
        self._started_at, self._cpu_at_start_s = monotonic(), process_time()
        self._supervisor.start(self._servers.unplayed)
        self.publish(Status.PLAYING)
        self._following = asyncio.create_task(self._follow_settings())
        retuning = asyncio.create_task(self._retune())
        while not (ending := self._reason_to_end()):
            for task in self._following, retuning:
                if task.done():
                    task.result()  # neither ends but by an error, which must not pass unseen
            next_tick_s = floor(self.state.elapsed_s) + 1
            time_left_s = self._config.duration_s - self._elapsed_s
            # A tick that could not wait for its reports would show a second without play.
            if self._elapsed_s >= next_tick_s and time_left_s >= REPORTS_AWAITED_S:
                await self._tick(Status.PLAYING)
            else:
                to_the_tick_s = max(next_tick_s - self._elapsed_s, 0.002)
                await asyncio.sleep(min(time_left_s, to_the_tick_s, 0.1))
        retuning.cancel()
        return ending

    def _reason_to_end(self) -> Status | None:
        total = self.state.total
        if self._stop:
            return Status.INTERRUPTED
        if self._elapsed_s >= self._config.duration_s:
            return Status.FINISHED
        if self._servers.all_silent_for_s > OUTAGE_LIMIT_S:
            return Status.SERVER_LOST
        if total.faults[Fault.STRATEGY_FAILURES] >= max(total.boards, MOST_STRATEGY_FAILURES):
            return Status.STRATEGY_FAILED
        if total.faults[Fault.WORKERS_LOST] >= MOST_FAILED_STARTS * self._config.workers:
            return Status.WORKERS_LOST if total.has_only_lost_workers else None
        return None

    async def finish(self, ending: Status) -> Status:
        """Play out the open boards; failing that, check them as they stand; else leave them."""
        finished, began_s, limit_s = self._supervisor.finish(), self._elapsed_s, 0.0

        def is_overdue() -> bool:
            nonlocal limit_s  # settings may yet change, and requests keep the waits they have drawn
            limit_s = max(limit_s, finishing_limit_s(self._servers.settings))
            return self._elapsed_s > began_s + limit_s

        await self._tick_until(finished, lambda: self._stop.urgent or is_overdue())
        if not finished.done():
            self._supervisor.cut_short()
            self._last_answer_at_s = cut_at_s = self._elapsed_s
            closing = set(Endpoint) - QUESTIONS
            closing_s = sum(longest_wait_s(self._servers.settings, each) for each in closing)
            await self._tick_until(
                finished,
                lambda: (
                    self._elapsed_s > cut_at_s + 30 + closing_s
                    or self._silence_s > CUT_SHORT_SILENCE_S + closing_s
                ),
            )
        self._ended_at = monotonic()
        if self._servers.any_silent_for_s > OUTAGE_LIMIT_AT_THE_END_S and not self._stop:
            return Status.SERVER_LOST
        return Status.INTERRUPTED if self._stop.urgent else ending

    async def clean_up(self) -> None:
        if self._following:
            self._following.cancel()
        await self._supervisor.shut_down()
        faults = self._supervisor.new_stats.faults + self._faults
        is_in_doubt = bool(faults[Fault.WORKERS_LOST] or faults[Fault.CHECKS_IN_DOUBT])
        await self._servers.finish(may_be_scoring=is_in_doubt)
        self._is_in_doubt = is_in_doubt

    def conclude(self, ending: Status) -> None:
        """Publish the last figures, with the points that a lost worker or reply did not report."""
        reported = PlayStats()
        for each in self.state.total, self._supervisor.new_stats, self._servers.reclaimed:
            reported.add(each)
        if self._is_in_doubt and (unreported := self._servers.unreported(reported)):
            self._supervisor.new_stats.add(unreported)
            self.state.is_reconciled = True
        self._note_restarts()
        self.publish(ending)

    async def _tick_until(
        self, finished: asyncio.Future[Any], should_stop: Callable[[], bool]
    ) -> None:
        while not (finished.done() or should_stop() or self._is_stuck() or self._only_fails()):
            await asyncio.wait([finished], timeout=0.1)
            if not finished.done() and self._elapsed_s >= self.state.elapsed_s + 1:
                await self._tick(Status.FINISHING)

    @property
    def _silence_s(self) -> float:
        """The time since a worker last reported an answer from a server."""
        return self._elapsed_s - self._last_answer_at_s

    def _only_fails(self) -> bool:
        """Whether nothing is answered any more, and an endpoint in use is set to fail always."""
        failing = (each for each, share in self.state.settings.error_share.items() if share == 1)
        return (
            self._silence_s > FAILING_LIMIT_S
            and any(self.state.recent.requests.count(Outcome.FAILED, name=each) for each in failing)
            and not self._servers.will_change_errors(RECOVERY_AWAITED_S)
        )

    def _is_stuck(self) -> bool:
        """Whether nothing is answered any more, and a server has gone."""
        is_idle = not self.state.recent.has_answers
        return is_idle and self._servers.any_silent_for_s > OUTAGE_LIMIT_AT_THE_END_S

    async def _tick(self, status: Status) -> None:
        asked_at_s, within_s = self._elapsed_s, REPORTS_AWAITED_S
        collecting = self._supervisor.collect(within_s, self._busy_shards)
        await asyncio.gather(collecting, self._servers.poll(within_s))
        self.publish(status, asked_at_s)

    def publish(self, status: Status, at_s: float | None = None) -> None:
        """Fold the latest reports and server counts into the state, and show it."""
        state, supervisor = self.state, self._supervisor
        at_s = self._elapsed_s if at_s is None else at_s
        state.workers = [
            WorkerState(index + 1, session.node.name, session.report)
            for index, session in sorted(supervisor.sessions.items())
            if session.report
        ]
        reports = [worker.report for worker in state.workers]
        state.status = status
        state.recent_s, state.elapsed_s = at_s - state.elapsed_s, at_s
        state.recent = supervisor.new_stats.take()
        state.recent.add(self._servers.reclaimed.take())
        state.total.add(state.recent)
        while supervisor.new_traces:
            held = supervisor.new_traces.pop()
            state.traces.offer(held.trace, held.draw)
        if supervisor.is_handing_over:
            state.handover_refusals += state.recent.requests.count(
                Outcome.REFUSED, name=Endpoint.BOARD
            )
        state.printed, self._faults = supervisor.take_printed(), state.total.faults
        if state.recent_s > STALLED_AFTER_S:
            state.overrun_s += min(max(at_s - self._config.duration_s, 0), state.recent_s)
        if state.recent_s >= SHORTEST_RATE_S:
            silence_s = {shard.url: shard.silence_s for shard in self._servers.shards}
            note_outages(state.outages, state.recent, silence_s, (at_s - state.recent_s, at_s))
        if state.recent.has_answers:
            self._last_answer_at_s = at_s
        if status is Status.FINISHED and state.total.has_only_lost_workers:
            state.status = Status.WORKERS_LOST
        self._servers.refine(state.total.requests)
        full_s = {shard.url: shard.cpu_s + SATURATED * state.recent_s for shard in state.shards}
        state.settings, state.shards = self._servers.settings, self._servers.counts()
        self._busy_shards = [s.url for s in state.shards if s.cpu_s > full_s.get(s.url, inf)]
        changes = *self._servers.changes_since(self._started_at), *self._followed
        state.changes = sorted(changes, key=lambda change: change.time_s)
        if self._servers.estimators:  # the estimates improve, and no change is known
            state.first_settings = state.settings
        state.recent_points, self._score = state.score - self._score, state.score
        state.workers_alive = len(supervisor.sessions)
        state.peak_workers = max(state.peak_workers, len(supervisor.sessions))
        state.open_boards = sum(report.open_boards for report in reports)
        state.peak_open_boards = max(state.peak_open_boards, state.open_boards)
        state.worker_cpu_s = list(supervisor.cpu_s_by_index)
        state.nodes = supervisor.meter.use(at_s)
        state.worker_memory_bytes = sum(report.memory_bytes for report in reports)
        busiest_node = max((report.node_cpu for report in reports), default=0)
        state.node_busy_s += busiest_node * state.recent_s
        state.driver_cpu_s = process_time() - self._cpu_at_start_s
        state.close_second()
        self._show(state)
