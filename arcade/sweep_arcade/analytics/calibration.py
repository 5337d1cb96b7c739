"""How well forecasts of safety came true."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep_arcade.analytics.figures import ratio

BINS = 10
_LEAST_CHANCE = 1e-12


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
