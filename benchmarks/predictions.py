"""Predictions beside real contests, on settings drawn at random, which nothing was fitted to."""

from dataclasses import replace
from math import exp, log
from random import Random

import click

from benchmarks.contests import settings_with
from benchmarks.figures import show
from sweep_core.settings import DEFAULT_LATENCIES
from sweep_farm.simulator.forecast import Question, forecast
from sweep_lab.contest import RunOptions, contest_stage
from sweep_lab.predictions.calibration import calibrate, stored_costs
from sweep_lab.runtime.cores import local_cores

SIZES = ("beginner", "beginner", "intermediate", "large")
STRATEGIES = ("perfect", "fast", "blind")


def drawn_case(rng, number):
    """In turn, few boards at long waits and many at short ones, so that both limits are met."""

    def between(low, high):
        return exp(rng.uniform(log(low), log(high)))

    is_crowded, size = number % 2, rng.choice(SIZES)
    scale = round(between(0.05, 1) if is_crowded else between(0.5, 3), 2)
    cells = between(5_000, 25_000) if is_crowded else between(400, 1_600)
    boards = max(round(cells / settings_with(size).shape.cells), 2)
    latencies = {}
    for endpoint, latency in DEFAULT_LATENCIES.items():
        its_scale = scale * between(0.5, 2)
        latencies[str(endpoint)] = str(latency.scaled(round(its_scale, 3)))
    workers, shards = rng.choice([(1, 1), (1, 1), (2, 1), (2, 2)])
    question = Question(STRATEGIES[number // 2 % 3], workers=workers, shards=shards)
    return f"{size} | {boards} | {scale}", settings_with(size, boards, **latencies), question


@click.command()
@click.option("--seconds", default=20.0, help="Of each real contest.")
@click.option("--seed", default=3, help="Of the settings. The model was shaped with 1, 2 and 100.")
@click.option("--count", default=12, help="Of settings.")
@click.option("--stored", is_flag=True, help="Use the last calibration.")
def main(seconds, seed, count, stored):
    rng = Random(seed)
    print(
        "| Board | Boards | Latencies, times the default | Strategy | Workers, shards | Limit "
        "| Predicted | Measured | Error |"
    )
    with contest_stage(most_workers=2) as stage:
        costs, errors = stored_costs() if stored else calibrate(stage), []
        for name, settings, asked in (drawn_case(rng, number) for number in range(count)):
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
