"""A way of playing as plain data, which can travel to a worker and be loaded there."""

from dataclasses import dataclass
from functools import partial
from typing import Protocol

from sweep_core.settings import Settings
from sweep_farm.strategies.inquiry import Appetite
from sweep_farm.strategies.yardsticks import Blind, Serial
from sweep_farm.strategy import StrategyFactory


class Recipe(Protocol):
    """Its `str` says how it plays."""

    def load(self, settings: Settings) -> StrategyFactory: ...


@dataclass(frozen=True)
class FlagAll:
    def __str__(self) -> str:
        return "blind (flag every cell)"

    def load(self, settings: Settings) -> StrategyFactory:
        return Blind


@dataclass(frozen=True)
class NeverGuess:
    appetite: Appetite
    cpsat_only: bool = False

    def __str__(self) -> str:
        return f"perfect ({self.appetite})"

    def load(self, settings: Settings) -> StrategyFactory:
        from sweep_farm.strategies.perfect import load_perfect

        return load_perfect(settings, self.appetite, self.cpsat_only)


@dataclass(frozen=True)
class OneAtATime:
    inner: Recipe

    def __str__(self) -> str:
        return f"{self.inner}, one request at a time"

    def load(self, settings: Settings) -> StrategyFactory:
        return partial(Serial, inner=self.inner.load(settings))
