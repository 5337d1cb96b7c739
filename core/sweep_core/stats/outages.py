"""An outage, as the results of runs and load tests record it."""

from collections.abc import Iterable
from typing import TypedDict


class Outage(TypedDict):
    """A stretch in which a server served nothing, in seconds from the start of the work."""

    server: str
    from_s: float
    to_s: float


def total_s(outages: Iterable[Outage]) -> float:
    return sum(each["to_s"] - each["from_s"] for each in outages)


def in_words(outage: Outage) -> str:
    return "{server} from {from_s:.1f} to {to_s:.1f} s".format_map(outage)
