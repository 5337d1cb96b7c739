"""What a board waits for, in the words of the report and the live page."""

from sweep_farm.worker.path import Part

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
