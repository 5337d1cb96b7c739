"""95% confidence intervals."""

from math import sqrt
from statistics import NormalDist

Z_95 = NormalDist().inv_cdf(0.975)


def wilson_interval(wins: int, games: int) -> tuple[float, float]:
    """Bounds on a win rate, sound for few games and for rates near 0 or 1."""
    if games == 0:
        return 0.0, 1.0
    centre = wins + Z_95**2 / 2
    spread = Z_95 * sqrt(wins * (games - wins) / games + Z_95**2 / 4)
    scale = games + Z_95**2
    return max((centre - spread) / scale, 0.0), min((centre + spread) / scale, 1.0)
