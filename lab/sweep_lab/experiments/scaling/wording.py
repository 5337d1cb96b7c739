"""A sweep over workers in sentences and tables, for the terminal and the report alike."""

from collections.abc import Callable, Iterator, Sequence

from sweep_lab.display.nodes import NODE_HEADINGS, node_row
from sweep_lab.display.wording import number
from sweep_lab.experiments.estimates import Ranged
from sweep_lab.experiments.scaling import Scaling, ScalingSize
from sweep_lab.experiments.scaling.stops import MOSTLY_WAITING, NOTHING, UNCLEAR
from sweep_lab.experiments.scaling.usl import UslFit
from sweep_lab.reports.checks import TextTable

_STOPS = {"server": "the server", "driver": "the driver", "cores": "a lack of cores"}


def scaling_findings(scaling: Scaling) -> Iterator[str]:
    base, *others = scaling.sizes
    lead = f"With {scaling.given}: " if scaling.given else ""
    with_cores = [each for each in others if not each.outnumbers_cores]
    # The most workers that had a core each say more of the software than the most of all.
    for size in {each.workers: each for each in (*with_cores[-1:], others[-1])}.values():
        shared = f" on {_cores(size)}" * size.outnumbers_cores
        yield (
            f"{lead}{size.workers:,} workers{shared} played {number(size.rate.mean)} "
            f"{scaling.item}s a second, {_ranged(size.speed_up, _times)} times as many as "
            f"{base.workers:,}. That is {_ranged(size.efficiency, _share)} of the ideal."
        )
    yield from (lead + each for each in _stops(others))
    if base.worker_cpu < MOSTLY_WAITING and base.limited_by != "machine CPU":
        yield (
            f"{lead}A worker used only {base.worker_cpu:.0%} of a core at the smallest size. So "
            "this shows how well waits overlap, and not how work on the CPU scales."
        )
    if scaling.usl:
        yield lead + _law(scaling.usl, scaling.sizes)
    else:
        yield f"{lead}The Universal Scalability Law is not fitted: {scaling.no_usl_reason}."


def _stops(sizes: Sequence[ScalingSize]) -> Iterator[str]:
    """How far the scaling held, and then each cause at the first size that it stopped."""
    first_loss = next((n for n, s in enumerate(sizes) if s.stopped_by != NOTHING), len(sizes))
    if first_loss:
        size = sizes[first_loss - 1]
        yield f"Nothing stopped the scaling up to {size.workers:,} workers. {size.stop_reason}"
    said = {NOTHING}
    for size in sizes[first_loss:]:
        if (name := size.stopped_by or NOTHING) not in said:
            said.add(name)
            verdict = {
                UNCLEAR: "it is unclear whether the scaling held",
                "unknown": "the scaling fell short for an unknown cause",
            }.get(name, f"the scaling was stopped by {_STOPS.get(name, name)}")
            yield f"At {size.workers:,} workers {verdict}. {size.stop_reason}"


def _law(fit: UslFit, sizes: Sequence[ScalingSize]) -> str:
    left_out = [each for each in sizes if each.workers not in fit.sizes]
    text = (
        f"The Universal Scalability Law (USL), fitted to {_listed(fit.sizes)} workers, has a "
        f"contention of {_ranged(fit.contention, _coefficient)} and a coherence cost of "
        f"{_ranged(fit.coherence, _coefficient)}."
    )
    if peak := fit.peak_workers:
        beyond = ", which is a projection beyond those sizes" * (peak.mean > fit.sizes[-1])
        text += f" It peaks at {_ranged(peak, number)} workers{beyond}."
    else:
        text += " It shows no peak, since that cost may be zero."
    if left_out:
        numbers = _listed([each.workers for each in left_out])
        text += f" It leaves out {numbers}, where workers or cores were lacking."
    return text


