"""The figures by which results are judged."""

from dataclasses import dataclass

from sweep_lab.experiments.design import Design


@dataclass(frozen=True)
class Metric:
    """`drift` is the share by which two runs may differ for causes that neither shows within it.

    Below `least` (in its own unit) or `grain` (a share), a difference cannot be told.
    """

    key: str
    name: str
    unit: str
    higher_is_better: bool = True
    drift: float = 0.05
    least: float = 0
    grain: float = 0

    def merit(self, value: float) -> float:
        """More is better."""
        return value if self.higher_is_better else -value


SCORE = Metric("points_per_second", "Score", "points a second")
THROUGHPUT = Metric("requests_per_second", "Throughput", "requests a second")
CAPACITY = Metric("capacity_per_second", "Capacity", "requests a second", drift=0.1, grain=0.05)
P50 = Metric("p50_ms", "Median latency", "ms", higher_is_better=False, least=1)
P99 = Metric("p99_ms", "p99 latency", "ms", higher_is_better=False, drift=0.1, least=2)


def metrics_of(command: str, is_a_search: bool) -> list[Metric]:
    """The main one comes first. A search's latencies are those of whichever step was its best."""
    if command == "run":
        return [SCORE, P50, P99]
    return [CAPACITY] if is_a_search else [THROUGHPUT, P50, P99]


def headline_of(design: Design) -> Metric:
    """Where a plan dictates the rate, throughput says nothing, and latency is the result."""
    searches = {point.settings.get("find-capacity") for point in design.points}
    if design.command == "run":
        return SCORE
    if searches == {"true"}:
        return CAPACITY
    return P99 if all(point.settings["rate"] for point in design.points) else THROUGHPUT
