"""How kernels are compiled, and where the machine code is kept."""

import fcntl
import logging
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import config, event
from numpy.typing import NDArray

from sweep_core.files import user_cache

Bytes = NDArray[np.uint8]
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

_NICEST = 19

_Function = TypeVar("_Function", bound=Callable[..., Any])
_HERE = Path(__file__).parent


@cache
def cache_folder(package: Path = _HERE) -> Path | None:
    """The user's own cache folder for this exact source, or None if nowhere can be written.

    Numba alone notices an edit to a kernel's own file, but not to that of a kernel it calls,
    so the source is all of the kernel's `package`, and all of this one.
    """
    paths = sorted({*package.glob("*.py"), *_HERE.glob("*.py")})
    sources = b"".join(path.read_bytes() for path in paths)
    name = f"kernels-{sha256(sources).hexdigest()[:16]}"
    homes = (
        Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache(), "sweepfarm"),
        Path(tempfile.gettempdir(), f"sweepfarm-{os.getuid()}"),
    )
    for home in filter(Path.is_absolute, homes):
        with suppress(OSError):
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            # What is cached gets executed, so a folder that another user made is no place for it.
            if home.lstat().st_uid in (os.getuid(), 0):
                (home / name).mkdir(exist_ok=True)
                if os.access(home / name, os.W_OK):
                    return home / name
    return None


def kernel(function: _Function) -> _Function:
    """Compile `function` at its first call, cache it on disk, and run it without the GIL."""
    folder = cache_folder(Path(function.__code__.co_filename).parent)
    users_folder = vars(config)["CACHE_DIR"]
    vars(config)["CACHE_DIR"] = str(folder)  # Numba reads it here, and never again for this one
    try:
        options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        return cast(_Function, numba.njit(cache=folder is not None, **options)(function))
    finally:
        vars(config)["CACHE_DIR"] = users_folder


@contextmanager
def one_process_at_a_time() -> Iterator[None]:
    """Lock the cache, so that workers that start together share one compilation."""
    with ((folder / "lock") if (folder := cache_folder()) else Path(os.devnull)).open("w") as lock:
        with suppress(OSError):  # a file system without locks only costs time
            if os.nice(0) < _NICEST:  # one that gets only idle time would keep the others waiting
                fcntl.flock(lock, fcntl.LOCK_EX)
        yield


class _CompileNotice(event.Listener):
    """Logs once that Numba is compiling. Loading from the cache raises no event."""

    given = False

    def on_start(self, event: Any) -> None:
        if not self.given and event.data["dispatcher"].__module__.startswith("sweep_"):
            self.given = True
            logging.getLogger(__name__).warning("Compiling with Numba; later runs skip this wait.")

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
