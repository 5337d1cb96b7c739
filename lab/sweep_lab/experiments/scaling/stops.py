"""What stopped the scaling at one number of workers, judged against the least number."""

from dataclasses import dataclass
from statistics import fmean, median_low
from typing import NamedTuple, Self

from sweep_farm.nodes import BUSY, WorkerLoad
from sweep_lab.display.wording import counted, number
from sweep_lab.experiments.curves import Measured
from sweep_lab.experiments.estimates import Ranged, ratio
from sweep_lab.results.metrics import Metric
from sweep_lab.results.result import Measurement

# An efficiency from here up is as good as linear, if its interval stays above the second figure.
_LINEAR, _SURELY_NEAR_LINEAR = 0.9, 0.8
# The shares by which an item's requests and CPU time may differ, and still be the same work.
_SAME_REQUESTS, _SAME_CPU = 0.1, 0.15
# More workers lift these limits.
_OF_THE_WORKERS = "solver", "worker CPU", "strategy"

# How far an efficiency may be off when there is one repeat, and so no measure of its noise.
_UNMEASURED_NOISE = 0.15
# A worker that uses less of a core than this spends most of its time waiting for replies.
MOSTLY_WAITING = 0.5

NOTHING, UNCLEAR = "nothing", "unclear"


@dataclass(frozen=True)
class Observed:
    """The sound trials of one number of workers. The dicts are by repeat."""

    workers: int
    measured: Measured
    rates: dict[int, float]
    cpu_ms: dict[int, float]
    requests: dict[int, float]
    load: WorkerLoad
    typical: Measurement

    @classmethod
    def of(cls, workers: int, measured: Measured, rate: Metric) -> Self | None:
        """None if no trial has a rate and says what its nodes did."""
        results = {
            trial.repeat: trial.result
            for trial in measured.sound
            if trial.result.nodes and trial.result.figure(rate.key)
        }
        if not results:
            return None
        rates = {repeat: result.figure(rate.key) or 0 for repeat, result in results.items()}

        def an_item(key: str, scale: float = 1) -> dict[int, float]:
            return {
                repeat: scale * total / (rates[repeat] * result.duration_s)
                for repeat, result in results.items()
                if (total := result.figure(key))
            }

        loads = [WorkerLoad.on(result.nodes) for result in results.values()]
        # One trial that lacked workers or cores spoils the mean.
        fewest = min(each.workers for each in loads)
        lacking = max(each.workers - each.cores for each in loads)
        load = WorkerLoad(
            workers=fewest,
            cores=fewest - lacking,
            busy=fmean(each.busy for each in loads),
            busiest=fmean(each.busiest for each in loads),
            awaiting=fmean(each.awaiting for each in loads),
            fullest=fmean(each.fullest for each in loads),
        )
        _, middle = median_low((value, repeat) for repeat, value in rates.items())
        work = an_item("worker_cpu_s", 1000), an_item("requests")
        return cls(workers, measured, rates, *work, load, results[middle])

    @property
    def driver_cpu(self) -> float:
        """The driver's share of a core."""
        return (self.measured.mean("driver_cpu_s") or 0) / (self.measured.mean("duration_s") or 1)

    @property
    def lacks_cores(self) -> bool:
        """Whether its rate is that of the machine, and so says nothing of the software."""
        return self.load.outnumbers_cores or self.load.waits_for_cores

    def has_other_requests(self, base: "Observed") -> bool:
        return _differs(base.requests, self.requests, _SAME_REQUESTS)

    def other_conditions(self, base: "Observed") -> list[str]:
        mine, others = self.typical.item_conditions, base.typical.item_conditions
        return [name for name in mine if mine[name] != others[name]]

    def has_other_work(self, base: "Observed") -> bool:
        return self.has_other_requests(base) or bool(self.other_conditions(base))

    def has_other_cpu(self, base: "Observed") -> bool:
        """Whether an item's CPU time differs, where that sets the rate."""
        return base.load.busy >= MOSTLY_WAITING and _differs(base.cpu_ms, self.cpu_ms, _SAME_CPU)


def _differs(before: dict[int, float], after: dict[int, float], tolerance: float) -> bool:
    """Whether a figure changed by more than the tolerance, and by more than any known noise."""
    if not (before and after):
        return False
    change = ratio(before, after)
    low, high = change.interval or (change.mean, change.mean)
    return abs(change.mean - 1) > tolerance and not low <= 1 <= high


class ScalingStop(NamedTuple):
    name: str
    reason: str


