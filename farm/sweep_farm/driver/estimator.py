"""Measures the settings of a server that does not report them."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import partial
from http import HTTPStatus

from sweep_core.errors import UnreachableError
from sweep_core.latency import Latency, Uniform
from sweep_core.messages import Garbled, is_from_the_game, read_dealt, read_flagged
from sweep_core.settings import DEFAULT_LATENCIES
from sweep_core.stats.histogram import Histogram
from sweep_core.stats.requests import RequestStats
from sweep_core.wire import QUESTIONS, Endpoint
from sweep_farm.client.pool import Response
from sweep_farm.driver.shard import Shard
from sweep_farm.policy import backoff_s

# Every board dealt must be played, so the search for the cap stops at what soon can be.
MOST_BOARDS_TRIED = 256
MOST_CELLS_TRIED = 100_000
QUESTIONS_TIMED = 12
QUESTIONS_AWAITED_S = 1.5
FLAGS_TIMED = 6
FLAGS_APART_S = 0.02
MOST_TOGGLES = 20
UNKNOWN_WAIT_S = 20


class SettingsEstimator:
    """Sets `shard.settings` by trial. The boards dealt to it are in `boards`, for the workers."""

    def __init__(self, shard: Shard) -> None:
        self.shard = shard
        self.boards: list[str] = []
        self.found_cap = False
        self._timed: defaultdict[Endpoint, Histogram] = defaultdict(Histogram)
        self._played = RequestStats()

    async def measure(self, boards_wanted: int | None) -> None:
        await self._deal_until_refused(boards_wanted)
        await asyncio.gather(self._time_questions(), self._time_flags())
        cap = len(self.boards) if self.found_cap else boards_wanted or len(self.boards)
        self.shard.settings = replace(self.shard.settings, max_boards=cap)
        self.refine(self._played)

    async def _deal_until_refused(self, boards_wanted: int | None) -> None:
        room, batch, failures = 1, 1, 0
        while not self.found_cap and room > 0:
            replies = await asyncio.gather(*(self._deal() for _ in range(min(batch, room))))
            failures += replies.count(False)
            if not self.boards and (self.found_cap or failures > 3):
                why = "it has no free slot" if self.found_cap else "its replies are not boards"
                raise UnreachableError(f"{self.shard.url} deals no board: {why}")
            by_size = max(MOST_CELLS_TRIED // self.shard.settings.shape.cells, 8)
            most = min(boards_wanted or by_size, by_size, MOST_BOARDS_TRIED)
            room, batch = most - len(self.boards) - failures // 4, 4 * batch

    async def _deal(self) -> bool:
        """Ask for a board. Return False if the reply is neither a board nor a refusal."""
        request = self.shard.requests.bare("POST", "/board")
        status, body, seconds, *_ = await self.shard.pool.request(request, UNKNOWN_WAIT_S)
        if status == HTTPStatus.BAD_REQUEST and is_from_the_game(body):
            self.found_cap = True
            return True
        try:
            dealt = read_dealt(body)
            self.shard.settings = replace(self.shard.settings, shape=dealt.shape)
        except Garbled:
            return False
        self.boards.append(str(dealt.id))
        self._timed[Endpoint.BOARD].record(seconds)
        return True

    async def _time_questions(self) -> None:
        """Time questions, which change nothing on a board. Slow ones end after play begins."""
        asked = []
        for endpoint in [*QUESTIONS] * QUESTIONS_TIMED:
            asked.append(self._send(endpoint, self.boards[0], 0))
            asked[-1].add_done_callback(partial(self._note_answer, endpoint))
        await asyncio.wait(asked, timeout=QUESTIONS_AWAITED_S)

    async def _time_flags(self) -> None:
        """Time flags while nothing queues, by setting a few and taking them off again."""

        async def toggle(cell: int) -> None:
            for attempt in range(MOST_TOGGLES):
                await asyncio.sleep(FLAGS_APART_S * (cell + 1))  # after the questions have left
                reply = await self._send(Endpoint.FLAG, self.boards[0], cell)
                with suppress(Garbled):
                    is_flagged = read_flagged(reply.body).flagged
                    self._timed[Endpoint.FLAG].record(reply.seconds)
                    if not is_flagged:
                        return
                    continue
                await asyncio.sleep(reply.retry_after_s + backoff_s(attempt))
            raise UnreachableError(f"{self.shard.url} takes no flags: it answered {reply.status}")

        await asyncio.gather(*map(toggle, range(min(FLAGS_TIMED, self.shard.settings.shape.cells))))

    async def has_board(self, board_id: str) -> bool:
        return (await self._send(Endpoint.IS_SPACE_BLANK, board_id, 0)).status == HTTPStatus.OK

    def _send(self, endpoint: Endpoint, board_id: str, cell: int) -> asyncio.Future[Response]:
        shard = self.shard
        request = shard.requests.on_space(
            endpoint, board_id.encode(), cell, shard.settings.shape.width
        )
        return shard.pool.request(request, UNKNOWN_WAIT_S)

    def _note_answer(self, endpoint: Endpoint, answer: asyncio.Future[Response]) -> None:
        status, body, seconds, *_ = answer.result()
        is_unavailable = status == HTTPStatus.SERVICE_UNAVAILABLE and is_from_the_game(body)
        if status == HTTPStatus.OK or is_unavailable:
            self._timed[endpoint].record(seconds)

    def refine(self, played: RequestStats) -> None:
        """Estimate the latencies anew. Those of hits and checks can only come from `played`."""
        self._played = played
        latency = {endpoint: self._estimate(endpoint) for endpoint in Endpoint}
        self.shard.settings = replace(self.shard.settings, base_latency=latency)

    def longest_wait_s(self, endpoint: Endpoint) -> float:
        measured = self._times(endpoint)
        return self._estimate(endpoint).longest if measured else UNKNOWN_WAIT_S

    def _times(self, endpoint: Endpoint) -> Histogram | None:
        times = self._timed.get(endpoint) or self._played.answered(endpoint).latency
        return times if times.count else None

    def _queueing_ms(self, endpoint: Endpoint) -> float:
        """How much longer polls take in play than before it; for a hit, flags too."""
        queueing_ms = 1000 * self.shard.queueing_s
        if endpoint is Endpoint.HIT and (quiet := self._timed.get(Endpoint.FLAG)):
            played = self._played.answered(Endpoint.FLAG).latency
            return max(queueing_ms, played.percentile_ms(50) - quiet.percentile_ms(50))
        return queueing_ms

    def _estimate(self, endpoint: Endpoint) -> Latency:
        if times := self._times(endpoint):
            # From the quicker half: queueing stretches the slower one.
            queueing_ms = 0 if endpoint in self._timed else self._queueing_ms(endpoint)
            middle_ms = max(times.percentile_ms(50) - queueing_ms, 0)
            low_ms = min(times.percentile_ms(1), middle_ms)
            return Uniform(round(low_ms, 1), round(2 * middle_ms - low_ms, 1))
        if endpoint in QUESTIONS:
            waited_ms = QUESTIONS_AWAITED_S * 1000
            guesses = DEFAULT_LATENCIES[endpoint], Uniform(waited_ms, 2 * waited_ms)
            return max(guesses, key=lambda each: each.quantile(0))
        if endpoint is Endpoint.SCORE:
            poll_ms = round(1000 * self.shard.poll_wait_s, 1)
            return Uniform(poll_ms, poll_ms)
        return self._estimate(Endpoint.BOARD)
