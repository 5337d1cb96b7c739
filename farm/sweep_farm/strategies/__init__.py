"""The built-in strategies, and the way from a strategy's name to its instances."""

from sweep_farm.strategies.pick import (
    SOLVERS,
    STRATEGY_NAMES,
    Pick,
    check_strategy,
    pick_strategy,
)

__all__ = ["SOLVERS", "STRATEGY_NAMES", "Pick", "check_strategy", "pick_strategy"]
