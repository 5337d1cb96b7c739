"""A load test's statistics, in a form that travels between processes and adds up."""

from msgspec import Struct, field
from msgspec.json import Decoder, Encoder

from sweep_core.stats.histogram import Histogram
from sweep_core.stats.requests import RequestStats


class LoadStats(Struct):
    """The measured requests, how late they were sent, and the workload's own `counters`.

    `housekeeping` counts the requests outside the measured window, which are not in `requests`.
    A counter is absent until its first increment.
    """

    requests: RequestStats = field(default_factory=RequestStats)
    send_delay: Histogram = field(default_factory=Histogram)
    unsent: int = 0
    housekeeping: int = 0
    counters: dict[str, float] = {}

    def increment(self, counter: str, amount: float) -> None:
        self.counters[counter] = self.counters.get(counter, 0) + amount

    def merge(self, other: "LoadStats") -> None:
        self.requests.merge(other.requests)
        self.send_delay.merge(other.send_delay)
        self.unsent += other.unsent
        self.housekeeping += other.housekeeping
        for counter, amount in other.counters.items():
            self.increment(counter, amount)


class GeneratorReport(Struct):
    """One second of one generator. `span_s` is 0 once the test is over and replies drain.

    `busy_s` is its CPU time, `cpu_s`, plus the time that it spent waiting for a core.
    """

    worker: int
    second: int
    span_s: float
    cpu_s: float
    busy_s: float
    users: int
    target_rate: float
    is_last: bool
    stats: LoadStats


encode_report = Encoder(enc_hook=Histogram.encode).encode
decode_report = Decoder(GeneratorReport, dec_hook=lambda _, parts: Histogram.decode(*parts)).decode
