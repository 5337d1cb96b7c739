"""Whether more boards or workers ever lower the score of `perfect`, in the simulator.

With `--crossings` it also plays every tier of questions at each load. The tiers in
`sweep_farm/strategies/heuristics.py` are read off that table.
"""

from itertools import accumulate

import click

from benchmarks.contests import NO_LATENCY, settings_with
from benchmarks.figures import show
from sweep_core.settings import Settings
from sweep_farm.simulator.forecast import Question, forecast
from sweep_farm.simulator.hardware import FREE, TYPICAL, Cluster, Costs
from sweep_farm.simulator.sample import Sampler, SampleStats
from sweep_farm.strategies.configs import PerfectConfig
from sweep_farm.strategies.heuristics import Tier, cpu_load, tiers_for

MOVES_1_MS = dict.fromkeys(("board", "hit", "flag", "check"), "1")
LATENCIES = {
    "quick": MOVES_1_MS | {"is_space_blank": "5", "get_space_value": "10"},
    "slow-hit": {"hit": "60,140", "is_space_blank": "20,40", "get_space_value": "50,90"},
    "default": {},
}
CAPS = {
    "quick": (1, 2, 3, 4, 6, 8, 16, 32, 128),
    "slow-hit": (4, 8, 16, 24, 32, 48, 96, 192, 384),
    "default": (5, 10, 16, 24, 32, 64, 128, 256, 512),
}
SERVERS = [
    (latency, size) for latency in LATENCIES for size in ("beginner", "intermediate", "expert")
]
EFFORT_S = 2
# The sampling error of two such simulations.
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
    def play(tier: Tier, settings: Settings, costs: Costs) -> SampleStats:
        factory, cluster = PerfectConfig(tier.budget).load(settings), Cluster(settings.max_boards)
        return Sampler(factory, settings, cluster, costs).play_until(0.01, EFFORT_S / 2)

    tiers = tiers_for(settings_with(size, **LATENCIES[latency]))
    print(f"\n{size}, {latency} latencies: each tier's boards a second, and its load")
    print(
        " " * 10, *(f"{t.budget.blank_spacing}/{t.budget.value_spacing}".rjust(14) for t in tiers)
    )
    slow_hits = settings_with(size, 1, **NO_LATENCY | {"hit": "600,1400", "flag": "600,1400"})
    print("hit rounds", *(f"{play(tier, slow_hits, FREE).board_s:14.1f}" for tier in tiers))
    for cap in CAPS[latency]:
        settings = settings_with(size, cap, **LATENCIES[latency])
        rates = ((play(t, settings, TYPICAL), cpu_load(settings, cap, t)) for t in tiers)
        cells = (f"{stats.boards_per_second:.1f} at {load:.2f}" for stats, load in rates)
        print(f"cap {cap:<6}", *(cell.rjust(14) for cell in cells), flush=True)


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
