"""The agents of one process. They move in turn, so one solves while the host answers another."""

import socket
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import takewhile
from time import monotonic

from sweep_core.hunter.mine_pb2 import CONTINUE, LOSE, WIN, MineAction, MineResult, MineState
from sweep_core.hunter.protocol import FrameReader, M, ProtocolError, frame
from sweep_core.solver import Policy
from sweep_farm.classic import warm_up_for
from sweep_farm.hunter.episode import Episode

MAX_STATE_BYTES = 2**20  # the largest board's has 66,000
REPORT_EVERY_S = 0.25


class HostConnection:
    def __init__(self, host: str, port: int, timeout_s: float) -> None:
        self._socket = socket.create_connection((host, port), timeout_s)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._frames = FrameReader(MAX_STATE_BYTES)
        self._is_mid_reply = False

    def close(self) -> None:
        self._socket.close()

    def send(self, move: MineAction) -> None:
        self._socket.sendall(frame(move))
        self._is_mid_reply = False

    def receive(self, kind: type[M]) -> M:
        while (message := self._frames.take(kind)) is None:
            # A host that writes its reply in parts holds the next back until the last is
            # acknowledged, which Linux would put off for 40 ms.
            if self._is_mid_reply and hasattr(socket, "TCP_QUICKACK"):
                self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
            if not (data := self._socket.recv(2**16)):
                raise ConnectionError("it closed the connection")
            self._frames.feed(data)
            self._is_mid_reply = True
        return message


@dataclass(frozen=True)
class AgentConfig:
    """Which host to play, with what policy, for how many episodes and on how many connections."""

    host: str
    port: int
    policy: Policy
    episodes: int
    agents: int = 1
    timeout_s: float = 30

    def quotas(self) -> list[int]:
        """Episodes for each agent. They are fixed, as a race to the total would favour losses."""
        share, spare = divmod(self.episodes, self.agents)
        return [share + (agent < spare) for agent in range(min(self.agents, self.episodes))]


@dataclass
class EpisodeStats:
    episodes: int = 0
    wins: int = 0
    moves: int = 0
    duration_s: float = 0.0
    board: str | None = None
    error: str | None = None  # why an agent stopped short
    is_final: bool = False

    @classmethod
    def total(cls, parts: Sequence["EpisodeStats"]) -> "EpisodeStats":
        """Add up the stats of groups that started together."""
        return cls(
            sum(part.episodes for part in parts),
            sum(part.wins for part in parts),
            sum(part.moves for part in parts),
            max(part.duration_s for part in parts),
            next((part.board for part in parts if part.board), None),
            next((part.error for part in parts if part.error), None),
            all(part.is_final for part in parts),
        )


class AgentGroup:
    """One agent for each of `quotas`, which are numbers of episodes."""

    def __init__(self, config: AgentConfig, quotas: Sequence[int]) -> None:
        warm_up_for([config.policy])
        self._config = config
        self._stats = EpisodeStats()
        self._agents = deque(self._agent(quota) for quota in quotas)
        self._started: float | None = None
        self._stopping = False

    def play(self, stopping: bool) -> EpisodeStats:
        """Play for `REPORT_EVERY_S`, and return the stats so far.

        Once `stopping`, open episodes are still finished: dropping them would favour short ones,
        which are mostly lost.
        """
        self._stopping = stopping
        self._started = self._started or monotonic()
        until = monotonic() + REPORT_EVERY_S
        while self._agents and monotonic() < until:
            agent = self._agents.popleft()
            try:
                if next(agent, False):
                    self._agents.append(agent)
            except (OSError, UnicodeError, ProtocolError) as error:
                self._stats.error = self._explain(error)
                self._agents.clear()
        self._stats.duration_s = monotonic() - self._started
        return replace(self._stats, is_final=not self._agents)

    def _agent(self, episodes: int) -> Iterator[bool]:
        """Play `episodes` on one connection, yielding after each move while the host answers."""
        config, stats = self._config, self._stats
        with closing(HostConnection(config.host, config.port, config.timeout_s)) as connection:
            for _ in takewhile(lambda _: not self._stopping, range(episodes)):
                state = connection.receive(MineState)
                episode = Episode(config.policy, state)
                stats.board = stats.board or str(episode.shape)
                while True:
                    connection.send(episode.move(state))
                    yield True
                    signal = connection.receive(MineResult).signal
                    stats.moves += 1
                    if signal != CONTINUE:
                        break
                    state = connection.receive(MineState)
                if signal not in (WIN, LOSE):
                    raise ProtocolError(f"signal {signal} is none of CONTINUE, WIN and LOSE")
                stats.episodes += 1
                stats.wins += signal == WIN

    def _explain(self, error: Exception) -> str:
        place = f"{self._config.host} port {self._config.port}"
        if isinstance(error, ProtocolError):
            return f"{place} does not keep to the Mine Hunter protocol: {error}"
        if isinstance(error, TimeoutError):
            return (
                f"{place} sent nothing for {self._config.timeout_s:g} s; "
                "is it a Mine Hunter host, with room for another agent?"
            )
        return f"cannot play at {place}: {getattr(error, 'strerror', None) or error}"


def play_here(
    config: AgentConfig, stopping: Callable[[], bool] = lambda: False
) -> Iterator[EpisodeStats]:
    """Play in this process, yielding the stats so far a few times a second."""
    group = AgentGroup(config, config.quotas())
    while not (stats := group.play(stopping())).is_final:
        yield stats
    yield stats
