"""Whether more boards or workers ever lower the score of `perfect`, in the simulator.

With `--crossings` it also plays every question budget at each load. The loads in
`sweep_farm/strategies/heuristics.py` are read off that table.
"""

from itertools import accumulate

import click

from benchmarks.contests import settings_with
from benchmarks.figures import show
from sweep_farm.simulator.forecast import Question, forecast
from sweep_farm.simulator.hardware import TYPICAL, Cluster
from sweep_farm.simulator.sample import Sampler
from sweep_farm.strategies.configs import PerfectConfig
from sweep_farm.strategies.heuristics import BY_BLANKS, BY_VALUES, budget_for, cpu_load

MOVES_1_MS = dict.fromkeys(("board", "hit", "flag", "check"), "1")
LATENCIES = {
    "quick": MOVES_1_MS | {"is_space_blank": "5", "get_space_value": "10"},
    "default": {},
}
CAPS = {"quick": (1, 2, 3, 4, 6, 8, 16, 32, 128), "default": (5, 10, 16, 24, 32, 64, 128, 256, 512)}
SERVERS = [
    (latency, size) for latency in LATENCIES for size in ("beginner", "intermediate", "expert")
]
EFFORT_S = 1
# The sampling error of two such short simulations.
NOISE = 5


def worst_fall(label: str, rates: list[float]) -> None:
    """The largest share by which a rate lies below an earlier one."""
    fall = max(1 - rate / best for rate, best in zip(rates, accumulate(rates, max), strict=True))
    print(f"{label}: {', '.join(f'{rate:,.0f}' for rate in rates)}")
    show("  largest fall", 100 * fall, "%", at_most=NOISE)


def growth(latency: str, size: str, solver: str) -> None:
    def rate(cap: int, workers: int) -> float:
        settings, question = (
            settings_with(size, cap, **LATENCIES[latency]),
            Question(workers=workers, solver=solver),
        )
        return forecast(settings, question, effort_s=EFFORT_S)["points_per_second"]

    label, caps = f"{size}, {latency} latencies, --solver {solver}", CAPS[latency]
    worst_fall(f"{label}, caps {caps}", [rate(cap, 2) for cap in caps])
    worst_fall(f"{label}, 1 to 8 workers", [rate(caps[-3], workers) for workers in (1, 2, 4, 8)])


def crossings(latency: str, size: str) -> None:
    budgets = list(dict.fromkeys([*BY_BLANKS.values(), *BY_VALUES.values()]))
    print(f"\n{size}, {latency} latencies: boards a second by blank/value spacing; * is chosen")
    print("load".rjust(6), *(f"{b.blank_spacing}/{b.value_spacing}".rjust(7) for b in budgets))
    for cap in CAPS[latency]:
        settings, row = settings_with(size, cap, **LATENCIES[latency]), []
        for budget in budgets:
            sampler = Sampler(PerfectConfig(budget).load(settings), settings, Cluster(cap), TYPICAL)
            rate = sampler.play_until(0.01, EFFORT_S / 2).boards_per_second
            row.append(f"{'*' * (budget == budget_for(settings, cap, 1))}{rate:.1f}".rjust(7))
        print(f"{cpu_load(settings, cap):6.2f}", *row, flush=True)


@click.command()
@click.option("--crossings", "with_crossings", is_flag=True)
def main(with_crossings):
    for latency, size in SERVERS:
        for solver in "auto", "cpsat":
            growth(latency, size, solver)
        if with_crossings:
            crossings(latency, size)


if __name__ == "__main__":
    main()
