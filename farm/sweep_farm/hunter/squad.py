"""The agents of one process. They move in turn, so one thinks while the host answers another."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from time import monotonic

from sweep_core.hunter.frames import ProtocolError
from sweep_core.hunter.mine_pb2 import CONTINUE, LOSE, WIN, MineResult, MineState
from sweep_core.solver import Policy
from sweep_farm.classic import warm_up_for
from sweep_farm.hunter.episode import Episode
from sweep_farm.hunter.link import Link

REPORT_EVERY_S = 0.25


@dataclass(frozen=True)
class Mission:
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
class Tally:
    episodes: int = 0
    wins: int = 0
    moves: int = 0
    duration_s: float = 0.0
    board: str | None = None
    error: str | None = None  # why an agent stopped short
    is_final: bool = False

    @classmethod
    def of(cls, parts: Sequence["Tally"]) -> "Tally":
        """The total of squads that started together."""
        return cls(
            sum(part.episodes for part in parts),
            sum(part.wins for part in parts),
            sum(part.moves for part in parts),
            max(part.duration_s for part in parts),
            next((part.board for part in parts if part.board), None),
            next((part.error for part in parts if part.error), None),
            all(part.is_final for part in parts),
        )


class Squad:
    def __init__(self, mission: Mission, quotas: Sequence[int]) -> None:
        warm_up_for([mission.policy])
        self._mission = mission
        self._tally = Tally()
        self._agents = deque(self._agent(quota) for quota in quotas)
        self._started: float | None = None
        self._stopping = False

    def play(self, stopping: bool) -> Tally:
        """Play on for a moment, and return the tally so far.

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
                self._tally.error = self._explain(error)
                self._agents.clear()
        self._tally.duration_s = monotonic() - self._started
        return replace(self._tally, is_final=not self._agents)

    def _agent(self, episodes: int) -> Iterator[bool]:
        """Yields whenever it has moved and must wait for the host."""
        mission, tally = self._mission, self._tally
        with Link(mission.host, mission.port, mission.timeout_s) as link:
            for _ in takewhile(lambda _: not self._stopping, range(episodes)):
                state = link.receive(MineState)
                episode = Episode(mission.policy, state)
                tally.board = tally.board or str(episode.shape)
                while True:
                    link.send(episode.move(state))
                    yield True
                    signal = link.receive(MineResult).signal
                    tally.moves += 1
                    if signal != CONTINUE:
                        break
                    state = link.receive(MineState)
                if signal not in (WIN, LOSE):
                    raise ProtocolError(f"signal {signal} is none of CONTINUE, WIN and LOSE")
                tally.episodes += 1
                tally.wins += signal == WIN

    def _explain(self, error: Exception) -> str:
        place = f"{self._mission.host} port {self._mission.port}"
        if isinstance(error, ProtocolError):
            return f"{place} does not keep to the Mine Hunter protocol: {error}"
        if isinstance(error, TimeoutError):
            return (
                f"{place} sent nothing for {self._mission.timeout_s:g} s; "
                "is it a Mine Hunter host, with room for another agent?"
            )
        return f"cannot play at {place}: {getattr(error, 'strerror', None) or error}"


def play_here(mission: Mission, stopping: Callable[[], bool] = lambda: False) -> Iterator[Tally]:
    """The running tally, a few times a second, until the mission is over."""
    squad = Squad(mission, mission.quotas())
    while not (tally := squad.play(stopping())).is_final:
        yield tally
    yield tally
