"""A loopback proxy that mistreats some requests and replies."""

import asyncio
import re
from collections import Counter
from contextlib import contextmanager, suppress
from random import Random
from threading import Thread
from time import monotonic
from urllib.parse import urlsplit

FAULTS = ("hang up", "swallow", "delay", "garble head", "garble body", "truncate", "bad gateway")
# These keep the request from the server, and answer in its place.
REJECTIONS = {
    "drop": b"",
    "502": b"HTTP/1.1 502 Bad Gateway\r\ncontent-length: 0\r\n\r\n",
    "503": b"HTTP/1.1 503 Service Unavailable\r\ncontent-length: 4\r\n\r\nbusy",
    "400": b"HTTP/1.1 400 Bad Request\r\ncontent-length: 2\r\n\r\nno",
    "400 in JSON": b'HTTP/1.1 400 Bad Request\r\ncontent-length: 15\r\n\r\n{"detail":"no"}',
    "401": b"HTTP/1.1 401 Unauthorized\r\ncontent-length: 0\r\n\r\n",
    "308": b"HTTP/1.1 308 Permanent Redirect\r\nlocation: https://localhost/new\r\n"
    b"content-length: 0\r\n\r\n",
    "429": b"HTTP/1.1 429 Too Many Requests\r\nretry-after: 1\r\ncontent-length: 0\r\n\r\n",
}
EARLY_HINTS = b"HTTP/1.1 103 Early Hints\r\nlink: </a.css>; rel=preload\r\n\r\n"


class FaultyProxy:
    """Does what `fault_for(path)` says: one of `FAULTS` or `REJECTIONS`, "early hints", or None.

    `flags` counts those passed on, and `log` has each request's time, fault and bytes.
    """

    def __init__(self, target, fault_for, idle_s):
        self.log = []
        self._idle_s = idle_s
        self.flags = Counter()
        self.faults = Counter()
        self._target = urlsplit(target)
        self._fault_for = fault_for

    async def relay(self, from_client, to_client):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", self._target.port)
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            while True:
                head, body = await asyncio.wait_for(_read_message(from_client), self._idle_s)
                target = head.split()[1].decode()
                fault = self._fault_for(urlsplit(target).path)
                self.faults[fault] += 1
                self.log.append((monotonic(), fault, head + body))
                if fault == "drop":
                    break
                if fault == "early hints":
                    to_client.write(EARLY_HINTS)
                elif fault in REJECTIONS:
                    to_client.write(REJECTIONS[fault])
                    continue
                if target.startswith("/flag"):
                    self.flags[target, body] += 1
                to_server.write(head + body)
                reply = await _read_message(from_server)
                if not await self._pass_back(fault, *reply, to_client):
                    break
        to_client.close()
        to_server.close()

    async def _pass_back(self, fault, head, body, to_client):
        if fault == "delay":
            await asyncio.sleep(0.3)
        to_client.write(
            {
                "hang up": b"",
                "swallow": b"",
                "garble head": b"\xff\x00" + head[2:] + body,
                "garble body": head + b"\xff" * len(body),
                "truncate": head + body[:-3],
                "bad gateway": REJECTIONS["502"],
            }.get(fault, head + body)
        )
        return fault not in ("hang up", "truncate")


async def _read_message(stream):
    head = await stream.readuntil(b"\r\n\r\n")
    length = re.search(rb"content-length: *(\d+)", head, re.IGNORECASE)
    return head, await stream.readexactly(int(length[1]) if length else 0)


def at_random(share, faults, paths=None):
    rng = Random(1)

    def fault_for(path):
        applies = (paths is None or path in paths) and rng.random() < share
        return rng.choice(faults) if applies else None

    return fault_for


@contextmanager
def faulty_proxy(target, fault_for=lambda _: None, idle_s=None):
    """With `idle_s`, it closes a connection that has been idle for that long."""
    proxy = FaultyProxy(target, fault_for, idle_s)
    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        server = runner.run(asyncio.start_server(proxy.relay, "127.0.0.1", 0, backlog=2048))
        proxy.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        loop = runner.get_loop()
        thread = Thread(target=loop.run_forever)
        thread.start()
        try:
            yield proxy
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            server.close()
