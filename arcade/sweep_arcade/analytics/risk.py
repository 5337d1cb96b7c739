"""The solver's view of a position: the risk overlay, moves' ratings, and their calibration."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse

from sweep_arcade.analytics.figures import ratio
from sweep_arcade.board import Board
from sweep_arcade.record import Action
from sweep_core.game.geometry import Cell
from sweep_core.game.position import COVERED, FLAGGED, Position
from sweep_core.solver import Analysis, analyse

# Cells times positions. An expert game needs a hundredth of the first, which pays for every
# position; past it, only reveals that no earlier position proved safe are analysed.
THOROUGH_BUDGET = 15_000_000
TOTAL_BUDGET = 150_000_000

TOUCHING = np.ones((3, 3), bool)
BINS = 10
_LEAST_CHANCE = 1e-12


def overlay(position: Position) -> dict[str, Any]:
    """Each covered cell's chance of being a mine, by row."""
    analysis, width = analyse(position), position.shape.width
    # Rounding must not pass a near-certainty off as a proof.
    p = np.where(np.isin(analysis.p, (0, 1)), analysis.p, analysis.p.round(4).clip(1e-4, 0.9999))
    risks = [
        risk if shown in (COVERED, FLAGGED) else None
        for risk, shown in zip(p.tolist(), position.cells, strict=True)
    ]
    rows = [risks[start : start + width] for start in range(0, len(risks), width)]
    return {"exact": analysis.exact, "risk": rows}


@dataclass
class Rating:
    """A move's rating. The first four fields are for reveals; the rest describe the position."""

    verdict: Literal["proven_safe", "known_mine", "uncertain", "unrated"] | None = None
    risk: float | None = None
    risk_source: Literal["proof", "exact", "heuristic"] | None = None
    regret: float | None = None
    safe_options: int | None = None
    frontier: int | None = None
    largest_component: int | None = None


class Calibration:
    """Scores forecasts that a cell is safe against what it held."""

    def __init__(self) -> None:
        self._counts, self._forecast, self._safe = np.zeros((3, BINS))
        self._squared_error = self._log_loss = 0.0

    def add(self, forecasts: NDArray[np.float64], was_safe: NDArray[np.bool_]) -> None:
        # Rounded, so that a forecast on a bin's edge falls the same way on every machine.
        bins = np.minimum((forecasts * BINS).round(9).astype(int), BINS - 1)
        self._counts += np.bincount(bins, minlength=BINS)
        self._forecast += np.bincount(bins, forecasts, BINS)
        self._safe += np.bincount(bins, was_safe, BINS)
        self._squared_error += float(((forecasts - was_safe) ** 2).sum())
        chance_of_outcome = np.where(was_safe, forecasts, 1 - forecasts)
        self._log_loss -= float(np.log(chance_of_outcome.clip(_LEAST_CHANCE)).sum())

    def summary(self) -> dict[str, Any]:
        total = int(self._counts.sum())
        bins = zip(self._counts.tolist(), self._forecast.tolist(), self._safe.tolist(), strict=True)
        return {
            "count": total,
            "brier": ratio(self._squared_error, total),
            "log_loss": ratio(self._log_loss, total),
            "expected_error": ratio(float(abs(self._forecast - self._safe).sum()), total),
            "bins": [
                {"count": int(n), "forecast": ratio(forecast, n), "observed": ratio(safe, n)}
                for n, forecast, safe in bins
            ],
        }


class Rater:
    """Rates the moves on one board. It sees the layout only to score its forecasts."""

    def __init__(self, board: Board) -> None:
        self.chosen, self.all_rated = Calibration(), Calibration()
        self._board = board
        self._spent = 0
        self._proven_safe: set[Cell] = set()
        self._latest: tuple[Analysis, tuple[int, int]] | None = None

    def rate(self, action: Action, cell: Cell) -> Rating:
        """Rate a move that is about to be played."""
        is_reveal = action is Action.REVEAL
        is_open_question = is_reveal and cell not in self._proven_safe
        if not self._latest and self._spent < (
            TOTAL_BUDGET if is_open_question else THOROUGH_BUDGET
        ):
            self._latest = self._analyse()
        if not self._latest:
            if is_open_question:
                return Rating("unrated")
            return Rating("proven_safe", 0.0, "proof", 0.0) if is_reveal else Rating()
        analysis, frontier = self._latest
        unflagged = np.frombuffer(self._board.game.view, np.uint8) == COVERED
        options = analysis.p[unflagged]
        rating = Rating(None, None, None, None, int((options == 0).sum()), *frontier)
        if is_reveal:
            self._rate_reveal(rating, analysis, cell, float(options.min()))
        return rating

    def played(self, action: Action) -> None:
        if action is not Action.FLAG:  # flags are no evidence
            self._latest = None
        if action is Action.UNDO:
            self._proven_safe.clear()

    def _analyse(self) -> tuple[Analysis, tuple[int, int]]:
        position = self._board.position()
        analysis = analyse(position)
        self._spent += position.shape.cells
        self._proven_safe.update(analysis.safe)
        self._score(self.all_rated, analysis, np.flatnonzero((analysis.p > 0) & (analysis.p < 1)))
        return analysis, frontier_sizes(position)

    def _rate_reveal(self, rating: Rating, analysis: Analysis, cell: Cell, lowest: float) -> None:
        rating.risk = risk = float(analysis.p[cell])
        if risk in (0, 1):
            rating.verdict, rating.risk_source = "known_mine" if risk else "proven_safe", "proof"
        else:
            rating.verdict = "uncertain"
            rating.risk_source = "exact" if analysis.exact else "heuristic"
            self._score(self.chosen, analysis, np.array([cell]))
        if analysis.exact or (risk in (0, 1) and lowest == 0):
            rating.regret = round(risk - lowest, 12)

    def _score(self, calibration: Calibration, analysis: Analysis, cells: Any) -> None:
        is_mine = np.frombuffer(self._board.game.layout.is_mine, bool)
        calibration.add(1 - analysis.p[cells], ~is_mine[cells])


def frontier_sizes(position: Position) -> tuple[int, int]:
    """How many covered cells touch a number, and the most of them that numbers tie together."""
    shape = position.shape
    is_number = np.frombuffer(position.cells, np.uint8).reshape(shape.height, -1) < COVERED
    rows, cols = np.nonzero(~is_number & ndimage.binary_dilation(is_number, TOUCHING))
    if not len(rows):
        return 0, 0
    # A graph that joins each frontier cell to the numbers in its 3x3 block.
    down, across = np.divmod(np.arange(9), 3)
    touching, slot = np.nonzero(np.pad(is_number, 1)[rows[:, None] + down, cols[:, None] + across])
    numbers = (rows[touching] + down[slot] - 1) * shape.width + cols[touching] + across[slot] - 1
    nodes = len(rows) + np.unique(numbers, return_inverse=True)[1]
    size = int(nodes.max()) + 1
    graph = sparse.csr_array((np.ones(len(nodes)), (touching, nodes)), shape=(size, size))
    _, components = sparse.csgraph.connected_components(graph, directed=False)
    return len(rows), int(np.bincount(components[: len(rows)]).max())
