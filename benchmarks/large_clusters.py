"""Predicted, not measured: clusters far larger than this machine, at the default latencies."""

from benchmarks.contests import settings_with
from sweep_farm.simulator.forecast import Question, forecast
from sweep_lab.predictions.calibration import stored_costs

BOARDS_A_WORKER = 100


def main():
    print("| Workers | Shards | Boards | Strategy | Points/s | Requests/s | Limit |")
    for workers, shards in ((1, 1), (100, 25), (100, 100), (1000, 250), (1000, 1000)):
        settings = settings_with(cap=BOARDS_A_WORKER * workers)
        for strategy in ("perfect", "fast"):
            answer = forecast(settings, Question(strategy, "auto", workers, shards), stored_costs())
            points, requests = (
                float(f"{answer[f'{what}_per_second']:.2g}") for what in ("points", "requests")
            )
            print(
                f"| {workers:,} | {shards:,} | {settings.max_boards:,} | `{strategy}` "
                f"| {points:,.0f} | {requests:,.0f} | {answer['limited_by']} |"
            )


if __name__ == "__main__":
    main()
