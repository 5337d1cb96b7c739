"""Score against workers where CPU is not the limit, and the driver's load against request rate."""

from benchmarks.figures import show
from sweep_core.settings import parse_settings
from sweep_core.wire import Endpoint
from sweep_lab.contest import RunOptions, Stage, contest_stage

BOARDS_EACH = 4
# Three times the default waits: eight workers and the server then fit in two cores with room.
SLOW = {
    **{f"LATENCY__{name}": "60,150" for name in ("BOARD", "HIT", "FLAG", "CHECK")},
    "LATENCY__IS_SPACE_BLANK": "600,900",
    "LATENCY__GET_SPACE_VALUE": "1800,2700",
    "LATENCY__IS_SPACE_A_MINE": "18000,27000",
    "APP__SEED": 1,
}


def scaling(stage: Stage) -> None:
    alone = None
    for workers, seconds in ((1, 60), (2, 30), (4, 30), (8, 30)):
        settings = parse_settings(SLOW | {"APP__MAX_BOARDS": BOARDS_EACH * workers})
        summary = stage.play(RunOptions(seconds, workers=workers), settings)
        rate = summary["points_per_second"]
        alone = alone or rate
        show(f"{workers} workers, limited by {summary['limited_by']}", rate, "points/s")
        if workers > 1:
            show("  of linear", 100 * rate / (alone * workers), "%", at_least=90)


def driver_load(stage: Stage) -> None:
    for wait_ms, boards in ((200, 1), (20, 2), (0, 50)):
        waits = {f"LATENCY__{endpoint.name}": wait_ms for endpoint in Endpoint}
        settings = parse_settings(waits | {"APP__MAX_BOARDS": boards})
        summary = stage.play(RunOptions(8, "blind", workers=1), settings)
        share = 100 * summary["driver_cpu_s"] / summary["duration_s"]
        show(f"driver at {summary['requests_per_second']:,.0f} requests/s", share, "% of a core")


if __name__ == "__main__":
    with contest_stage(most_workers=8) as started:
        driver_load(started)
        scaling(started)
