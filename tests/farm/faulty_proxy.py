"""A loopback proxy that passes every request on, and mistreats some of the replies."""

import asyncio
import re
from collections import Counter
from contextlib import contextmanager, suppress
from random import Random
from threading import Thread
from urllib.parse import urlsplit

FAULTS = ("hang up", "swallow", "delay", "garble head", "garble body", "truncate", "bad gateway")


class FaultyProxy:
    """Spoils a reply as `fault_for(path)` says, if it does. `flags` counts those passed on."""

    def __init__(self, target, fault_for):
        self.flags = Counter()
        self.faults = Counter()
        self._target = urlsplit(target)
        self._fault_for = fault_for

    async def relay(self, from_client, to_client):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", self._target.port)
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            while True:
                head, body = await _read_message(from_client)
                target = head.split()[1].decode()
                if target.startswith("/flag"):
                    self.flags[target, body] += 1
                to_server.write(head + body)
                reply = await _read_message(from_server)
                if not await self._pass_back(urlsplit(target).path, *reply, to_client):
                    break
        to_client.close()
        to_server.close()

    async def _pass_back(self, path, head, body, to_client):
        fault = self._fault_for(path)
        self.faults[fault] += 1
        if fault == "delay":
            await asyncio.sleep(0.3)
        to_client.write(
            {
                "hang up": b"",
                "swallow": b"",
                "garble head": b"\xff\x00" + head[2:] + body,
                "garble body": head + b"\xff" * len(body),
                "truncate": head + body[:-3],
                "bad gateway": b"HTTP/1.1 502 Bad Gateway\r\ncontent-length: 0\r\n\r\n",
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
def faulty_proxy(target, fault_for):
    proxy = FaultyProxy(target, fault_for)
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
