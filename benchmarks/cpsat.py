"""What CP-SAT's proofs cost and earn: python -m benchmarks.cpsat [POSITIONS.jsonl[.gz]]

The target for a proof holds for a file's positions. It also times positions like those of
`benchmarks.probabilities`, size by size, since a proof's cost grows with the clues.
"""

import gc
from pathlib import Path
from random import Random
from time import thread_time
from unittest.mock import patch

import click

from benchmarks.contests import NO_LATENCY, settings_with
from benchmarks.figures import show
from benchmarks.probabilities import SHAPES, stuck_position
from sweep_core.game.position import Position
from sweep_core.solver import analyse, cpsat
from sweep_core.solver.knowledge import Knowledge
from sweep_farm.simulator.forecast import Question, forecast
from sweep_lab.classic.files import read_positions
from sweep_lab.contest import RunOptions, Stage, contest_stage


def complete_proofs(what: str, positions: list[Position], most_ms: float | None = None) -> None:
    """From a position's raw clues, with no other engine's help, and checked against counting."""
    problems = [Knowledge(position, settled=False).problem() for position in positions]
    cpsat.prove(*problems[0])
    gc.collect()
    gc.freeze()  # as a worker does
    started = thread_time()
    proofs = [cpsat.prove(*problem) for problem in problems]
    mean_ms = 1000 * (thread_time() - started) / len(proofs)
    right = sum(
        (set(proof.safe), set(proof.mines), proof.complete) == (set(a.safe), set(a.mines), True)
        for proof, a in zip(proofs, map(analyse, positions), strict=True)
    )
    show(f"a complete proof, mean of {len(proofs)} in {what}", mean_ms, "ms", at_most=most_ms)
    show("  the same cells as counting proves", right, at_least=len(proofs))


def by_default(stage: Stage, seconds: float) -> None:
    run = stage.play(RunOptions(seconds, workers=1), settings_with())
    boards = run["boards"]
    show(f"perfect, {boards:,} boards", run["points_per_second"], "points/s", at_least=2900)
    show("  perfect boards", 100 * run["perfect_share"], "%", at_least=100)
    first = 100 * run["proved_boards"]["cpsat"] / boards
    show("  boards where CP-SAT was first to prove a cell", first, "%", at_least=50)
    show("  such cells", run["proved"]["cpsat"] / boards, "a board")
    show("  CP-SAT's CPU", 1000 * run["solver_seconds"]["cpsat"] / boards, "ms a board")
    show("  the worker's CPU", 1000 * run["worker_cpu_s"] / boards, "ms a board")


def cpsat_alone(stage: Stage, seconds: float) -> None:
    for size, cap, duration_s, most_ms in (
        ("beginner", 5, seconds / 3, 20),
        ("expert", 5, 15, 150),
        ("80x80/1600", 1, 15, 10_000),
    ):
        options = RunOptions(duration_s, solver="cpsat", workers=1)
        run = stage.play(options, settings_with(size, cap))
        boards, least = run["boards"], 2750 if size == "beginner" else None
        what = f"--solver cpsat, {size}, {boards:,} boards"
        show(what, run["points_per_second"], "points/s", at_least=least)
        show("  perfect boards", 100 * run["perfect_share"], "%", at_least=100)
        solving_ms = 1000 * run["solver_seconds"]["cpsat"] / boards
        show("  CP-SAT's CPU", solving_ms, "ms a board", at_most=most_ms)
        show("  the worker's CPU", 1000 * run["worker_cpu_s"] / boards, "ms a board")


def need_for_listing() -> None:
    """A busy worker in the simulator: as it is, with no complete prover, and with CP-SAT as one."""
    for name, settings in {
        "50 boards": settings_with(cap=50),
        "200 boards": settings_with(cap=200),
        "200 boards, no latency": settings_with(cap=200, **NO_LATENCY),
    }.items():

        def rate(settings=settings) -> float:
            return forecast(settings, Question(), effort_s=8, precision=0)["points_per_second"]

        show(f"simulated, {name}, listing layouts", listing := rate(), "points/s")
        with patch("sweep_farm.strategies.prover.can_list", lambda *_: False):
            show("  with propagation alone", 100 * rate() / listing, "% of that")
        with patch("sweep_farm.cpu_gauge.CpuGauge.has_spare", lambda _: True):
            show("  with CP-SAT in its place", 100 * rate() / listing, "% of that")


@click.command()
@click.argument("file", required=False, type=Path)
@click.option("--seconds", default=300.0, help="For the default; --solver cpsat gets a third.")
def main(file, seconds):
    rng = Random(0)
    if file:
        complete_proofs(file.name, read_positions(file, None), most_ms=3)
    for shape in SHAPES:
        complete_proofs(str(shape), [stuck_position(shape, rng) for _ in range(24)])
    with contest_stage() as stage:
        by_default(stage, seconds)
        cpsat_alone(stage, seconds)
    need_for_listing()


if __name__ == "__main__":
    main()
