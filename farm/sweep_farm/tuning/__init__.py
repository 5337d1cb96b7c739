"""The built-in strategies, and the way from a strategy's name to its instances."""

from sweep_farm.tuning.choice import (
    SOLVERS,
    STRATEGY_NAMES,
    StrategyChoice,
    check_strategy,
    choose_strategy,
)

__all__ = ["SOLVERS", "STRATEGY_NAMES", "StrategyChoice", "check_strategy", "choose_strategy"]
