"""A host's counters, as plain numbers and as Prometheus metrics."""

from collections import deque
from collections.abc import Iterator
from enum import StrEnum
from typing import Any

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

PREFIX = "sweepfarm_hunter_"
RECENT_EPISODES = 1000


class Disconnect(StrEnum):
    """Why a connection ended."""

    LEFT = "left"
    MALFORMED = "malformed"
    OVERSIZED = "oversized"
    OFF_BOARD = "off_board"
    SILENT = "silent"


class HostStats(Collector):
    def __init__(self) -> None:
        self.wins = self.losses = self.moves = self.agents = 0
        self.abandoned = 0  # episodes that had a move, and then lost their agent
        self.disconnects = dict.fromkeys(Disconnect, 0)
        self._recent: deque[bool] = deque(maxlen=RECENT_EPISODES)

    @property
    def episodes(self) -> int:
        return self.wins + self.losses

    @property
    def recent_win_rate(self) -> float:
        return self._recent.count(True) / len(self._recent) if self._recent else float("nan")

    def record(self, won: bool) -> None:
        self.wins += won
        self.losses += not won
        self._recent.append(won)

    def collect(self) -> Iterator[Metric]:
        outcomes = {"win": self.wins, "loss": self.losses, "abandoned": self.abandoned}
        yield _counters("episodes", "Episodes that have ended.", "outcome", outcomes)
        yield _counters("disconnects", "Connections that have ended.", "reason", self.disconnects)
        yield CounterMetricFamily(f"{PREFIX}moves", "Moves answered.", self.moves)
        yield GaugeMetricFamily(f"{PREFIX}agents", "Agents connected.", self.agents)
        yield GaugeMetricFamily(
            f"{PREFIX}win_rate",
            f"Share won of the last {RECENT_EPISODES} finished episodes.",
            self.recent_win_rate,
        )


def _counters(name: str, meaning: str, label: str, counts: dict[Any, int]) -> Metric:
    family = CounterMetricFamily(PREFIX + name, meaning, labels=[label])
    for value, count in counts.items():
        family.add_metric([str(value)], count)
    return family
