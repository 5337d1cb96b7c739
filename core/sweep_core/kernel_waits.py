"""Waits that only the kernel sees: a thread's for a core, and data's in a socket.

Only Linux reports them.
"""

import ctypes
import sys
from contextlib import suppress
from pathlib import Path

_IPPROTO_TCP, _TCP_INFO, _LAST_DATA_RECV = 6, 11, 13  # the last is an index of 32-bit words
_TcpInfo = ctypes.c_uint32 * (_LAST_DATA_RECV + 1)
# uvloop's own `getsockopt` duplicates the descriptor, which is slow and fails at the file limit.
_getsockopt = ctypes.PyDLL(None).getsockopt if sys.platform == "linux" else None

ARE_REPORTED = _getsockopt is not None


def seconds_awaiting_a_core() -> float:
    """The calling thread's total so far; 0 where it is not reported."""
    with suppress(OSError):
        return int(Path("/proc/thread-self/schedstat").read_bytes().split()[1]) / 1e9
    return 0.0


def seconds_since_data(descriptor: int) -> float | None:
    """How long ago a TCP socket last received data, or None if the kernel cannot tell."""
    if _getsockopt is None:
        return None
    info, size = _TcpInfo(), ctypes.c_uint32(ctypes.sizeof(_TcpInfo))
    failed = _getsockopt(descriptor, _IPPROTO_TCP, _TCP_INFO, info, ctypes.byref(size))
    return None if failed or size.value < ctypes.sizeof(info) else info[_LAST_DATA_RECV] / 1000
