"""`fast` beside `blind` and `perfect`, at the default settings over real sockets."""

import click

from benchmarks.figures import show
from sweep_core.settings import Settings
from sweep_lab.contest import RunOptions, contest_stage


@click.command()
@click.option("--seconds", default=45.0, help="For fast; the other two play a third as long.")
def main(seconds):
    with contest_stage() as stage:
        fast, blind, perfect = (
            stage.play(RunOptions(seconds * share, name, workers=1), Settings())
            for name, share in (("fast", 1), ("blind", 1 / 3), ("perfect", 1 / 3))
        )
    rate = "points_per_second"
    show("fast", fast[rate], "points/s", at_least=3500)
    show("fast, against the goal", fast[rate], "points/s", at_least=4600)
    show("fast, points a board", fast["points_per_board"])
    show("fast, time a board", sum(fast["board_ms"].values()), "ms")
    show("fast, perfect boards", 100 * fast["perfect_share"], "%")
    show("blind", blind[rate], "points/s")
    show("fast over blind", fast[rate] / blind[rate], "x", at_least=1.12)
    show("perfect", perfect[rate], "points/s", at_least=2500)
    show("perfect, perfect boards", 100 * perfect["perfect_share"], "%", at_least=100)
    show("errors in all three", sum(run["errors"] for run in (fast, blind, perfect)), at_most=0)


if __name__ == "__main__":
    main()
