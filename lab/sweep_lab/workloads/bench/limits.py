"""What limited a bench's rate, judged from what its workers and its driver did with their time."""

from collections.abc import Sequence

from sweep_farm.classic.batches import BenchState
from sweep_farm.nodes import BUSY, NodeUse, WorkerLoad
from sweep_lab.display.wording import counted

_USING_THE_SOLVER = {"rules", "safest", "best"}


def bench_limit(
    state: BenchState, nodes: Sequence[NodeUse], policies: Sequence[str]
) -> tuple[str, str]:
    """Name the limit, and give the reason in a sentence."""
    if state.workers_lost:
        lost = counted(state.workers_lost, "worker")
        return "failures", f"It lost {lost}, whose games were played again."
    load, driver = WorkerLoad.on(nodes), state.driver_cpu_s / state.elapsed_s
    playing = f"The mean worker played for {min(load.busy, 1):.0%} of the time"
    if load.waits_for_cores:
        return "machine CPU", f"{playing}, and waited for a core for {load.awaiting:.0%}."
    if load.is_uneven:
        return "uneven work", f"{playing}, and the busiest for {min(load.busiest, 1):.0%}."
    if load.busy >= BUSY:
        is_solving = any(name.strip().lower() in _USING_THE_SOLVER for name in policies)
        return "solver" if is_solving else "worker CPU", f"{playing}."
    if driver >= BUSY:
        return "driver", f"{playing}, and the driver used {driver:.0%} of a core."
    return "unknown", f"{playing}. A rate needs some seconds of play."
