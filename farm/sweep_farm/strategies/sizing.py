"""Rules of thumb that fit a strategy to a server, at no cost in start-up time."""

from math import ceil, log2, sqrt

from sweep_core.settings import Settings
from sweep_core.wire import Endpoint
from sweep_farm.strategies.inquiry import Appetite
from sweep_farm.strategies.knowledge import BLANK, FLAG, HIT, MINE, VALUE

# CPU for one request on the busier side, solving included.
_REQUEST_S = 45e-6


def appetite_for(settings: Settings, boards_per_core: float) -> Appetite:
    shape = settings.shape
    mean_s = {endpoint: latency.mean_ms / 1000 for endpoint, latency in settings.latency.items()}
    if mean_s[MINE] * max(log2(shape.cells) / 2, 1) < min(mean_s[VALUE], 2 * mean_s[BLANK]):
        return Appetite(0, 0, ask_mines=True)
    blanks = shape.cells * (1 - shape.mines / shape.cells) ** 9
    blanks_help = mean_s[BLANK] < mean_s[VALUE] and blanks > shape.cells / 20
    board_s = _fixed_s(settings) + mean_s[HIT] + (mean_s[BLANK] + mean_s[VALUE]) / 2
    # Requests a cell that the CPU has time for, beyond the cell's own move.
    spare = 0.6 * board_s / (boards_per_core * shape.cells * _REQUEST_S) - 1
    if spare >= 2:
        return Appetite(blank_spacing=1 if blanks_help else 0)
    spacing = min(sqrt(2 / max(spare, 0.01)), 4.5)
    if blanks_help:
        return Appetite(spacing, 0, depth=1 if spare < 0 else 4)
    return Appetite(0, spacing, depth=1 if spare < 0 else 4)


def useful_boards(settings: Settings, workers: int, boards: int, asks: bool) -> int:
    """No more boards than keep every worker busy twice over; the rest would only queue."""
    latency = settings.latency
    board_s = _fixed_s(settings) + latency[FLAG].high_ms / 1000 + 0.005
    if asks:
        board_s += (12 * latency[HIT].mean_ms + 3 * latency[VALUE].mean_ms) / 1000
    return min(boards, workers * (2 + ceil(2 * board_s / (settings.shape.cells * _REQUEST_S))))


def _fixed_s(settings: Settings) -> float:
    latency = settings.latency
    return (latency[Endpoint.BOARD].mean_ms + latency[Endpoint.CHECK].mean_ms) / 1000
