"""Run by every Python that the tests start. Collecting garbage is a fifth of its imports' time."""

import atexit
import gc

gc.set_threshold(50_000)
atexit.register(gc.freeze)
