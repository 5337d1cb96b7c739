"""The load generator beside hey, wrk and plain Locust: its cost, and its honesty in a stall.

`python -m benchmarks.generators [url] [realistic] [locustfile] [stall]` runs the parts named; by
default, all. It needs Linux, two cores, and nginx, hey and wrk. The server has one core and the
tool the other. Requests are counted by the server, and CPU time covers all of a tool's processes.
"""

import asyncio
import json
import multiprocessing
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.request import urlopen

import psutil

from benchmarks.figures import show
from sweep_core.settings import parse_settings
from sweep_lab.runtime.servers import local_server

SERVER_CORE, TOOL_CORE = 0, 1
USERS = 50
SETTLE_S, MEASURED_S, ROUNDS = 1, 4, 3
OPEN_RATES = 45_000, 60_000, 75_000, 90_000
STALL_FROM_S, STALL_S, REPLY_S, STALL_TEST_S, STALL_RATE = 4, 2, 0.01, 10, 200

SWEEPFARM = sys.executable, "-m", "sweep_lab", "load", "--json"
LOCUST = sys.executable, "-m", "locust", "--headless", "--only-summary", "--loglevel=ERROR"
NGINX = """
daemon off; master_process off; pid nginx.pid; events {{ worker_connections 16000; }}
http {{
    access_log off; keepalive_requests 1000000000;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
    scgi_temp_path .;
    server {{
        listen 127.0.0.1:{port} backlog=4096;
        location / {{ default_type application/json; return 200 '{{"name":"tea","price":3}}'; }}
        location /status {{ stub_status; }}
    }}
}}
"""
LOCUSTFILE = """
import locust

class Visitor(locust.{kind}):
    wait_time = locust.{pause}

    @locust.task
    def look(self):
        self.client.get("/item")
"""


class Speed(NamedTuple):
    per_second: float
    per_cpu_second: float


def on_core(core: int, *command: object) -> list[str]:
    return ["taskset", "-c", str(core), *map(str, command)]


@contextmanager
def nginx() -> Iterator[tuple[str, Callable[[], int]]]:
    """Its URL, and a function that gives its count of requests."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    Path("nginx.conf").write_text(NGINX.format(port=port))
    command = on_core(SERVER_CORE, "nginx", "-p", Path.cwd(), "-e", "errors", "-c", "nginx.conf")

    def requests() -> int:
        with urlopen(f"{url}/status") as reply:
            return int(reply.read().split()[9])

    with subprocess.Popen(command) as process:
        try:
            time.sleep(0.5)
            yield url, requests
        finally:
            process.kill()


def speed_of(command: Sequence[object], requests: Callable[[], int]) -> Speed:
    """Measure a stretch in the middle of a tool's run, which is then stopped."""

    def reading() -> tuple[float, int, float]:
        family = [tool := psutil.Process(process.pid), *tool.children(recursive=True)]
        return time.monotonic(), requests(), sum(sum(each.cpu_times()[:2]) for each in family)

    quiet: Any = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    idle = requests()
    with subprocess.Popen(on_core(TOOL_CORE, *command), **quiet) as process:
        while requests() < idle + 1000:
            assert process.poll() is None, command
            time.sleep(0.1)
        time.sleep(SETTLE_S)
        before = reading()
        time.sleep(MEASURED_S)
        seconds, count, cpu_s = (new - old for old, new in zip(before, reading(), strict=True))
        process.terminate()
    return Speed(count / seconds, count / cpu_s)


def medians(commands: dict[str, Sequence[object]], requests: Callable[[], int]) -> dict[str, Speed]:
    """Each tool's median over rounds in which they take turns."""
    rounds = [[speed_of(each, requests) for each in commands.values()] for _ in range(ROUNDS)]
    return {
        name: Speed(*map(median, zip(*speeds, strict=True)))
        for name, speeds in zip(commands, zip(*rounds, strict=True), strict=True)
    }


def result_of(*arguments: object) -> dict[str, Any]:
    done = subprocess.run(on_core(TOOL_CORE, *SWEEPFARM, *arguments), capture_output=True)
    return json.loads(done.stdout)


def locustfile_of(kind: str, pause: str = "constant(0)") -> str:
    Path(name := f"{kind.lower()}.py").write_text(LOCUSTFILE.format(kind=kind, pause=pause))
    return name


def plain_locust(file: str, url: str, users: int = USERS) -> tuple[object, ...]:
    return *LOCUST, "-f", file, "-H", url, "-u", users, "-r", users


