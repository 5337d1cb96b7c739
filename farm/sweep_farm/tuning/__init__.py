"""Resolves `--strategy` to a strategy with its options fitted to the server."""

from sweep_farm.tuning.choice import (
    SOLVERS,
    STRATEGY_NAMES,
    StrategyChoice,
    check_strategy,
    choose_strategy,
)

__all__ = ["SOLVERS", "STRATEGY_NAMES", "StrategyChoice", "check_strategy", "choose_strategy"]
