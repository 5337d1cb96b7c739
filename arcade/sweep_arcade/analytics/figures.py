"""Ratios and distributions."""

from collections.abc import Sequence

import numpy as np

_PERCENTILES = 50, 90, 95, 99
_STATISTICS = "sum", "min", "max", "mean", "sd", *(f"p{percent}" for percent in _PERCENTILES)


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def distribution(values: Sequence[float]) -> dict[str, float | None]:
    """Summary statistics, with interpolated percentiles and the population's deviation."""
    if not values:
        return {"count": 0, **dict.fromkeys(_STATISTICS)}
    data = np.array(values, dtype=float)
    found = data.sum(), data.min(), data.max(), data.mean(), data.std()
    figures = map(float, (*found, *np.percentile(data, _PERCENTILES)))
    return {"count": len(values), **dict(zip(_STATISTICS, figures, strict=True))}
