"""What limited a contest, judged from where its boards' time went, and what would lift it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypedDict

from sweep_core.latency import decimal
from sweep_core.settings import ALL_ERRORS, errors_variable, latency_variable
from sweep_core.stats.outages import total_s
from sweep_core.stats.requests import Outcome
from sweep_core.wire import Endpoint
from sweep_farm.driver.state import RunState, Status
from sweep_farm.strategy import ENGINE_NAMES
from sweep_farm.tuning import STRATEGY_NAMES
from sweep_farm.worker.path import Part
from sweep_farm.worker.stats import ExpectedFailure, Fault

SATURATED = 0.8  # of a core; the start and the end keep a whole run's share below 1
# Below this share of a board's time, a part is no limit, even if each injected wait is less.
SLIGHT = 0.25
MOST_FAILED = 0.1
MOSTLY = 0.5

_ON_THE_WORKER = Part.WORKER, Part.STRATEGY, Part.PAUSES, Part.MACHINE


class Advice(TypedDict):
    """A setting to change, a value to try, and the share that the simulator says it would add."""

    setting: str
    value: str
    predicted_gain: float | None


class Limit(NamedTuple):
    name: str
    reason: str
    advice: list[Advice]


def find_limit(state: RunState, board_s: Mapping[str, float]) -> Limit:
    """Name the limit. `board_s` is the mean board's time, from `board_seconds`."""
    if failure := _failure(state):
        return Limit("failures", failure, [])
    if not (whole_s := sum(board_s.values())):
        return Limit("unknown", "No board was played to its end, so there is nothing to judge.", [])
    shares = {part: board_s.get(part, 0) / whole_s for part in (*Endpoint, *Part)}
    limit = _Diagnosis(state, shares).limit()
    if state.config.background:  # the advice takes the contest for the server's only client
        limit = Limit(limit.name, f"{limit.reason} A background load shared the server.", [])
    if not state.changes:
        return limit
    reason = f"{limit.reason} That is over the whole run, in which the settings changed."
    # No one value of a server's variable or a changed option was in force, so none can be advised.
    moved = {f"--{name}" for change in state.changes for name in change.options}
    options = [
        a for a in limit.advice if a["setting"].startswith("--") and a["setting"] not in moved
    ]
    return Limit(limit.name, reason, options)


def _failure(state: RunState) -> str:
    """What went so wrong that the score says nothing of the settings, if anything did."""
    total, faults = state.total, state.total.faults
    down_s = total_s(state.outages) / len(state.shards or [0])
    unfinished = faults[Fault.BOARDS_CUT_SHORT] + faults[Fault.BOARDS_RECLAIMED]
    failed = state.unexpected_failures / max(total.requests.count(), 1)
    causes = Counter(total.requests.failures).most_common(1)
    most_often = "".join(f" The commonest failure was at {cause}." for cause, _ in causes)
    if faults[Fault.STRATEGY_FAILURES] > SLIGHT * total.boards:
        return f"The strategy raised on {faults[Fault.STRATEGY_FAILURES]:,} boards."
    if state.status is Status.SERVER_LOST:
        return f"A server was lost.{most_often}"
    if down_s > SLIGHT * state.elapsed_s:
        return f"A server was down for {down_s / state.elapsed_s:.0%} of the run.{most_often}"
    if state.status is Status.WORKERS_LOST or (
        faults[Fault.WORKERS_LOST] and unfinished > SLIGHT * total.boards
    ):
        if faults[Fault.WORKERS_STUCK]:
            return "Workers were blocked, as when the strategy's play() does not return."
        return "Workers were lost."
    if state.overrun_s > SLIGHT * state.elapsed_s:
        return f"The driver was stalled for {state.overrun_s:.0f} s past the deadline."
    if failed > MOST_FAILED:
        return f"{failed:.0%} of the requests failed.{most_often}"
    return ""


