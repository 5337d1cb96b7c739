"""Chooses the boards whose traces are kept: the worst, those that went wrong, and a sample."""

from bisect import insort
from dataclasses import dataclass
from random import Random

from msgspec.structs import replace

from sweep_farm.tracing.trace import SAMPLED, WORST, BoardTrace, Ending

MOST_TRACES = 50


@dataclass(eq=False)
class HeldTrace:
    """A trace and the random number that it drew. The lowest numbers make the sample.

    Whatever the lowest of several workers' numbers are, each is among its own worker's lowest. So
    their samples merge into a uniform one, however unevenly the boards were shared.
    """

    trace: BoardTrace
    draw: float
    is_taken: bool = False


class TraceKeeper:
    """Holds the few boards that may be among the `size` kept, of any number that it is offered."""

    def __init__(self, size: int, seed: int | None = None) -> None:
        self._size, self._rng = size, Random(seed)
        self._worst: dict[Ending, HeldTrace] = {}
        self._sample: list[HeldTrace] = []

    def offer(self, trace: BoardTrace, draw: float | None = None) -> bool:
        """Consider a board, and return whether it is held. Another keeper's keeps its `draw`."""
        candidate = HeldTrace(trace, self._rng.random() if draw is None else draw)
        worst = self._worst.get(trace.ending)
        if is_worst := worst is None or trace.rank < worst.trace.rank:
            self._worst[trace.ending] = candidate
        insort(self._sample, candidate, key=lambda each: each.draw)
        del self._sample[self._size :]
        return is_worst or candidate in self._sample

    def take_new(self) -> list[HeldTrace]:
        """Return those that it holds and has not returned before, for another keeper."""
        held = dict.fromkeys([*self._worst.values(), *self._sample])
        new = [each for each in held if not each.is_taken]
        for each in new:
            each.is_taken = True
        return new

    def kept(self) -> list[BoardTrace]:
        """The worst board, then the worst of each other way of going wrong, then the sample."""
        ranked = sorted(self._worst.values(), key=lambda each: each.trace.rank)
        reasons = dict.fromkeys(ranked[:1], WORST)
        for each in ranked[1:]:
            if each.trace.ending is not Ending.PLAYED_OUT:
                reasons[each] = each.trace.ending.value
        others = [each for each in self._sample if each not in reasons]
        drawn = others[: max(self._size - len(reasons), 0)]
        reasons |= dict.fromkeys(sorted(drawn, key=lambda each: each.trace.began_s), SAMPLED)
        return [replace(each.trace, kept_as=why) for each, why in reasons.items()][: self._size]
