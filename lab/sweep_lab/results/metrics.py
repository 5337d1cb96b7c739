"""The figures by which results are ranked and compared."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Metric:
    """A figure of a result, and how large a change in it must be to count.

    Attributes:
        drift: The share by which two runs may differ for causes that neither shows within it.
        least_change: The smallest change that can be told, in the figure's own unit.
        resolution: The same, as a share.
        is_gated: Whether it can fail a comparison that names no gates.
    """

    key: str
    name: str
    unit: str
    higher_is_better: bool = True
    drift: float = 0.05
    least_change: float = 0
    resolution: float = 0
    is_gated: bool = True

    def merit(self, value: float) -> float:
        """The value, signed so that more is better."""
        return value if self.higher_is_better else -value


SCORE = Metric("points_per_second", "Score", "points a second")
THROUGHPUT = Metric("requests_per_second", "Throughput", "requests a second")
SERVED = Metric("served_per_second", "Throughput served", "requests a second")
CAPACITY = Metric(
    "capacity_per_second", "Capacity", "requests a second", drift=0.1, resolution=0.05
)
P50 = Metric("p50_ms", "Median latency", "ms", higher_is_better=False, least_change=1)
P99 = Metric("p99_ms", "p99 latency", "ms", higher_is_better=False, drift=0.1, least_change=2)
RECOVERY = Metric("recovery_s", "Time to recover", "s", higher_is_better=False, least_change=1)
WIN_RATE = Metric("win_rate", "Win rate", "wins a game", drift=0)
GAME_CPU = Metric("cpu_ms_per_game", "CPU time", "ms a game", higher_is_better=False)
BOARD_RATE = Metric("boards_per_second", "Rate", "boards a second")
# A bench is gated on its CPU time, which other processes and the number of workers move less.
GAME_RATE = Metric("games_per_second", "Rate", "games a second", is_gated=False)

# Not `RECOVERY`: its mean would leave out the results that never recovered.
METRICS = SCORE, THROUGHPUT, SERVED, CAPACITY, P50, P99, WIN_RATE, GAME_CPU, BOARD_RATE, GAME_RATE