@dataclass(frozen=True)
class _Diagnosis:
    state: RunState
    shares: Mapping[str, float]

    def limit(self) -> Limit:
        shares, state = self.shares, self.state
        on_the_worker = sum(shares[part] for part in _ON_THE_WORKER)
        rivals = {
            self._worker: on_the_worker,
            self._server: shares[Part.SERVER],
            self._handlers: shares[Part.HANDLERS],
            self._network: shares[Part.NETWORK],
            self._retries: shares[Part.RETRIES],
            self._unknown: shares[Part.UNKNOWN],
        }
        # Past a full core or pool, more boards would only lengthen the queue.
        full = {
            self._worker: state.worker_busy,
            self._server: state.server_cpu or 0,
            self._handlers: state.handlers_busy,
        }
        if saturated := [each for each, busy in full.items() if busy >= SATURATED]:
            return max(saturated, key=rivals.__getitem__)()
        largest = max(rivals, key=rivals.__getitem__)
        # A connection is waited for because others are held, so the rest is judged without that.
        in_flight = max(1 - shares[Part.CONNECTIONS], 1e-9)
        stands_out = rivals[largest] > max(SLIGHT * in_flight, *map(shares.__getitem__, Endpoint))
        if stands_out and (largest != self._network or rivals[largest] > shares[Part.CONNECTIONS]):
            return largest()
        if shares[Part.CONNECTIONS] > max(SLIGHT, *map(shares.__getitem__, Endpoint)):
            return self._connections()
        return self._injected()

    def _share(self, *parts: str) -> str:
        return f"{sum(self.shares[part] for part in parts):.0%} of a board's time"

    @property
    def _lacks_cores(self) -> bool:
        """Whether the workers' machine was so full that another process would not help."""
        working = self.shares[Part.WORKER] + self.shares[Part.MACHINE]
        return self.state.node_cpu >= SATURATED and self.shares[Part.MACHINE] > SLIGHT * working

    def _more_boards(self) -> Advice:
        state = self.state
        is_below_the_cap = state.config.boards and state.boards_wanted < state.settings.max_boards
        if is_below_the_cap:
            return _advice("--boards", min(2 * state.boards_wanted, state.settings.max_boards))
        return _advice("APP__MAX_BOARDS", 2 * state.settings.max_boards)

    def _injected(self) -> Limit:
        endpoint = max(Endpoint, key=self.shares.__getitem__)
        variable = latency_variable(endpoint)
        latency = self.state.settings.base_latency[endpoint]
        advice = [_advice(variable, latency.scaled(0.5)), self._more_boards()]
        if self.state.handlers_busy > SLIGHT:  # a strategy asks less of a small pool
            advice += self._handlers().advice
        in_all = sum(map(self.shares.__getitem__, Endpoint))
        return Limit(
            "injected latency",
            f"The wait of {variable} was {self._share(endpoint)}, and all injected waits "
            f"{in_all:.0%}. More boards at once would hide them.",
            sorted(advice, key=lambda each: each["setting"] != "--boards"),
        )

    def _worker(self) -> Limit:
        state, shares = self.state, self.shares
        strategy = shares[Part.STRATEGY] + shares[Part.PAUSES]
        more_workers = _advice("--workers", 2 * max(state.peak_workers, 1))
        if shares[Part.MACHINE] > max(strategy, shares[Part.WORKER]):
            return self._machine()
        is_busy = state.worker_busy >= SATURATED
        # Pauses are work only as far as the threads were busy. The rest is the strategy's sleep.
        working = shares[Part.STRATEGY] + min(shares[Part.PAUSES], state.thinking_cpu)
        if working > max(shares[Part.WORKER], strategy - working) and state.solver_share > MOSTLY:
            if self._lacks_cores and not is_busy:
                return self._machine()
            return self._solver(working, more_workers if is_busy else self._more_boards())
        is_the_user_s = state.choice.name not in STRATEGY_NAMES
        if strategy > shares[Part.WORKER] and (is_the_user_s or shares[Part.PAUSES] > strategy / 2):
            return Limit(
                "strategy",
                f"The strategy took {self._share(Part.STRATEGY, Part.PAUSES)}: "
                f"{shares[Part.STRATEGY]:.0%} in play(), which holds up all of a worker's boards, "
                f"and {shares[Part.PAUSES]:.0%} in Wake and Think. Make it quicker.",
                [
                    more_workers
                    if is_busy or shares[Part.STRATEGY] > strategy / 2
                    else self._more_boards()
                ],
            )
        if self._lacks_cores:
            return self._machine()
        if state.boards_wanted <= state.peak_workers:  # another worker would have no board
            more_workers = self._more_boards()
        solves_much = sum(state.total.solve_seconds.values()) > SLIGHT * sum(state.worker_cpu_s)
        return Limit(
            "worker CPU",
            f"Workers took {self._share(*_ON_THE_WORKER)}, and the busiest used "
            f"{state.worker_cpu:.0%} of a core. Each further worker needs a core of its own.",
            [*self._quicker_solver() * solves_much, more_workers],
        )

    def _solver(self, working: float, more: Advice) -> Limit:
        state, seconds = self.state, self.state.total.solve_seconds
        engine = max(seconds, key=seconds.__getitem__)
        reason = (
            f"Solving, most of it by {ENGINE_NAMES.get(engine, engine)}, took "
            f"{working * min(state.solver_share, 1):.0%} of a board's time, and the busiest worker "
            f"used {state.worker_cpu:.0%} of a core."
        )
        return Limit("solver", reason, self._quicker_solver() + [more] * (not self._lacks_cores))

    def _quicker_solver(self) -> list[Advice]:
        state = self.state
        has_quicker = state.config.solver == "cpsat" and state.choice.name in STRATEGY_NAMES
        return [_advice("--solver", "auto")] if has_quicker else []

    def _machine(self) -> Limit:
        return Limit(
            "machine CPU",
            f"Workers waited for a core {self._share(Part.MACHINE)}, on a machine that was "
            f"{self.state.node_cpu:.0%} busy. Stop other processes there, or add cores.",
            [],
        )

    def _server(self) -> Limit:
        state, queueing = self.state, f"Queueing at the server was {self._share(Part.SERVER)}"
        more_shards = [_advice("--shards", 2 * len(state.shards))]
        if state.server_cpu is None:
            reason = f"{queueing}. It reports no timings, so that includes any proxy before it."
            return Limit("server", reason, more_shards)
        if state.server_cpu >= 0.5 or state.server_cpu >= self.shares[Part.SERVER]:
            reason = f"{queueing}, and the busiest shard used {state.server_cpu:.0%} of a core."
            return Limit("server CPU", f"{reason} Each further shard needs a core.", more_shards)
        if self._lacks_cores:
            return self._machine()
        reason = f"{queueing}, though it used only {state.server_cpu:.0%} of a core."
        return Limit("server", f"{reason} It was blocked, paused or kept from a core.", more_shards)

    def _connections(self) -> Limit:
        state, waited = self.state, f"Waiting for a connection was {self._share(Part.CONNECTIONS)}"
        if state.total.faults[Fault.CONNECTION_CUTS]:
            reason = f"{waited}: requests failed while more were open, so the workers held back."
            advice = "Raise the limit on connections, or on the rate, of the server's proxy."
            return Limit("connections", f"{reason} {advice}", [])
        if state.total.seconds["connections_full"] > SLIGHT * state.elapsed_s * state.peak_workers:
            reason = f"{waited}, because all were in use. More need higher limits on open files."
            return Limit("connections", reason, [_advice("--connections", 4 * state.connections)])
        reason = f"{waited}, because new ones were slow to open. Have the server keep them alive."
        return Limit("connections", reason, [])

    def _network(self) -> Limit:
        reason = f"The round trip to the idle server was {self._share(Part.NETWORK)}."
        advice = "Move the workers nearer to it, or hide it with more boards at once."
        return Limit("network", f"{reason} {advice}", [self._more_boards()])

    def _handlers(self) -> Limit:
        handlers, busy = self.state.settings.handlers, self.state.handlers_busy
        in_use = f", and they were {min(busy, 1):.0%} busy" if busy else ""
        return Limit(
            "handlers",
            f"Waiting for one of the server's handlers was {self._share(Part.HANDLERS)}{in_use}.",
            [_advice("APP__HANDLERS", 2 * handlers)] if handlers else [],
        )

    def _retries(self) -> Limit:
        state, share = self.state, self._share(Part.RETRIES)
        settings, expected = state.settings, state.total.expected_failures
        match max(expected, key=expected.__getitem__, default=None):
            case _ if expected.total() <= state.unexpected_failures:
                reason = f"Sending failed or refused requests again was {share}."
                return Limit("failures", reason, [])
            case ExpectedFailure.TIMEOUT:
                longer = f"{decimal(2000 * (state.config.policy.timeout_s or 0))}ms"
                reason = f"Requests that timed out, and sending them again, were {share}."
                return Limit("timeouts", reason, [_advice("--timeout", longer)])
            case ExpectedFailure.QUEUE_FULL:
                reason = f"Sending requests again that a full queue turned away was {share}."
                return Limit("handlers", reason, self._handlers().advice)
        worst = max(
            Endpoint, key=lambda each: state.total.requests.count(Outcome.FAILED, name=each)
        )
        variable = errors_variable(worst) if worst in settings.own_error_share else ALL_ERRORS
        advice = [_advice(variable, f"{decimal(50 * settings.error_share[worst])}%")]
        reason = f"Requests that got an injected error, and sending them again, were {share}."
        return Limit("injected errors", reason, advice if settings.error_share[worst] else [])

    def _unknown(self) -> Limit:
        return Limit(
            "unknown",
            f"Neither the workers nor the server saw where {self._share(Part.UNKNOWN)} went, and "
            "the idle network was quicker. Look between them, at a proxy or a loaded network.",
            [],
        )


def _advice(setting: str, value: object) -> Advice:
    return {"setting": setting, "value": str(value), "predicted_gain": None}