def find_stop(base: Observed, size: Observed, efficiency: Ranged, item: str) -> ScalingStop:
    """Name what kept `size` from the ideal line, and give the measurements that show it."""
    load, limit = size.load, size.measured.limited_by
    if load.workers != size.workers:
        played = f"{load.workers:,} played, and not the {size.workers:,} that were asked for."
        return ScalingStop("placement", played)
    margin = _UNMEASURED_NOISE * efficiency.mean
    low, high = efficiency.interval or (efficiency.mean - margin, efficiency.mean + margin)
    if efficiency.mean >= _LINEAR and base.load.waits_for_cores:
        return ScalingStop(UNCLEAR, "The fewest workers were short of cores, which flatters it.")
    if efficiency.mean >= _LINEAR and low >= _SURELY_NEAR_LINEAR:
        still = f", and the limit is still the workers' own: {limit}" * (limit in _OF_THE_WORKERS)
        return ScalingStop(NOTHING, f"The mean worker used {load.busy:.0%} of a core{still}.")
    # Time spent waiting for a core is a loss that was measured, however noisy the rates are.
    is_sure = high < 1 or load.awaiting - base.load.awaiting > 1 - _LINEAR
    if efficiency.mean >= _LINEAR or not is_sure:
        reason = "The noise could hide a loss, or explain it. More repeats would tell."
        return ScalingStop(UNCLEAR, reason)
    return _from_the_work(base, size, item) or _from_idleness(base, size)


def _from_the_work(base: Observed, size: Observed, item: str) -> ScalingStop | None:
    """The cause, if more was lost to the cost of an item than to workers being less busy.

    The rate is the workers' CPU time a second over that of an item, so those two are all there is.
    """
    if size.load.busy < BUSY * size.load.cores / size.workers or not (base.cpu_ms and size.cpu_ms):
        return None  # with CPU to spare, its cost does not set the rate
    if ratio(base.cpu_ms, size.cpu_ms).mean <= max(base.load.busy / size.load.busy, 1):
        return None
    if size.has_other_requests(base):
        before, after = (number(fmean(each.requests.values())) for each in (base, size))
        return ScalingStop("more work", f"A {item} took {after} requests, against {before}.")
    before, after = (number(fmean(each.cpu_ms.values())) for each in (base, size))
    if names := " and ".join(size.other_conditions(base)):
        reason = f"With another {names}, a {item} took {after} ms of CPU, against {before}."
        return ScalingStop("more work", reason)
    return ScalingStop(
        "slower cores",
        f"The workers were busy, but a {item} took {after} ms of CPU, against {before}. That "
        "happens when cores share caches or are hyper-threads, or some nodes are slower.",
    )


def _from_idleness(base: Observed, size: Observed) -> ScalingStop:
    load, limit = size.load, size.measured.limited_by
    used = f"The mean worker used {load.busy:.0%} of a core"
    if (server := size.measured.mean("server_cpu") or 0) >= BUSY:
        return ScalingStop("server", f"Its busiest shard used {server:.0%} of a core. Add shards.")
    if size.driver_cpu >= BUSY:
        return ScalingStop("driver", f"It used {size.driver_cpu:.0%} of a core. {used}.")
    is_crowded_out = load.fills_cores and load.busy < base.load.busy
    # A trial that measured its own limit elsewhere would gain little from another core.
    has_another_limit = limit not in (*_OF_THE_WORKERS, "machine CPU", "unknown", None)
    if limit == "machine CPU" or (
        not has_another_limit and (load.waits_for_cores or is_crowded_out)
    ):
        cores = f"{load.cores:g} core{'s' * (load.cores != 1)}"
        who = (
            f"{counted(load.workers, 'worker')} shared {cores}"
            if load.outnumbers_cores
            else "Other processes or threads, such as a server's, shared the workers' cores"
        )
        return ScalingStop(
            "cores",
            f"{who}, which were up to {load.fullest:.0%} busy. {used}, and waited for one "
            f"{load.awaiting:.0%} of the time.",
        )
    if load.is_uneven:
        return ScalingStop("uneven work", f"{used}, and the busiest {load.busiest:.0%}.")
    if limit and has_another_limit:
        results = (trial.result for trial in size.measured.sound)
        reason = next(each.limit_reason for each in results if each.limited_by == limit)
        return ScalingStop("server" if limit == "server CPU" else limit, reason)
    return ScalingStop("unknown", f"{used}, and nothing that was measured was full.")
