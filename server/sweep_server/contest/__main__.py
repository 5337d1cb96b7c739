"""Run a server as a child process: `python -m sweep_server.contest SOCKET_FD`.

Its variables and schedule come as a line of JSON on standard input. It ends when that is closed.
"""

import os
import socket
import sys
from dataclasses import replace
from threading import Thread

import msgspec

from sweep_core.settings import Change, from_texts
from sweep_server.contest.app import create_app
from sweep_server.contest.serving import serve


def _die_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    line = sys.stdin.readline() or sys.exit(1)
    variables, schedule = msgspec.json.decode(line, type=tuple[dict[str, str], tuple[Change, ...]])
    settings = replace(from_texts(variables), schedule=schedule)
    Thread(target=_die_with_parent, daemon=True).start()
    serve(create_app(settings), socket.socket(fileno=int(sys.argv[1])))