def scaling_warnings(scaling: Scaling) -> Iterator[str]:
    base, given = scaling.sizes[0], f" (with {scaling.given})" if scaling.given else ""
    if crowded := [each for each in scaling.sizes if each.outnumbers_cores]:
        yield (
            f"Workers outnumber cores at {_listed([each.workers for each in crowded])} workers"
            f"{given}: {crowded[-1].workers:,} shared {_cores(crowded[-1])}. The rate there does "
            "not show how the software scales with a core for each worker."
        )
    if waiting := [s.workers for s in scaling.sizes if s.lacks_cores and not s.outnumbers_cores]:
        slowed = " The baseline is among them, so every speed-up may be too high." * (
            base.workers in waiting
        )
        yield (
            f"Workers waited for a core at {_listed(waiting)} worker{'s' * (waiting != [1])}{given}"
            f", because other processes or their own threads held it.{slowed}"
        )
    if unlike := [each for each in scaling.sizes if not each.same_work]:
        yield (
            f"A {scaling.item} was not the same work at {_listed([s.workers for s in unlike])} "
            f"workers{given}, so the speed-up compares unlike things: {_work(unlike[-1])} at "
            f"{unlike[-1].workers:,}, against {_work(base)} at {base.workers:,}."
        )


def speed_up_table(scalings: Sequence[Scaling]) -> TextTable:
    """The rate, the speed-up and the efficiency of each size, each with its 95% interval."""
    item = scalings[0].item if scalings else ""
    headings = "workers", f"{item}s/s", "speed-up", "efficiency", "stopped by"
    rows = [
        [
            _workers(scaling, size),
            _ranged(size.rate, number),
            _ranged(size.speed_up, _times),
            _ranged(size.efficiency, _share),
            size.stopped_by or "",
        ]
        for scaling in scalings
        for size in scaling.sizes
    ]
    return TextTable(headings, rows, range(1, 4))


def work_table(scalings: Sequence[Scaling]) -> TextTable:
    """What an item cost at each size, and how busy that kept the workers and the driver."""
    item = scalings[0].item if scalings else ""
    columns: dict[str, Callable[[ScalingSize], str]] = {
        f"requests a {item}": lambda size: number(size.requests_per_item),
        f"CPU ms a {item}": lambda size: number(size.cpu_ms_per_item),
        "a worker's CPU": lambda size: _share(size.worker_cpu),
        "the driver's CPU": lambda size: f"{size.driver_cpu:.1%}",
    }
    sizes = [(scaling, size) for scaling in scalings for size in scaling.sizes]
    if not any(size.requests_per_item for _, size in sizes):
        del columns[f"requests a {item}"]
    rows = [[_workers(*pair), *(cell(pair[1]) for cell in columns.values())] for pair in sizes]
    return TextTable(("workers", *columns), rows, range(1, len(columns) + 1))


def nodes_table(scalings: Sequence[Scaling], most_rows: int) -> TextTable:
    """The use of each node at every size. If that takes too many rows, at the largest only."""

    def rows_for(chosen: slice) -> list[list[str]]:
        return [
            [_workers(scaling, size), *node_row(node)]
            for scaling in scalings
            for size in scaling.sizes[chosen]
            for node in size.nodes
        ]

    if len(rows := rows_for(slice(None))) > most_rows:
        rows = rows_for(slice(-1, None))
    headings = "workers", NODE_HEADINGS[0], "its workers", *NODE_HEADINGS[2:]
    return TextTable(headings, rows, range(2, len(headings)))


def _workers(scaling: Scaling, size: ScalingSize) -> str:
    shared = f" on {_cores(size)}" * size.outnumbers_cores
    return f"{size.workers:,}{shared}{f', {scaling.given}' if scaling.given else ''}"


def _cores(size: ScalingSize) -> str:
    return f"{size.cores:g} core{'s' * (size.cores != 1)}"


def _work(size: ScalingSize) -> str:
    requests = f"{number(size.requests_per_item)} requests and " if size.requests_per_item else ""
    return f"{requests}{number(size.cpu_ms_per_item)} ms of CPU"


def _listed(numbers: Sequence[int]) -> str:
    *others, last = (f"{each:,}" for each in numbers)
    return f"{', '.join(others)} and {last}" if others else last


def _ranged(value: Ranged, text: Callable[[float], str]) -> str:
    span = " ({} to {})".format(*map(text, value.interval)) if value.interval else ""
    return text(value.mean) + span


def _times(value: float) -> str:
    return f"{value:,.2f}"


def _share(value: float) -> str:
    return f"{value:.0%}"


def _coefficient(value: float) -> str:
    return f"{round(value, 9):.2g}"
