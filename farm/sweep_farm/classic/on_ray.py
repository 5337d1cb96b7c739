"""Playing batches of games on Ray actors, which are warmed up before the clock starts.

Import this inside a Ray session.
"""

import gc
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from time import monotonic
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from sweep_core.errors import SweepfarmError, UnreachableError
from sweep_core.solver import Policy
from sweep_farm.classic.batches import BatchPlayer, BenchState
from sweep_farm.classic.games import Dealer
from sweep_farm.nodes import WorkerNode, this_node

# Long enough for an autoscaler to bring up a node.
WAIT_FOR_WORKERS_S = 300
# How long the first worker that is ready waits for the others, unless all are needed.
_WAIT_FOR_THE_REST_S = 30
_MOST_LOSSES = 3
_COUNT_CPUS_EVERY_S = 1


class BenchActor(BatchPlayer):
    def join(self, dealer: Dealer, policies: Sequence[Policy]) -> WorkerNode:
        self.load(dealer, policies)
        # Or a full collection would walk every imported module, in the middle of some game.
        gc.collect()
        gc.freeze()
        return this_node(ray.get_runtime_context().get_node_id())


# A record of every task would cost each worker, and the head, CPU time that the games could have.
_RemoteActor = ray.remote(  # type: ignore[call-overload]
    num_cpus=1, scheduling_strategy="SPREAD", enable_task_events=False
)(BenchActor)


class BenchPool:
    """The actors. They outlast a bench, so that an experiment pays for their start once."""

    def __init__(self) -> None:
        self._idle: deque[Any] = deque()

    def play(
        self,
        dealer: Dealer,
        policies: Sequence[Policy],
        games: int,
        stopping: Callable[[], bool],
        workers: int | None = None,
        awaits_all: bool = False,
    ) -> Iterator[BenchState]:
        """Play the games, and yield the state as batches end, at least once a second.

        Play begins with the CPUs that are free, unless it `awaits_all` the `workers`. Those that
        come later are used too, up to that number if it is given. A dead worker's games are
        played again. Batches already handed out are finished after `stopping`: dropping them would
        favour short games, which are mostly lost.
        """
        bench = _Bench(self._idle, dealer, policies, games, workers)
        try:
            yield from bench.await_workers(stopping, awaits_all and bool(workers))
            yield from bench.play(stopping)
        finally:
            bench.release()


class _Worker:
    """An actor in one bench. It has a `node` once it is ready; `calls` are in order of reply."""

    def __init__(self, actor: Any, joining: Any) -> None:
        self.actor = actor
        self.node: WorkerNode | None = None
        self.calls: deque[tuple[Any, range]] = deque([(joining, range(0))])


class _Bench:
    def __init__(
        self,
        idle: deque[Any],
        dealer: Dealer,
        policies: Sequence[Policy],
        games: int,
        asked: int | None,
    ) -> None:
        self._idle, self._games, self._asked = idle, games, asked
        self._job = ray.put(dealer), ray.put(policies)
        self._state = BenchState(games, len(policies))
        self._workers: list[_Worker] = []
        self._wanted, self._counted_at = asked or 0, -float("inf")
        self._losses = Counter[int | None]()  # by the game that was being played, if any

    @property
    def _ready(self) -> list[_Worker]:
        return [each for each in self._workers if each.node]

    def await_workers(self, stopping: Callable[[], bool], awaits_all: bool) -> Iterator[BenchState]:
        """End once the workers asked for are ready, or else one for each CPU that is free."""
        free = max(len(self._idle) + int(ray.available_resources().get("CPU", 0)), 1)
        needed = min(self._asked or free, self._games, self._games if awaits_all else free)
        began = none_ready_at = monotonic()
        while (ready := len(self._ready)) < needed and not stopping():
            if not ready:
                none_ready_at = monotonic()
            elif not awaits_all and monotonic() - none_ready_at > _WAIT_FOR_THE_REST_S:
                return
            if monotonic() - began > WAIT_FOR_WORKERS_S:
                raise UnreachableError(
                    f"{ready} of {needed} workers were ready after {WAIT_FOR_WORKERS_S} s; "
                    "free some of the cluster's CPUs"
                )
            self._add_workers()
            self._take_replies()
            yield self._state

    def play(self, stopping: Callable[[], bool]) -> Iterator[BenchState]:
        state, had_workers_at = self._state, monotonic()
        state.start_clock()
        while True:
            if ready := self._ready:
                had_workers_at, state.workers = monotonic(), max(state.workers, len(ready))
            elif monotonic() - had_workers_at > WAIT_FOR_WORKERS_S:
                raise UnreachableError(f"the cluster has had no worker for {WAIT_FOR_WORKERS_S} s")
            if is_dealing := state.games_left and not stopping():
                self._hand_out(ready)
                self._add_workers()
            if not (is_dealing or any(each.calls for each in ready)):
                return
            self._take_replies()
            state.count_driver_cpu()
            yield state

    def release(self) -> None:
        """Keep the workers that are ready for another bench, and end the others."""
        for worker in reversed(self._workers):
            if worker.node and not worker.calls:
                self._idle.appendleft(worker.actor)
            else:
                ray.kill(worker.actor)

    def _add_workers(self) -> None:
        if not self._asked and monotonic() - self._counted_at > _COUNT_CPUS_EVERY_S:
            # The one that finds no CPU is the demand that an autoscaler sees.
            self._wanted = int(ray.cluster_resources().get("CPU", 0)) + 1
            self._counted_at = monotonic()
        while len(self._workers) < min(self._wanted, self._games):
            actor: Any = self._idle.popleft() if self._idle else _RemoteActor.remote()
            self._workers.append(_Worker(actor, actor.join.remote(*self._job)))

    def _hand_out(self, ready: list[_Worker]) -> None:
        """Give each worker a batch, and a second to go on with while the first one's reply travels.

        The last games are kept for whichever workers come free first.
        """
        for held, kept_back in (0, 0), (1, len(ready)):
            for worker in ready:
                if len(worker.calls) == held and self._state.games_left > kept_back:
                    numbers = self._state.next_batch(len(ready))
                    worker.calls.append((worker.actor.play.remote(numbers), numbers))

    def _take_replies(self) -> None:
        """Wait up to a second for a reply, and take all that have come."""
        awaited = {each.calls[0][0]: each for each in self._workers if each.calls}
        done, others = ray.wait(list(awaited), timeout=1)
        if done and others:
            done += ray.wait(others, num_returns=len(others), timeout=0)[0]
        for call in done:
            worker = awaited[call]
            try:
                reply = ray.get(call)
            except RayError as error:
                self._lose(worker, error)
                continue
            worker.calls.popleft()
            if worker.node:
                self._state.add(reply, worker.node, worker)
            else:
                worker.node = reply

    def _lose(self, worker: _Worker, error: RayError) -> None:
        """Take back a dead worker's games, or raise if another would fare no better."""
        if isinstance(cause := getattr(error, "cause", None), SweepfarmError):
            raise cause from None
        self._losses[game := next(iter(worker.calls[0][1]), None)] += 1
        # A node that goes takes with it all the workers that were starting there.
        allowed = _MOST_LOSSES * (len(self._workers) if game is None else 1)
        is_a_bug = isinstance(error, RayTaskError) and not isinstance(cause, RayError)
        if is_a_bug or self._losses[game] > allowed:
            raise SweepfarmError(f"a worker failed: {error}") from None
        self._workers.remove(worker)
        ray.kill(worker.actor)
        if worker.node:
            self._state.workers_lost += 1
            for _, numbers in reversed(worker.calls):
                self._state.hand_back(numbers)
