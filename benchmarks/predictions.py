"""Predictions beside real contests, on settings drawn at random, which nothing was fitted to."""

from dataclasses import replace
from math import ceil, exp, log
from random import Random

import click

from benchmarks.contests import settings_with
from benchmarks.figures import show
from sweep_core.cores import local_cores
from sweep_core.schedule import scheduled
from sweep_core.settings import DEFAULT_LATENCIES, SCALE, Change, latency_variable
from sweep_core.wire import Endpoint
from sweep_farm.policy import Hedge
from sweep_farm.simulator.forecast import Question, forecast
from sweep_lab.contest import RunOptions, contest_stage
from sweep_lab.predictions.calibration import calibrate, stored_costs
from sweep_lab.predictions.predictor import PredictOptions

SIZES = ("beginner", "beginner", "intermediate", "large")
STRATEGIES = ("perfect", "fast", "blind")
# A contest lasts the first of these times in which it would finish so many boards.
BOARDS_BY_SECONDS = {20: 2000, 40: 1000, 60: 600}


def between(rng, low, high):
    return exp(rng.uniform(log(low), log(high)))


def drawn_case(rng, number):
    """In turn, few boards at long waits and many at short ones, so that both limits are met."""
    is_crowded, size = number % 2, rng.choice(SIZES)
    scale = round(between(rng, 0.05, 1) if is_crowded else between(rng, 0.5, 3), 2)
    cells = between(rng, 5_000, 25_000) if is_crowded else between(rng, 400, 1_600)
    boards = max(round(cells / settings_with(size).shape.cells), 2)
    latencies = {}
    for endpoint, latency in DEFAULT_LATENCIES.items():
        its_scale = scale * between(rng, 0.5, 2)
        latencies[str(endpoint)] = str(latency.scaled(round(its_scale, 3)))
    workers, shards = rng.choice([(1, 1), (1, 1), (2, 1), (2, 2)])
    question = Question(STRATEGIES[number // 2 % 3], workers=workers, shards=shards)
    return f"{size} | {boards} | {scale}", settings_with(size, boards, **latencies), question


def realistic_case(rng, number):
    """Draw until a contest has so many boards that its own luck, under a long tail, is about 2%."""
    while True:
        name, plain, question = drawn_case(rng, number)
        seed = rng.random()
        for duration_s, least_boards in BOARDS_BY_SECONDS.items():
            asked = replace(question, duration_s=duration_s)
            features, settings, asked = made_realistic(Random(seed), plain, asked)
            answer = forecast(settings, asked, effort_s=0.3)
            if answer["score"] / answer["points_per_board"] >= least_boards:
                return f"{name} | {features}", settings, asked


def plain_case(rng, number):
    name, settings, question = drawn_case(rng, number)
    return f"{name} | plain", settings, replace(question, duration_s=20)


def made_realistic(rng, settings, question):
    """Give a case a tail and errors; most get a pool; some a brownout, a hedge or a timeout."""
    kind, stretch = rng.choice(["percentiles", "exponential", "samples"]), between(rng, 3, 12)
    variables, notes = {"ERRORS__ALL": f"{between(rng, 0.3, 10):.1f}%"}, []
    for endpoint, latency in settings.latency.items():
        if ms := round(1000 * latency.mean, 3):
            variables[latency_variable(endpoint)] = {
                "percentiles": f"p50={ms},p99={stretch * ms:.3f}",
                "exponential": f"exp:{ms}",
                "samples": f"samples:{0.8 * ms:.3f}*50,{ms}*45,{stretch * ms:.3f}*5",
            }[kind]
    notes += [kind if kind == "exponential" else f"{kind} (tail {stretch:.0f}x)"]
    notes += [f"{variables['ERRORS__ALL']} errors"]
    if rng.random() < 0.7:
        # From far too few to just enough for moves alone, or for some questions too.
        handlers = round(settings.max_boards * settings.shape.cells * between(rng, 0.05, 1))
        variables["APP__HANDLERS"] = handlers
        notes.append(f"{handlers:,} handlers")
        if rng.random() < 0.3:
            variables["APP__QUEUE"] = queue = round(handlers * between(rng, 1, 8))
            notes.append(f"queue of {queue:,}")
    settings = settings.changed(variables)
    if rng.random() < 0.25:
        third_s = question.duration_s / 3
        brownout = Change(third_s, {SCALE: "4"}), Change(2 * third_s, {SCALE: "1"}, third_s / 2)
        settings = scheduled(settings, brownout)
        notes.append("a brownout")
    if rng.random() < 0.5 and question.strategy == "perfect":
        question = replace(question, hedge=Hedge(rng.choice([75, 90, 95])))
        notes.append(f"hedge {question.hedge}")
    if rng.random() < 0.3:
        timeout_ms = ceil(1000 * settings.latency[Endpoint.IS_SPACE_BLANK].quantile(0.9))
        question = replace(question, timeout_s=timeout_ms / 1000)
        notes.append(f"timeout {timeout_ms} ms")
    return ", ".join(notes), settings, question


@click.command()
@click.option("--seed", default=22, help="Of the settings. The model was shaped with others.")
@click.option("--count", default=12, help="Of settings.")
@click.option("--plain", is_flag=True, help="Uniform waits, no errors and no limit on handlers.")
@click.option("--stored", is_flag=True, help="Use the last calibration.")
def main(seed, count, plain, stored):
    rng = Random(seed)
    print(
        "| Board | Boards | Latencies, times the default | Server and options | Strategy "
        "| Workers, shards | Limit | Predicted | Measured | Error |"
    )
    with contest_stage(most_workers=2) as stage:
        costs, errors = stored_costs() if stored else calibrate(stage), []
        for number in range(count):
            name, settings, asked = (plain_case if plain else realistic_case)(rng, number)
            asked = replace(asked, cores=local_cores())
            answer = forecast(settings, asked, costs, effort_s=PredictOptions.effort_s)
            predicted = answer["points_per_second"]
            options = RunOptions(
                asked.duration_s,
                asked.strategy,
                workers=asked.workers,
                shards=asked.shards,
                timeout_s=asked.timeout_s,
                hedge=asked.hedge,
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
    show("predictions: mean error", 100 * sum(map(abs, errors)) / len(errors), "%", at_most=4)


if __name__ == "__main__":
    main()
