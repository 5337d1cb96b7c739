"""How often, and how fast, each opponent clears its board from a central opening:
python -m benchmarks.arcade_opponents [GAMES]
"""

import sys
from statistics import fmean
from time import process_time

from benchmarks.figures import show
from sweep_arcade.board import Board
from sweep_arcade.match import CADENCE_MS, RACE_SHAPES
from sweep_arcade.opponent import plan
from sweep_arcade.record import Action, Level
from sweep_core.game.geometry import EXPERT, Shape
from sweep_core.solver import warm_up
from sweep_core.stats.intervals import wilson_interval


def measure(shape: Shape, level: Level, games: int, at_least: float | None) -> None:
    centre = shape.cell(shape.width // 2, shape.height // 2)
    clear_s, thinking_s = [], []
    for seed in map(str, range(games)):
        started = process_time()
        moves = plan(shape, level, seed, centre)
        thinking_s.append(process_time() - started)
        board = Board(shape, seed)
        for move in (Action.REVEAL, centre), *moves:
            board.play(*move)
        if board.game.won:
            clear_s.append(len(moves) * CADENCE_MS / 1000)
    low, high = wilson_interval(len(clear_s), games)
    title = f"{shape}, {level}: cleared of {games:,} ({low:.1%} to {high:.1%})"
    show(title, 100 * len(clear_s) / games, "%", at_least=at_least)
    if clear_s:
        show(f"{shape}, {level}: mean time to clear", fmean(clear_s), "s")
    if at_least:
        show(f"{shape}, {level}: CPU before the clock starts, mean", 1000 * fmean(thinking_s), "ms")
        show(f"{shape}, {level}: CPU before the clock starts, most", 1000 * max(thinking_s), "ms")


def main() -> None:
    games = int(sys.argv[1]) if sys.argv[1:] else 500
    warm_up()
    for shape in RACE_SHAPES:
        for level in Level:
            has_target = (shape, level) == (EXPERT, Level.BEST)
            measure(shape, level, 10 * games if has_target else games, 50 if has_target else None)


if __name__ == "__main__":
    main()
