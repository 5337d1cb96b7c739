"""A mergeable record of durations: HdrHistogram, to a microsecond or 0.1%, up to an hour."""

from math import ceil
from typing import Any, Self
from weakref import proxy

import numpy as np
from hdrh.histogram import HdrHistogram
from numpy.typing import ArrayLike, NDArray

from sweep_core.buckets import LATENCY_BOUNDS_S

_LONGEST_US = 3_600_000_000
_BATCH = 4096


def _without_its_cycle(hdr: Any) -> Any:
    """Or its 188 kB would await the garbage collector, which counts objects and not bytes."""
    hdr.encoder.histogram = proxy(hdr)
    return hdr


class Histogram:
    def __init__(self) -> None:
        self._filed = _without_its_cycle(HdrHistogram(1, _LONGEST_US, 3))
        self._unfiled_s: list[float] = []
        self.total_s = 0.0

    @property
    def _hdr(self) -> Any:
        self._file_the_batch()
        return self._filed

    @property
    def count(self) -> int:
        return int(self._hdr.total_count)

    def record(self, seconds: float) -> None:
        self._unfiled_s.append(seconds)
        self.total_s += seconds
        if len(self._unfiled_s) >= _BATCH:
            self._file_the_batch()

    def record_many(self, durations_s: ArrayLike) -> None:
        if (seconds := np.asarray(durations_s, float)).size:
            self._file(seconds)
            self.total_s += float(seconds.sum())

    def _file_the_batch(self) -> None:
        if self._unfiled_s:
            self._file(np.array(self._unfiled_s))
            self._unfiled_s.clear()

    def _file(self, seconds: NDArray[np.float64]) -> None:
        """The library takes one value at a time, at a twentieth of a whole request's cost."""
        hdr = self._filed
        micros = np.clip(seconds * 1e6, 0, _LONGEST_US).astype(np.int64)
        # HdrHistogram's layout: each doubling of the value halves the resolution.
        kept_bits = hdr.sub_bucket_half_count_magnitude
        halvings = np.maximum(np.frexp(micros)[1] - kept_bits - 1, 0)
        slots = (halvings << kept_bits) + (micros >> halvings)
        np.add.at(np.frombuffer(hdr.counts, np.int64), slots, 1)
        hdr.total_count += seconds.size
        hdr.min_value = min(hdr.min_value, int(micros.min()))
        hdr.max_value = max(hdr.max_value, int(micros.max()))

    def merge(self, other: "Histogram") -> None:
        if other.count:
            self._hdr.add(other._hdr)
            self.total_s += other.total_s

    def percentile_ms(self, percent: float) -> float:
        """The least duration that `percent` of those recorded do not exceed; 0 if none are."""
        if not self.count:
            return 0.0
        rank = max(ceil(round(percent * self.count / 100, 6)), 1)
        lowest_us = self._hdr.get_value_from_index(int(self._running_counts().searchsorted(rank)))
        return float(self._hdr.get_highest_equivalent_value(lowest_us)) / 1000

    def summary(self) -> dict[str, float]:
        """The count, and for a histogram that has any, its mean and usual percentiles."""
        if not self.count:
            return {"count": 0}
        percents = {"p50_ms": 50, "p90_ms": 90, "p95_ms": 95, "p99_ms": 99, "max_ms": 100}
        return {
            "count": self.count,
            "mean_ms": round(1000 * self.total_s / self.count, 3),
            **{name: self.percentile_ms(percent) for name, percent in percents.items()},
        }

    def buckets(self) -> list[tuple[str, float]]:
        """Upper bounds with their cumulative counts, as Prometheus takes them."""
        running, index_of = self._running_counts(), self._hdr._counts_index_for
        finite = [(str(s), float(running[index_of(round(s * 1e6))])) for s in LATENCY_BOUNDS_S]
        return [*finite, ("+Inf", self.count)]

    def _running_counts(self) -> NDArray[np.int64]:
        # The library walks its 23,000 counters in Python, which takes 10 ms a percentile.
        return np.frombuffer(self._hdr.counts, np.int64).cumsum()

    def encode(self) -> tuple[str, float]:
        """A compact form that JSON and msgpack can carry."""
        return self._hdr.encode().decode(), self.total_s

    @classmethod
    def decode(cls, counts: str, total_s: float) -> Self:
        histogram = cls()
        histogram._hdr.add(_without_its_cycle(HdrHistogram.decode(counts.encode())))
        histogram.total_s = total_s
        return histogram

    def __reduce__(self) -> tuple[object, tuple[str, float]]:
        return self.decode, self.encode()
