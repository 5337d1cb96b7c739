"""Spares a short-lived process most of the garbage collector's work."""

import atexit
import gc


def collect_less() -> None:
    """Collect rarely, and not at exit. Otherwise that is a fifth of the time that imports take."""
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
