"""What a board waits for and who proves its cells, in the words of the summary and the pages."""

from sweep_farm.driver.summary import RunSummary
from sweep_farm.strategy import ENGINE_NAMES
from sweep_farm.worker.path import Part
from sweep_lab.display.wording import counted, percent

PART_NAMES: dict[str, str] = {
    Part.SERVER: "queueing at the server",
    Part.HANDLERS: "one of the server's handlers",
    Part.NETWORK: "the network",
    Part.CONNECTIONS: "a connection",
    Part.WORKER: "the worker",
    Part.STRATEGY: "the strategy and its solver",
    Part.PAUSES: "the strategy's Wake and Think",
    Part.MACHINE: "a core for the worker",
    Part.RETRIES: "sending again",
    Part.UNKNOWN: "unknown",
}


def proved_in_words(run: RunSummary) -> str:
    """Which engine was first to prove how many cells; empty if the strategy reported none."""
    shares = {e: min(boards / (run.boards or 1), 1) for e, boards in run.proved_boards.items()}
    return "; ".join(
        f"{counted(cells, 'cell')} by {ENGINE_NAMES.get(engine, engine)}"
        + (f", on {percent(shares[engine])} of the boards" if shares.get(engine) else "")
        for engine, cells in run.proved.items()
        if cells
    )
