"""Win counts of policies on the same games, with intervals for rates and their differences."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from math import sqrt
from typing import Any

from sweep_core.stats.intervals import Z_95, wilson_interval


class Scores:
    """Results by policy. `outcomes` counts games by who won them, which is all pairing needs."""

    def __init__(self, policies: int) -> None:
        self.outcomes: Counter[tuple[bool, ...]] = Counter()
        self.cpu_s = [0.0] * policies
        self.guesses = [0] * policies

    @property
    def games(self) -> int:
        return self.outcomes.total()

    def wins(self, policy: int, lost_by: int | None = None) -> int:
        return sum(
            games
            for won, games in self.outcomes.items()
            if won[policy] and (lost_by is None or not won[lost_by])
        )

    def add(self, other: "Scores") -> None:
        self.outcomes += other.outcomes
        for policy in range(len(self.cpu_s)):
            self.cpu_s[policy] += other.cpu_s[policy]
            self.guesses[policy] += other.guesses[policy]

    def summary(self, names: Sequence[str]) -> dict[str, Any]:
        """The first policy's figures, then every policy's, then every pair's."""
        policies = [self._of_policy(index, name) for index, name in enumerate(names)]
        differences = [
            {"policy": names[one], "against": names[other], **self._of_pair(one, other)}
            for one, other in combinations(range(len(names)), 2)
        ]
        return {**policies[0], "policies": policies, "differences": differences}

    def _of_policy(self, index: int, name: str) -> dict[str, Any]:
        games, wins = self.games, self.wins(index)
        return {
            "policy": name,
            "games": games,
            "wins": wins,
            "win_rate": wins / games,
            "interval": wilson_interval(wins, games),
            "cpu_ms_per_game": 1000 * self.cpu_s[index] / games,
            "guesses_per_game": self.guesses[index] / games,
        }

    def _of_pair(self, one: int, other: int) -> dict[str, Any]:
        ahead, behind = self.wins(one, lost_by=other), self.wins(other, lost_by=one)
        return {
            "only_policy_won": ahead,
            "only_against_won": behind,
            "difference": (ahead - behind) / self.games,
            "interval": paired_interval(ahead, behind, self.games),
        }


def paired_interval(ahead: int, behind: int, games: int) -> tuple[float, float]:
    """95% bounds on a difference of win rates, from the games that only one side won.

    Half a game is added to each of the four outcomes (Agresti and Min), which keeps the interval
    honest when such games are few.
    """
    games += 2
    centre = (ahead - behind) / games
    spread = Z_95 * sqrt(ahead + behind + 1 - (ahead - behind) ** 2 / games) / games
    return max(centre - spread, -1.0), min(centre + spread, 1.0)
