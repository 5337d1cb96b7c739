"""Splitting games into batches by their measured time, and playing those in this process."""

from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from time import monotonic, process_time
from typing import NamedTuple

import psutil

from sweep_core.kernel_waits import seconds_awaiting_a_core
from sweep_core.solver import Policy
from sweep_farm.classic import warm_up_for
from sweep_farm.classic.games import Dealer, play_batch
from sweep_farm.classic.scores import Scores
from sweep_farm.nodes import NodeMeter, WorkerNode, WorkerTime, this_node

# Ray's cost is then slight, and progress and Ctrl-C are prompt.
BATCH_S = 0.5
# A batch is at most this part of a worker's share of the games left, so that all end together.
_PART_OF_A_SHARE = 1 / 4


class PlayedBatch(NamedTuple):
    scores: Scores
    time: WorkerTime


class BenchState:
    """The games of a bench: those to be handed out, and the scores and times of those played.

    Attributes:
        workers: The most that were in play at once.
        elapsed_s: From the first batch's start to the latest one's end.
    """

    def __init__(self, games: int, policies: int) -> None:
        self.scores, self.meter = Scores(policies), NodeMeter()
        self.workers = self.workers_lost = self.batches = 0
        self.elapsed_s = self.driver_cpu_s = self._played_s = 0.0
        self.games_left = games
        self._waiting = deque([range(games)])

    def start_clock(self) -> None:
        self._started_at, self._cpu_at_start_s = monotonic(), process_time()

    def next_batch(self, workers: int) -> range:
        """Hand out the next games, of which there must be some left."""
        played = self.scores.games
        # Never more than have been timed: the first few may all have been lost at once.
        timely = min(played, BATCH_S * played / (self._played_s or 1))
        size = max(int(min(timely, _PART_OF_A_SHARE * self.games_left / workers)), 1)
        numbers = self._waiting.popleft()
        if numbers[size:]:
            self._waiting.appendleft(numbers[size:])
        self.games_left -= len(batch := numbers[:size])
        return batch

    def hand_back(self, numbers: range) -> None:
        self._waiting.appendleft(numbers)
        self.games_left += len(numbers)

    def add(self, batch: PlayedBatch, node: WorkerNode, worker: Hashable) -> None:
        self.scores.add(batch.scores)
        self.meter.add(node, worker, batch.time)
        self.batches += 1
        self._played_s += batch.time.span_s
        self.elapsed_s = monotonic() - self._started_at

    def count_driver_cpu(self) -> None:
        self.driver_cpu_s = process_time() - self._cpu_at_start_s


class BatchPlayer:
    """Plays and times batches. All that is slow to load is loaded before the first."""

    def load(self, dealer: Dealer, policies: Sequence[Policy]) -> None:
        warm_up_for(policies)
        self._dealer, self._policies = dealer, policies

    def play(self, numbers: range) -> PlayedBatch:
        psutil.cpu_percent()  # the next call answers for the time since this one
        started, cpu_s, awaited_s = monotonic(), process_time(), seconds_awaiting_a_core()
        scores = play_batch(self._dealer, self._policies, numbers)
        cpu_s, awaited_s = process_time() - cpu_s, seconds_awaiting_a_core() - awaited_s
        span_s = monotonic() - started
        machine_s = span_s * psutil.cpu_percent() / 100
        return PlayedBatch(scores, WorkerTime(span_s, cpu_s, awaited_s, machine_s))


def play_here(
    dealer: Dealer, policies: Sequence[Policy], games: int, stopping: Callable[[], bool]
) -> Iterator[BenchState]:
    """Play the games in this process, and yield the state after each batch."""
    state, player, node = BenchState(games, len(policies)), BatchPlayer(), this_node()
    player.load(dealer, policies)
    state.workers = 1
    state.start_clock()
    while state.games_left and not stopping():
        state.add(player.play(state.next_batch(1)), node, player)
        yield state