def url() -> None:
    with nginx() as (server, requests):
        item = f"{server}/item"
        tools = {
            "sweepfarm load --url": (*SWEEPFARM, "--url", item, "--users", USERS),
            "hey": ("hey", "-z", "30s", "-c", USERS, item),
            "wrk": ("wrk", "-t1", f"-c{USERS}", "-d30s", item),
            "Locust's FastHttpUser": plain_locust(locustfile_of("FastHttpUser"), server),
        }
        found = medians(tools, requests)
        for name, speed in found.items():
            show(f"{name}, {USERS} connections", speed.per_cpu_second, "/CPU s")
        ours, hey = (found[each].per_cpu_second for each in ("sweepfarm load --url", "hey"))
        show("  ours over hey's", ours / hey, "times", at_least=2)
        highest = 0
        for rate in OPEN_RATES:
            test = result_of("--url", item, "--rate", rate, "--duration", 10)
            if not test["passed"]:
                break
            highest = rate
            show(
                f"open model at {rate:,}/s: the generator's core", 100 * test["generator_cpu"], "%"
            )
            show("  p99", test["p99_ms"], "ms")
        show("the highest of these rates that was valid", highest, "/s", at_least=OPEN_RATES[0])


def realistic() -> None:
    """With the default latencies, which spread the replies out, and so with many users."""
    with local_server(parse_settings({"APP__MAX_BOARDS": 100_000})) as server:
        os.sched_setaffinity(server.pids[0], [SERVER_CORE])

        def requests() -> int:
            with urlopen(f"{server.urls[0]}/stats") as reply:
                return json.load(reply)["requests"]

        command = *SWEEPFARM, "--server", server.urls[0]
        tools = {
            "2,000 users": (*command, "--users", 2000),
            "a rate of 25,000": (*command, "--rate", 25_000),
        }
        for name, speed in medians(tools, requests).items():
            show(f"realistic, {name}", speed.per_cpu_second, "/CPU s", at_least=35_000)


def locustfile() -> None:
    with nginx() as (server, requests):
        for kind in ("FastHttpUser", "HttpUser"):
            file = locustfile_of(kind)
            ours = *SWEEPFARM, "--locustfile", file, "--server", server, "--users", USERS
            found = medians(
                {"plain Locust": plain_locust(file, server), "sweepfarm": ours}, requests
            )
            for name, speed in found.items():
                show(f"a locustfile of {kind} under {name}", speed.per_second, "/s")
            share = found["sweepfarm"].per_second / found["plain Locust"].per_second
            show("  ours as a share", 100 * share, "%", at_least=90)


def serve_with_a_stall(listener: socket.socket) -> None:
    """Answer after `REPLY_S`, but begin on nothing during one stall."""
    first: list[float] = []

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while await reader.readuntil(b"\r\n\r\n"):
                first[:] = first or [time.monotonic()]
                into_stall_s = time.monotonic() - first[0] - STALL_FROM_S
                await asyncio.sleep(
                    REPLY_S + (STALL_S - into_stall_s) * (0 <= into_stall_s < STALL_S)
                )
                writer.write(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok")

    async def serve() -> None:
        await (await asyncio.start_server(answer, sock=listener, backlog=1024)).serve_forever()

    os.sched_setaffinity(0, [SERVER_CORE])
    asyncio.run(serve())


@contextmanager
def stalling_server() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        fork = multiprocessing.get_context("fork")
        (process := fork.Process(target=serve_with_a_stall, args=[listener])).start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            process.kill()


def stall() -> None:
    # The slowest 1% of the requests are those due in the stall's first hundredth of the test.
    by_hand_ms = 1000 * (STALL_S - STALL_TEST_S / 100 + REPLY_S)
    show(f"p99 by hand, with a stall of {STALL_S} s in {STALL_TEST_S}", by_hand_ms, "ms")
    users = 10
    pause = f"constant_throughput({STALL_RATE / users})"
    files = {kind: locustfile_of(kind, pause) for kind in ("FastHttpUser", "HttpUser")}
    loads = {"--url": ("--url", "/item")} | {k: ("--locustfile", f) for k, f in files.items()}
    for name, load in loads.items():
        with stalling_server() as server:
            test = result_of(
                *load, "--server", server, "--rate", STALL_RATE, "--duration", STALL_TEST_S
            )
        show(f"p99 of {name}", test["p99_ms"], "ms")
        show("  its error", 100 * abs(test["p99_ms"] / by_hand_ms - 1), "%", at_most=5)
    with stalling_server() as server:
        command = (
            *plain_locust(files["FastHttpUser"], server, users),
            "-t",
            STALL_TEST_S,
            "--csv=plain",
        )
        subprocess.run(on_core(TOOL_CORE, *command), capture_output=True, stdin=subprocess.DEVNULL)
    headings, *_, total = (
        line.split(",") for line in Path("plain_stats.csv").read_text().splitlines()
    )
    show(
        f"p99 of plain Locust, {users} users at that rate",
        float(total[headings.index("99%")]),
        "ms",
    )


PARTS = {"url": url, "realistic": realistic, "locustfile": locustfile, "stall": stall}

if __name__ == "__main__":
    if missing := [each for each in ("nginx", "hey", "wrk", "taskset") if not shutil.which(each)]:
        sys.exit(f"install {', '.join(missing)} first")
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for part in sys.argv[1:] or PARTS:
            PARTS[part]()
