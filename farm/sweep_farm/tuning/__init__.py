"""Resolves `--strategy` to a strategy with its options fitted to the server."""

from sweep_farm.strategies.user_class import UserClass
from sweep_farm.tuning.choice import (
    SOLVERS,
    STRATEGY_NAMES,
    StrategyChoice,
    StrategySpec,
    check_strategy,
    choose_strategy,
    needs_retuning,
)

__all__ = [
    "SOLVERS",
    "STRATEGY_NAMES",
    "StrategyChoice",
    "StrategySpec",
    "UserClass",
    "check_strategy",
    "choose_strategy",
    "needs_retuning",
]
