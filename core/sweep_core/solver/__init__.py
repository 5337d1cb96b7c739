"""What a position proves, how likely each cell is to be a mine, and what to play.

Names load on first use, so that the light modules here can be imported without Numba or OR-Tools.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sweep_core.solver.analysis import Analysis, ImpossiblePositionError, analyse
    from sweep_core.solver.formats import parse_position
    from sweep_core.solver.policies import policy_named, warm_up
    from sweep_core.solver.policy import POLICY_NAMES, Decision, Policy

__all__ = [
    "POLICY_NAMES",
    "Analysis",
    "Decision",
    "ImpossiblePositionError",
    "Policy",
    "analyse",
    "parse_position",
    "policy_named",
    "warm_up",
]

_MODULE_OF = {
    "Analysis": "analysis",
    "ImpossiblePositionError": "analysis",
    "analyse": "analysis",
    "parse_position": "formats",
    "policy_named": "policies",
    "warm_up": "policies",
    "POLICY_NAMES": "policy",
    "Decision": "policy",
    "Policy": "policy",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
        return globals()[name]
