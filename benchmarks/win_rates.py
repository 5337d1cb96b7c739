"""Win rates and CPU at the classic game: python -m benchmarks.win_rates [GAMES]

The targets for win rates are for 100,000 games, which take about ten minutes. The default run is
too short to judge them. The policy's constants were fitted on other games than these.
"""

import sys

from benchmarks.figures import show
from sweep_core.game.geometry import NAMED_SHAPES
from sweep_core.solver import policy_named, warm_up
from sweep_farm.classic.games import Dealer, play_batch

TARGETS = {"beginner": 91.6, "intermediate": 78.2, "expert": 41.0}
GAMES_TO_JUDGE = 100_000


def main() -> None:
    games = int(sys.argv[1]) if sys.argv[1:] else 10_000
    warm_up()
    for board, target in TARGETS.items():
        scores = play_batch(Dealer(NAMED_SHAPES[board]), [policy_named("best")], range(games))
        summary = scores.summary(["best"])
        low, high = summary["interval"]
        what, rate = f"{board}: won of {games:,} ({low:.2%} to {high:.2%})", summary["win_rate"]
        if games >= GAMES_TO_JUDGE:
            show(what, 100 * rate, "%", at_least=target)
        else:
            show(what, 100 * rate, f"% (target {target}; too few games to judge)")
        most_ms = 14 if board == "expert" else None
        show(f"{board}: CPU a game", summary["cpu_ms_per_game"], "ms", at_most=most_ms)


if __name__ == "__main__":
    main()
