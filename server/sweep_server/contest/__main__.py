"""Run a server as a child process: `python -m sweep_server.contest SOCKET_FD`.

Its variables come as one line of JSON on standard input, and it lives only while that stays open.
"""

import json
import os
import socket
import sys
from threading import Thread

from sweep_core.settings import parse_settings
from sweep_server.contest.serving import serve


def _die_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    settings = parse_settings(json.loads(sys.stdin.readline() or sys.exit(1)))
    Thread(target=_die_with_parent, daemon=True).start()
    serve(settings, socket.socket(fileno=int(sys.argv[1])))
