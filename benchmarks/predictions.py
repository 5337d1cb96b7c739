"""Predictions beside real contests, on settings that calibration does not play."""

from dataclasses import replace

import click

from benchmarks.contests import NO_LATENCY, settings_with
from benchmarks.figures import show
from sweep_farm.simulator.forecast import Question, forecast
from sweep_lab.calibration import calibrate, stored_costs
from sweep_lab.contest import RunOptions, contest_stage, local_cores

QUICK = dict.fromkeys(NO_LATENCY, "2,6")
CHEAP = dict.fromkeys(("is_space_blank", "get_space_value"), "60,90")
CASES = [
    ("10 boards", settings_with(cap=10), Question("perfect")),
    ("hits 10-30 ms", settings_with(hit="10,30"), Question("fast")),
    ("hits 100 ms, 15 boards", settings_with(hit="100", cap=15), Question("perfect")),
    ("questions 60-90 ms", settings_with(**CHEAP), Question("perfect")),
    ("deals 150 ms, 12 boards", settings_with(board="150", cap=12), Question("blind")),
    ("large", settings_with("large"), Question("perfect")),
    ("30 boards", settings_with(cap=30), Question("fast", workers=2, shards=2)),
    ("120 boards", settings_with(cap=120), Question("blind")),
    ("300 boards", settings_with(cap=300), Question("fast")),
    ("latencies 2-6 ms, 80 boards", settings_with(cap=80, **QUICK), Question("perfect")),
    ("no latency, intermediate", settings_with("intermediate", **NO_LATENCY), Question("perfect")),
    ("latencies 2-6 ms, 30 boards", settings_with(cap=30, **QUICK), Question("blind", workers=2)),
    ("latencies 2-6 ms, large", settings_with("large", cap=10, **QUICK), Question("perfect")),
]


@click.command()
@click.option("--seconds", default=20.0, help="Of each real contest.")
@click.option("--first", default=0, help="Begin at this case, with the stored calibration.")
@click.option("--count", default=len(CASES), help="Of cases.")
def main(seconds, first, count):
    print("| Settings | Strategy | Workers, shards | Limit | Predicted | Measured | Error |")
    with contest_stage(most_workers=2) as stage:
        costs, errors = stored_costs() if first else calibrate(stage), []
        for name, settings, asked in CASES[first : first + count]:
            asked = replace(asked, duration_s=seconds, cores=local_cores())
            predicted = forecast(settings, asked, costs)["points_per_second"]
            options = RunOptions(
                seconds, asked.strategy, workers=asked.workers, shards=asked.shards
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
