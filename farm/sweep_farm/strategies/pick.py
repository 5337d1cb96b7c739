"""From `--strategy` to something that every worker can load. Light to import."""

from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial

from sweep_core.errors import InputError
from sweep_core.settings import Settings
from sweep_farm.strategies.inquiry import Appetite
from sweep_farm.strategies.sizing import appetite_for
from sweep_farm.strategies.user_file import UserFile
from sweep_farm.strategies.yardsticks import Blind, Serial
from sweep_farm.strategy import StrategyFactory

STRATEGY_NAMES = ("perfect", "serial", "blind")
SOLVERS = ("auto", "cpsat")


@dataclass(frozen=True)
class Pick:
    """A way to play: what it is called, why it was chosen, and how many boards it wants."""

    name: str
    reason: str
    boards: int
    recipe: Appetite | UserFile | None = None
    cpsat_only: bool = False

    def load(self, settings: Settings) -> StrategyFactory:
        """Does every slow import and warm-up, so call it before the clock starts."""
        settings.shape.neighbours  # noqa: B018 - builds the tables
        if isinstance(self.recipe, UserFile):
            return self.recipe.load()
        if self.recipe is None:
            return Blind
        from sweep_farm.strategies.perfect import Perfect

        perfect = partial(Perfect, appetite=self.recipe, cpsat_only=self.cpsat_only)
        return partial(Serial, inner=perfect) if self.name == "serial" else perfect


def check_strategy(spec: str) -> None:
    """Raises `InputError` unless `spec` is a built-in's name or a `file.py:Class` that loads."""
    if _name(spec) is None:
        UserFile.read(spec).load()


def pick_strategy(
    spec: str, settings: Settings, *, solver: str = "auto", workers: int, shards: int, boards: int
) -> Pick:
    """`boards` is the most that may be outstanding, over all `workers` and server `shards`."""
    if solver not in SOLVERS:
        raise InputError(f"{solver!r} is not a solver; use {' or '.join(SOLVERS)}")
    name, cpsat_only = _name(spec), solver == "cpsat"
    cores = min(workers, shards)
    if name is None:
        user_file = UserFile.read(spec)
        return Pick(spec.strip(), "", boards, user_file)
    if name == "serial":
        return Pick(name, "", boards, Appetite(4.5, 0, depth=1), cpsat_only)
    if name == "blind":
        return Pick(name, "", boards)
    return Pick(name, "", boards, appetite_for(settings, boards / cores), cpsat_only)


def _name(spec: str) -> str | None:
    """The built-in that `spec` names, or None for a file."""
    typed = spec.strip().lower()
    if typed in STRATEGY_NAMES:
        return typed
    if any(mark in typed for mark in (".py", ":", "/")):
        return None
    hint = "".join(f" did you mean {name}?" for name in get_close_matches(typed, STRATEGY_NAMES, 1))
    known = f"{', '.join(STRATEGY_NAMES)} or path/to/file.py:Class"
    raise InputError(f"{spec!r} is not a strategy;{hint or f' use {known}'}")
