"""One TCP connection to a Mine Hunter host."""

import socket

from sweep_core.hunter.frames import FrameReader, M, frame
from sweep_core.hunter.mine_pb2 import MineAction

MAX_STATE_BYTES = 2**20  # the largest board's has 66,000


class Link:
    def __init__(self, host: str, port: int, timeout_s: float) -> None:
        self._socket = socket.create_connection((host, port), timeout_s)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._frames = FrameReader(MAX_STATE_BYTES)
        self._is_mid_reply = False

    def __enter__(self) -> "Link":
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    def send(self, move: MineAction) -> None:
        self._socket.sendall(frame(move))
        self._is_mid_reply = False

    def receive(self, kind: type[M]) -> M:
        while (message := self._frames.take(kind)) is None:
            # A host that writes its reply in parts holds the next back until the last is
            # acknowledged, which Linux would put off for 40 ms.
            if self._is_mid_reply and hasattr(socket, "TCP_QUICKACK"):
                self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
            if not (data := self._socket.recv(2**16)):
                raise ConnectionError("it closed the connection")
            self._frames.feed(data)
            self._is_mid_reply = True
        return message
