"""A `sweepfarm … --ui` command in the background, and its page's feed without a browser."""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from threading import Thread
from typing import Any, Self
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

_open = build_opener(ProxyHandler({})).open


def wait_for(condition: Callable[[], Any], within_s: float = 90) -> Any:
    deadline = time.monotonic() + within_s
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return found


def request(url: str, body: object = None, **headers: str) -> tuple[int, str]:
    """The status and text of a GET, or of a POST of `body`: as it is if bytes, or else as JSON."""
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    try:
        with _open(Request(url, data, headers), timeout=30) as reply:
            return reply.status, reply.read().decode()
    except HTTPError as error:
        return error.code, error.read().decode()


class FeedReader:
    """Keeps `seconds` and `parts` as an open page does."""

    def __init__(self, address: str) -> None:
        self.seconds: list[dict[str, Any]] = []
        self.parts: dict[str, Any] = {}
        Thread(target=self._read, args=[address], daemon=True).start()

    def _read(self, address: str) -> None:
        with suppress(OSError, HTTPException), _open(f"{address}events") as lines:
            for line in lines:
                if line.startswith(b"data: "):
                    event = json.loads(line[6:])
                    self.seconds[event["first"] :] = event["seconds"]
                    self.parts |= event["parts"]


class LiveCommand:
    """Runs the command with `--ui` during its block, with the results in `folder`."""

    def __init__(self, *arguments: str, folder: Path, env: Mapping[str, str] = {}) -> None:
        self.folder, self._log = folder, folder.with_suffix(".log")
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "sweep_lab", *arguments, "--ui", f"--out={folder}"],
                env={**os.environ, **env},
                stdout=log,
                stderr=log,
            )

    def __enter__(self) -> Self:
        def printed() -> re.Match[str] | None:
            assert self.process.poll() is None, self.output
            return re.search(r"Live page (\S+)\n", self.output)

        self.address: str = wait_for(printed)[1]
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    @property
    def output(self) -> str:
        return self._log.read_text()

    @property
    def summary(self) -> Any:
        return json.loads((self.folder / "summary.json").read_text())

    def steer(self, **variables: object) -> tuple[int, str]:
        return request(f"{self.address}steer", {"variables": variables})
