"""Predictions beside real contests, on settings that calibration does not play."""

from dataclasses import replace

import click

from benchmarks.contests import NO_LATENCY, settings_with
from benchmarks.figures import show
from sweep_farm.simulator.forecast import Question, forecast
from sweep_lab.calibration import calibrate, stored_costs
from sweep_lab.contest import RunOptions, contest_stage, local_cores

QUICK = dict.fromkeys(NO_LATENCY, "1,3")
CHEAP = dict.fromkeys(("is_space_blank", "get_space_value"), "20,50")
# By cap. Few boards give a noisy score, and many take a while to open their connections.
LONGER = {5: 1.25, 200: 2}
CASES = [
    ("defaults", settings_with(), Question("perfect")),
    ("defaults", settings_with(), Question("fast")),
    ("hits 200 ms, 20 boards", settings_with(hit="200", cap=20), Question("perfect")),
    ("questions 20-50 ms", settings_with(**CHEAP), Question("perfect")),
    ("checks 300 ms, 20 boards", settings_with(check="300", cap=20), Question("fast")),
    ("intermediate", settings_with("intermediate"), Question("blind")),
    ("expert", settings_with("expert"), Question("perfect")),
    ("20 boards", settings_with(cap=20), Question("fast", workers=2, shards=2)),
    ("200 boards", settings_with(cap=200), Question("blind")),
    ("200 boards", settings_with(cap=200), Question("fast")),
    ("latencies 1-3 ms, 50 boards", settings_with(cap=50, **QUICK), Question("perfect")),
    ("no latency, expert", settings_with("expert", **NO_LATENCY), Question("perfect")),
    ("latencies 1-3 ms, 40 boards", settings_with(cap=40, **QUICK), Question("blind", workers=2)),
    ("latencies 1-3 ms, mega", settings_with("mega", **QUICK), Question("perfect")),
]


@click.command()
@click.option("--seconds", default=4.0, help="Of each real contest; some play longer.")
@click.option("--first", default=0, help="Begin at this case, with the stored calibration.")
@click.option("--count", default=len(CASES), help="Of cases.")
def main(seconds, first, count):
    print("| Settings | Strategy | Workers, shards | Limit | Predicted | Measured | Error |")
    with contest_stage(most_workers=2) as stage:
        costs, errors = stored_costs() if first else calibrate(stage), []
        for name, settings, asked in CASES[first : first + count]:
            duration_s = seconds * LONGER.get(settings.max_boards, 1)
            asked = replace(asked, duration_s=duration_s, cores=local_cores())
            predicted = forecast(settings, asked, costs)["points_per_second"]
            options = RunOptions(
                duration_s, asked.strategy, workers=asked.workers, shards=asked.shards
            )
            run = stage.play(options, settings)
            errors.append(predicted / run["points_per_second"] - 1)
            print(
                f"| {name} | `{asked.strategy}` | {asked.workers}, {asked.shards} "
                f"| {run['limited_by']} | {predicted:,.0f} | {run['points_per_second']:,.0f} "
                f"| {errors[-1]:+.1%} |",
                flush=True,
            )
    show("predictions: worst error", 100 * max(map(abs, errors)), "%", at_most=10)
    show("predictions: mean error", 100 * sum(map(abs, errors)) / len(errors), "%")


if __name__ == "__main__":
    main()
