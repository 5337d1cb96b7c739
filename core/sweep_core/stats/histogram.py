"""A histogram of durations that merges exactly: to a microsecond or 0.1%, up to an hour.

Bins are laid out as in HdrHistogram: a microsecond wide up to 2,048, then 1,024 to each doubling.
"""

from functools import cache
from math import ceil
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sweep_core.stats.buckets import bounds_for

_LONGEST_US = 3_600_000_000
_PRECISION_BITS = 10
_BATCH = 4096


def _bins(micros: NDArray[np.int64]) -> NDArray[np.int64]:
    shift: NDArray[np.int64] = np.maximum(np.frexp(micros)[1] - _PRECISION_BITS - 1, 0)
    return (shift << _PRECISION_BITS) + (micros >> shift)


def _highest_us(index: int) -> int:
    shift = max((index >> _PRECISION_BITS) - 1, 0)
    return ((index - (shift << _PRECISION_BITS) + 1) << shift) - 1


@cache
def _labels_and_bins(bounds: tuple[float, ...]) -> tuple[list[str], NDArray[np.int64]]:
    return list(map(str, bounds)), _bins(np.array([round(bound * 1e6) for bound in bounds]))


class Histogram:
    """Durations in seconds. `count` and `total_s` are exact."""

    def __init__(self) -> None:
        self.count = 0
        self.total_s = 0.0
        self._counts = np.zeros(0, np.int64)
        self._pending_s: list[float] = []

    def record(self, seconds: float) -> None:
        """Add one duration. Binning waits for a batch, which costs far less than one at a time."""
        self._pending_s.append(seconds)
        self.count += 1
        self.total_s += seconds
        if len(self._pending_s) >= _BATCH:
            self._binned()

    def record_many(self, seconds: ArrayLike) -> None:
        durations = np.asarray(seconds, float)
        self._bin(durations)
        self.count += durations.size
        self.total_s += float(durations.sum())

    def merge(self, other: "Histogram", sign: int = 1) -> None:
        """Add another's durations. With a `sign` of -1, take away those that were added."""
        self._add(other._binned() if sign == 1 else sign * other._binned())
        self.count += sign * other.count
        self.total_s += sign * other.total_s

    def percentile_ms(self, percent: float) -> float:
        """The least duration that `percent` of those recorded do not exceed; 0 if none are."""
        if not self.count:
            return 0.0
        rank = max(ceil(round(percent * self.count / 100, 6)), 1)
        return _highest_us(int(self._binned().cumsum().searchsorted(rank))) / 1000

    def summary(self) -> dict[str, float]:
        """The count and, unless that is zero, the mean and the usual percentiles."""
        if not self.count:
            return {"count": 0}
        percents = {"p50_ms": 50, "p90_ms": 90, "p95_ms": 95, "p99_ms": 99, "max_ms": 100}
        return {
            "count": self.count,
            "mean_ms": round(1000 * self.total_s / self.count, 3),
            **{name: self.percentile_ms(percent) for name, percent in percents.items()},
        }

    def buckets(self, endpoint: str = "") -> list[tuple[str, float]]:
        """Upper bounds with their cumulative counts, as Prometheus takes them."""
        labels, bins = _labels_and_bins(bounds_for(endpoint))
        running = np.append(self._binned(), 0).cumsum().take(bins, mode="clip")
        finite = zip(labels, running.tolist(), strict=True)
        return [*finite, ("+Inf", self.count)]

    def encode(self) -> tuple[list[int], list[int], float]:
        """The bins in use, their counts and the sum, in a form that JSON can carry."""
        used = np.flatnonzero(self._binned())
        return used.tolist(), self._counts[used].tolist(), self.total_s

    @classmethod
    def decode(cls, bins: list[int], counts: list[int], total_s: float) -> Self:
        """The histogram whose `encode` gave these three values."""
        histogram = cls()
        histogram._add(np.bincount(np.array(bins, np.int64), counts).astype(np.int64))
        histogram.count, histogram.total_s = sum(counts), total_s
        return histogram

    def __reduce__(self) -> tuple[object, tuple[list[int], list[int], float]]:
        return self.decode, self.encode()

    def _binned(self) -> NDArray[np.int64]:
        if self._pending_s:
            self._bin(np.array(self._pending_s))
            self._pending_s.clear()
        return self._counts

    def _bin(self, seconds: NDArray[np.float64]) -> None:
        self._add(np.bincount(_bins(np.clip(seconds * 1e6, 0, _LONGEST_US).astype(np.int64))))

    def _add(self, counts: NDArray[np.int64]) -> None:
        if len(counts) > len(self._counts):
            self._counts, counts = counts.copy(), self._counts
        self._counts[: len(counts)] += counts
