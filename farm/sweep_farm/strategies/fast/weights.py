"""The weights and parameters of `fast`. `python -m benchmarks.tune_fast` fits them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep_core.latency import Latency

# The share of replies that a plan waits for. It leaves out the far end of a long tail.
NEARLY_ALL = 0.995
_STEPS = 64

# Three multipliers depend on features of the board and the cell. They scale the price of time,
# the value of clearing doubt, and the cost of hitting a mine.
TIME_COST, INFO_VALUE, MINE_COST = range(3)

WEIGHTS = {
    # Of the board:
    "always": (-0.41, -1.62, 0.93),
    "its age": (-0.26, -0.08, 0.22),
    "its doubt": (-0.11, 0.29, 0.31),
    "the share of that which hits in flight will clear": (-0.28, 0.08, 0.11),
    "it may still be perfect": (-0.47, 0.25, 0.09),
    # Of the cell:
    "the doubt around it": (0, -0.65, 0.11),
    "the chance of no new mine around it": (0, 0.97, -0.27),
    "a hit in flight will give a clue about it": (0, -0.07, 0.39),
    "its risk": (0, -0.07, -0.04),
    "it is on an edge": (0, 0.2, -0.03),
    "the values known around it": (0, -0.45, -0.13),
    "the share of its neighbours' doubt that no hit in flight will clear": (0, 0.58, -0.21),
}
FEATURES, BOARD_FEATURES = len(WEIGHTS), 5


def answered_shares(*latencies: Latency) -> NDArray[np.float64]:
    """For each latency, the share answered by each even step from 0 to `NEARLY_ALL`'s wait."""
    shares, rows = np.linspace(0, 1, 4 * _STEPS + 1), []
    for latency in latencies:
        waits_s = [latency.quantile(share * NEARLY_ALL) for share in shares]
        rows.append(np.interp(np.linspace(0, waits_s[-1], _STEPS + 1), waits_s, shares))
    return np.array(rows)


class Params(NamedTuple):
    """The server's latencies and the strategy's prices, for the kernels. Numbers are floats."""

    hit_mean_s: float
    hit_span_s: float
    flag_span_s: float
    answered: NDArray[np.float64]
    """The `answered_shares` of hits and, in a second row, of flags. Each covers its span."""
    second_price: float
    """Points that the board's slot could earn in a second on another board."""
    request_price: float
    """Points that a request's CPU could earn on another board."""
    bonus: float
    """What a perfect board is expected to add."""
    flag_at_s: float
    """Flags go out early, when they add no time: a later hit clears a wrong one."""
    asking_s: float
    """Until then the answers to questions are awaited, and nothing is risked."""

    overlap: float = 0.1
    """The share of a cell's doubt that a hit beside it leaves."""
    own_doubt: float = -0.32
    """What a cell's own doubt counts for, beside its neighbours'."""
    crowding: float = 1.62
    """What a mine adds to the expected value of a neighbour."""
    bonus_fade: float = 0.29
    """How quickly doubt makes a perfect board unlikely."""
    bonus_share: float = 0.65
    """How much of the bonus the remaining hits share among them."""
    bonus_risk: float = 2.3
    """How much of the bonus a mine would cost."""
