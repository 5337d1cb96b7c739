"""The time that exact probabilities take: python -m benchmarks.probabilities [POSITIONS.jsonl[.gz]]

Without a file, the positions are those at which single numbers prove nothing more, from games of
its own. A file whose lines carry `p`, the probabilities by row, is also checked against them.
"""

import gzip
import json
import sys
from pathlib import Path
from random import Random
from time import perf_counter

import numpy as np

from benchmarks.figures import show
from sweep_core.game.classic import ClassicGame
from sweep_core.game.geometry import BEGINNER, EXPERT, INTERMEDIATE, Shape
from sweep_core.game.layout import Layout
from sweep_core.game.position import COVERED, Position
from sweep_core.solver import analyse, policy_named, warm_up
from sweep_lab.classic.files import read_positions

SHAPES = (BEGINNER, INTERMEDIATE, EXPERT, Shape(30, 16, 130), Shape(50, 50, 500))
REPEATS = 21


def stuck_position(shape: Shape, rng: Random) -> Position:
    """One of the places in a game where `rules` would guess. Safe cells are opened to get on."""
    stuck: list[Position] = []
    while not stuck:
        game = ClassicGame(Layout.random(shape, rng, shape.blocks[0]))
        game.reveal(0)
        while not game.over:
            reveal, _, risk = policy_named("rules").choose(position := game.position())
            if risk:
                stuck.append(position)
                safe = [cell for cell in range(shape.cells) if not game.layout.is_mine[cell]]
                reveal = (rng.choice([cell for cell in safe if game.view[cell] == COVERED]),)
            for cell in reveal:
                game.reveal(cell)
    return rng.choice(stuck)


def milliseconds(position: Position) -> float:
    times = []
    for _ in range(REPEATS):
        started = perf_counter()
        analyse(position)
        times.append(perf_counter() - started)
    return 1000 * float(np.median(times))


def check_against(path: Path, positions: list[Position]) -> None:
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as lines:
        given = [json.loads(line).get("p") for line in lines if line.strip()]
    if all(given):
        pairs = zip(positions, given, strict=True)
        worst = max(abs(analyse(position).p - np.ravel(p)).max() for position, p in pairs)
        show("largest difference from the file's probabilities", worst, at_most=1e-9)


def huge_boards() -> None:
    shape, rng = Shape(200, 200, 10_000), Random(0)
    layout = Layout.random(shape, rng)
    for revealed in 0.1, 0.35, 0.7:
        view = bytes(
            COVERED if is_mine or rng.random() > revealed else value
            for is_mine, value in zip(layout.is_mine, layout.values, strict=True)
        )
        started = perf_counter()
        kind = "exact" if analyse(Position(shape, view)).exact else "estimated"
        show(f"{shape}, {revealed:.0%} of safe cells shown: {kind}", perf_counter() - started, "s")


def main() -> None:
    warm_up()
    if sys.argv[1:]:
        positions = read_positions(path := Path(sys.argv[1]), None)
        check_against(path, positions)
    else:
        rng = Random(0)
        positions = [stuck_position(shape, rng) for shape in SHAPES for _ in range(40)]
    exact = sum(analyse(position).exact for position in positions)
    show("positions counted exactly", exact, at_least=len(positions))
    times = [milliseconds(position) for position in positions]
    show("analyse(), median position", float(np.median(times)), "ms", at_most=0.1)
    show("analyse(), 99th percentile", float(np.percentile(times, 99)), "ms", at_most=2)
    show("analyse(), slowest position", max(times), "ms")
    huge_boards()


if __name__ == "__main__":
    main()
