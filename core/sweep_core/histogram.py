"""A mergeable record of durations: HdrHistogram, to a microsecond or 0.1%, up to an hour."""

from typing import Self

from hdrh.histogram import HdrHistogram

_LONGEST_US = 3_600_000_000


class Histogram:
    def __init__(self) -> None:
        self._hdr = HdrHistogram(1, _LONGEST_US, 3)
        self.total_s = 0.0

    @property
    def count(self) -> int:
        return int(self._hdr.total_count)

    def record(self, seconds: float) -> None:
        self._hdr.record_value(min(max(int(seconds * 1e6), 0), _LONGEST_US))
        self.total_s += seconds

    def merge(self, other: "Histogram") -> None:
        if other.count:
            self._hdr.add(other._hdr)
            self.total_s += other.total_s

    def percentile_ms(self, percent: float) -> float:
        return float(self._hdr.get_value_at_percentile(percent)) / 1000

    def summary(self) -> dict[str, float]:
        """The count, and for a histogram that has any, its mean and usual percentiles."""
        if not self.count:
            return {"count": 0}
        percents = {"p50_ms": 50, "p90_ms": 90, "p95_ms": 95, "p99_ms": 99, "max_ms": 100}
        found_us = self._hdr.get_percentile_to_value_dict(list(percents.values()))
        return {
            "count": self.count,
            "mean_ms": round(1000 * self.total_s / self.count, 3),
            **{name: found_us[percent] / 1000 for name, percent in percents.items()},
        }

    def encode(self) -> tuple[str, float]:
        """A compact form that JSON and msgpack can carry."""
        return self._hdr.encode().decode(), self.total_s

    @classmethod
    def decode(cls, counts: str, total_s: float) -> Self:
        histogram = cls()
        histogram._hdr.decode_and_add(counts.encode())
        histogram.total_s = total_s
        return histogram

    def __reduce__(self) -> tuple[object, tuple[str, float]]:
        return self.decode, self.encode()
