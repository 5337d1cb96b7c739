"""Resolves `--strategy` to something that every worker can load. It imports no solver."""

from dataclasses import dataclass
from difflib import get_close_matches
from math import inf

from sweep_core.errors import InputError
from sweep_core.settings import Settings
from sweep_farm.policy import REQUESTS_A_CELL, USUAL_POLICY, RequestPolicy
from sweep_farm.simulator.hardware import Cluster
from sweep_farm.strategies.configs import (
    BlindConfig,
    FastConfig,
    PerfectConfig,
    SerialConfig,
    StrategyConfig,
)
from sweep_farm.strategies.heuristics import budget_for, with_copies
from sweep_farm.strategies.queries import QueryBudget
from sweep_farm.strategies.user_class import UserClass
from sweep_farm.strategies.user_file import UserFile
from sweep_farm.strategy import StrategyFactory
from sweep_farm.tuning.search import choose_auto, choose_fast

STRATEGY_NAMES = ("perfect", "fast", "auto", "serial", "blind")
SOLVERS = ("auto", "cpsat")

# A built-in's name, a `file.py:Class`, or a class.
StrategySpec = str | UserClass

_RETUNE_RATIO = 1.25
_SLIGHT_WAIT_S = 0.001
_FEWEST_QUESTIONS = QueryBudget(blank_spacing=4.5, value_spacing=0, depth=1)


@dataclass(frozen=True)
class StrategyChoice:
    """A strategy, the boards to keep outstanding, and the reason if a search chose them."""

    name: str
    config: StrategyConfig
    boards: int
    reason: str = ""

    def load(self, settings: Settings) -> StrategyFactory:
        """Return the strategy's factory. Imports and warm-up are slow: call it before timing."""
        return self.config.load(settings)


def check_strategy(spec: StrategySpec, solver: str = "auto") -> None:
    """Raise `InputError` unless `spec` names a built-in, or is a user's strategy that loads."""
    if _name(spec, solver) is None and isinstance(spec, str):
        UserFile.read(spec).find_class()


def choose_strategy(
    spec: StrategySpec,
    settings: Settings,
    *,
    solver: str = "auto",
    workers: int,
    shards: int,
    boards: int,
    policy: RequestPolicy = USUAL_POLICY,
    connections: float = inf,
    searches: bool = True,
) -> StrategyChoice:
    """Resolve `spec` to a strategy that is fitted to the server and the cluster.

    `boards` is the most that may be outstanding, over all `workers` and server `shards`, and
    `connections` the most that may be open. Unless it `searches`, which takes seconds, `fast` and
    `auto` get the way of playing that usually wins.
    """
    name, cpsat_only = _name(spec, solver), solver == "cpsat"
    workers, shards = min(workers, boards), min(shards, boards)
    cluster = Cluster(boards, workers, shards)
    match name:
        case None:
            config = UserFile.read(spec) if isinstance(spec, str) else spec
            return StrategyChoice(str(spec).strip(), config, boards)
        case "blind":
            return StrategyChoice(name, BlindConfig(), boards)
        case "serial":
            perfect = PerfectConfig(_FEWEST_QUESTIONS, cpsat_only)
            return StrategyChoice(name, SerialConfig(perfect), boards)
        case "fast" | "auto" if not (searches or cpsat_only):
            return StrategyChoice(name, FastConfig(), boards)
        case "fast":
            return StrategyChoice(name, *choose_fast(settings, cluster, policy))
        case "auto" if searches:
            return StrategyChoice(name, *choose_auto(settings, cluster, policy, cpsat_only))
    budget = budget_for(settings, boards, min(workers, shards), cpsat_only)
    # With `--hedge`, the user has said when a question gets a copy.
    if not policy.hedge and connections >= REQUESTS_A_CELL * settings.shape.cells * boards:
        budget = with_copies(budget, settings, boards, min(workers, shards))
    return StrategyChoice(name, PerfectConfig(budget, cpsat_only), boards)


def needs_retuning(chosen_for: Settings, now: Settings) -> bool:
    """Whether settings have moved so far that another strategy, or its options, may be better."""

    def levels(settings: Settings) -> list[float]:
        waits_s = [latency.mean + _SLIGHT_WAIT_S for latency in settings.latency.values()]
        served = [1 - share for share in settings.error_share.values()]
        return [*waits_s, *served, settings.handlers or inf]

    pairs = zip(levels(chosen_for), levels(now), strict=True)
    is_far = any(max(pair) > _RETUNE_RATIO * min(pair) for pair in pairs)
    return is_far or now.max_boards != chosen_for.max_boards


def _name(spec: StrategySpec, solver: str) -> str | None:
    """The built-in that `spec` names, or None for a user's strategy."""
    if solver not in SOLVERS:
        raise InputError(f"{solver!r} is not a solver; use {' or '.join(SOLVERS)}")
    if isinstance(spec, UserClass):
        return None
    typed = spec.strip().lower()
    if (typed, solver) == ("fast", "cpsat"):
        raise InputError("fast plays by probabilities, which CP-SAT cannot give; drop --solver")
    if typed in STRATEGY_NAMES:
        return typed
    if any(mark in typed for mark in (".py", ":", "/")):
        return None
    hint = "".join(f" did you mean {name}?" for name in get_close_matches(typed, STRATEGY_NAMES, 1))
    known = f"{', '.join(STRATEGY_NAMES)} or path/to/file.py:Class"
    raise InputError(f"{spec!r} is not a strategy;{hint or f' use {known}'}")
