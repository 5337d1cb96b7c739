"""A sweep over workers: its speed-up, what stopped it, and the law that it follows."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean

from sweep_farm.nodes import NodeUse
from sweep_lab.experiments.curves import Curve, Measured, families
from sweep_lab.experiments.estimates import Ranged, estimate, ratio
from sweep_lab.experiments.scaling.stops import Observed, find_stop
from sweep_lab.experiments.scaling.usl import FEWEST_SIZES, NoFitError, RateSample, UslFit, fit_usl
from sweep_lab.experiments.store import Store
from sweep_lab.results.metrics import Metric
from sweep_lab.workloads.registry import WORKLOADS


@dataclass(frozen=True)
class ScalingSize:
    """One number of workers. An item is a board or a game, and the baseline is the least number.

    Attributes:
        efficiency: The speed-up over the ideal one, which is `workers` over the baseline's.
        worker_cpu: The mean worker's share of a core. `driver_cpu` is the driver's.
        same_work: Whether an item took as many requests and as much CPU as at the baseline.
        cores: The most that its workers could use at one each.
        lacks_cores: Whether its workers outnumbered those, or waited long for them.
        stopped_by: What kept it from the ideal line; None for the baseline.
        nodes: Those of its median trial.
    """

    workers: int
    label: str
    rate: Ranged
    speed_up: Ranged
    efficiency: Ranged
    worker_cpu: float
    driver_cpu: float
    cpu_ms_per_item: float | None
    requests_per_item: float | None
    same_work: bool
    cores: float
    outnumbers_cores: bool
    lacks_cores: bool
    limited_by: str | None
    stopped_by: str | None
    stop_reason: str
    nodes: list[NodeUse]


@dataclass(frozen=True)
class Scaling:
    """A rate by the number of workers, at the levels of the other axes that `given` names."""

    given: str
    metric: str
    item: str
    sizes: list[ScalingSize]
    usl: UslFit | None
    no_usl_reason: str | None


def scalings(store: Store, points: list[Measured]) -> Iterator[Scaling]:
    """One for each curve along which every point has a different number of workers."""
    workload = WORKLOADS[store.design.command]
    if not (rate := workload.work_rate):
        return
    for family in families(store, points, rate):
        for curve in family:
            if len(observed := _along(curve, rate)) > 1:
                sizes = [_size(observed[0], each, workload.work_item) for each in observed]
                fit = _fit(observed, workload.work_item)
                yield Scaling(curve.given, rate.key, workload.work_item, sizes, *fit)


def _along(curve: Curve, rate: Metric) -> list[Observed]:
    typed = [(m.measured.point.settings.get("workers", ""), m.measured) for m in curve.marks]
    numbered = [(int(workers), measured) for workers, measured in typed if workers.isdigit()]
    if len(by_workers := dict(numbered)) < len(numbered):
        return []
    found = (Observed.of(workers, by_workers[workers], rate) for workers in sorted(by_workers))
    return list(filter(None, found))


def _size(base: Observed, size: Observed, item: str) -> ScalingSize:
    rate = estimate(list(size.rates.values()))
    speed_up = Ranged(1.0, None) if size is base else ratio(base.rates, size.rates)
    efficiency = speed_up.times(base.workers / size.workers)
    stop = None if size is base else find_stop(base, size, efficiency, item)
    return ScalingSize(
        workers=size.workers,
        label=size.measured.point.label,
        rate=Ranged(rate.mean, rate.interval),
        speed_up=speed_up,
        efficiency=efficiency,
        worker_cpu=size.load.busy,
        driver_cpu=size.driver_cpu,
        cpu_ms_per_item=fmean(size.cpu_ms.values()) if size.cpu_ms else None,
        requests_per_item=fmean(size.requests.values()) if size.requests else None,
        same_work=not (size.has_other_work(base) or size.has_other_cpu(base)),
        cores=size.load.cores,
        outnumbers_cores=size.load.outnumbers_cores,
        lacks_cores=size.lacks_cores,
        limited_by=size.measured.limited_by,
        stopped_by=stop.name if stop else None,
        stop_reason=stop.reason if stop else "",
        nodes=list(size.typical.nodes),
    )


def _fit(observed: list[Observed], item: str) -> tuple[UslFit | None, str | None]:
    """Fit the law to the sizes that had their workers and their cores, or say why not.

    Past the cores the rate is flat whatever the software does, and the law would call that
    contention.
    """
    usable = [e for e in observed if not e.lacks_cores and e.load.workers == e.workers]
    if len(usable) < min(len(observed), FEWEST_SIZES):
        return None, (
            f"it needs {FEWEST_SIZES} numbers of workers that each had a free core, and "
            f"has {len(usable)} among the {len(observed)} that were tried"
        )
    if any(each.has_other_work(usable[0]) for each in usable):
        return None, f"a {item} was not the same work at every size"
    samples = [RateSample(e.workers, *sample) for e in usable for sample in e.rates.items()]
    try:
        return fit_usl(samples), None
    except NoFitError as error:
        return None, str(error)
