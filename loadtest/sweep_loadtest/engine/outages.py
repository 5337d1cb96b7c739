"""Finds the stretches in which a server served nothing. No clock: times are passed in."""

from collections import deque
from dataclasses import dataclass
from math import inf

# Nothing but failures for this long is an outage.
SHORTEST_OUTAGE_S = 0.5
# So is no reply for this long while one is overdue. A busy machine causes shorter pauses.
SILENCE_S = 1.0
# Unless replies are alike, a few may just be slow. A freeze lets this many go at once as it ends.
WITNESSES, AT_ONCE_S = 3, 0.5
# Each gap lasts half a second or more, so these reach back over two minutes.
_GAPS_KEPT = 256


@dataclass
class _Gap:
    """No request sent between `start` and `end` has been answered, though a later one has."""

    start: float
    end: float
    first_failed: float = inf


class OutageDetector:
    """Follows the requests to one server, and appends to `found`, whose spans may overlap."""

    def __init__(self, are_replies_alike: bool = True) -> None:
        self.found: list[tuple[float, float]] = []
        self._witnesses_needed = (1, inf) if are_replies_alike else (WITNESSES, AT_ONCE_S)
        self._witnesses, self._earliest_expected = 0, inf
        self._answered_at = self._answered_at_take = -inf
        self._silence = -inf, -inf
        # A reply that was due before this time proves more of the last silence to be an outage.
        self._proof_before = -inf
        self._failing_from = self._second_failure = self._last_failure = inf
        # A request that hangs may fail long after the server is back, and is placed by these.
        self._gaps = deque[_Gap](maxlen=_GAPS_KEPT)
        self._newest_answered = self._gaps_end = -inf

    def answered(self, sent: float, expected: float, now: float) -> None:
        """Note a reply that should have come at `expected`, which is NaN if unknown."""
        if sent >= self._failing_from:
            self.end_failures(sent)
        if sent > self._newest_answered:
            if sent - self._newest_answered >= SHORTEST_OUTAGE_S:
                self._gaps.append(_Gap(self._newest_answered, sent))
                self._gaps_end = sent
            self._newest_answered = sent
        elif sent < self._gaps_end and (gap := self._gap_around(sent)):  # keep its longer side
            is_early = sent - gap.start < gap.end - sent
            gap.start, gap.end = (sent, gap.end) if is_early else (gap.start, sent)
        if now - self._answered_at >= SILENCE_S:
            self._silence, self._proof_before = (self._answered_at, now), now - SILENCE_S
            self._witnesses, self._earliest_expected = 0, inf
        self._answered_at = now
        if expected < self._proof_before:
            self._note_witness(expected, now)

    def _note_witness(self, expected: float, now: float) -> None:
        (start, end), (needed, within_s) = self._silence, self._witnesses_needed
        self._witnesses += now - end <= within_s
        self._earliest_expected = expected = min(expected, self._earliest_expected)
        if self._witnesses >= needed:
            self.found.append((max(expected, start), end))
            self._proof_before = expected - 0.1 if expected > start else -inf

    def take_has_answered(self) -> bool:
        """Whether the server has answered since the last call."""
        before, self._answered_at_take = self._answered_at_take, self._answered_at
        return self._answered_at > before

    def failed(self, sent: float, now: float) -> None:
        if gap := self._gap_around(sent):
            gap.first_failed = min(gap.first_failed, sent)
            if sent - gap.first_failed >= SHORTEST_OUTAGE_S:
                self.found.append((gap.first_failed, gap.end))
                self._gaps.remove(gap)
        if self._failing_from < inf:
            self._second_failure = min(self._second_failure, now)
        self._failing_from = min(self._failing_from, max(sent, self._answered_at))
        self._last_failure = now

    def end_failures(self, served_from: float) -> None:
        """End the run of failures, if there is one. A single failure is no outage."""
        end = min(self._last_failure, served_from)
        if self._second_failure <= end and end - self._failing_from >= SHORTEST_OUTAGE_S:
            self.found.append((self._failing_from, end))
        self._failing_from = self._second_failure = self._last_failure = inf

    def _gap_around(self, sent: float) -> _Gap | None:
        for gap in reversed(self._gaps):
            if sent > gap.start:
                return gap if sent < gap.end else None
        return None
