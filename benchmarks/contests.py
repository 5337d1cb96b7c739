"""Settings by short names, for the benchmarks of strategies and predictions."""

from sweep_core.game.geometry import parse_shape
from sweep_core.settings import Settings, latency_variable, parse_settings
from sweep_core.wire import Endpoint

NO_LATENCY = dict.fromkeys(map(str, Endpoint), "0")


def settings_with(size: str = "beginner", cap: int = 5, **latencies: str) -> Settings:
    """`latencies` are by endpoint, as in `hit="200"`."""
    shape = parse_shape(size)
    return parse_settings(
        {
            "BOARD__LENGTH": shape.width,
            "BOARD__HEIGHT": shape.height,
            "BOARD__MINES": shape.mines,
            "APP__MAX_BOARDS": cap,
            **{latency_variable(Endpoint(name)): text for name, text in latencies.items()},
        }
    )
