"""Whether `run` names a bottleneck that was planted, and whether its advice raises the score.

Each setting is played for a few seconds, and again with the first piece of advice followed.
`python -m benchmarks.causes [WORD]` plays only the settings that have WORD in their names.
"""

import asyncio
import multiprocessing
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import random
from socket import socket
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import uvloop

from benchmarks.figures import show
from sweep_core.settings import PREFIXES, Settings, parse_settings
from sweep_core.shards import shard_settings
from sweep_core.wire import Endpoint
from sweep_lab.contest import Stage, contest_stage
from sweep_lab.runtime.servers import local_server
from sweep_lab.workloads.run import RunResult, RunWorkload
from sweep_server.contest.dispatcher import Dispatcher
from sweep_server.contest.serving import serve
from sweep_server.hosting import listen, url_of

SECONDS = 5
# Two runs of one setting differ by a few percent, so a gain must be well beyond that.
LEAST_GAIN = 0.1

STRATEGIES = """
import time
from sweep_farm.strategy import Check, Strategy, Wake, flag

def flag_all(strategy):
    return [*map(flag, range(strategy.table.shape.cells)), Check()]

class Sleeps(Strategy):
    def play(self, replies, elapsed_s):
        time.sleep(0.3)
        return flag_all(self)

class Spins(Strategy):
    def play(self, replies, elapsed_s):
        sum(range(3_000_000))
        return flag_all(self)

class Waits(Strategy):
    def play(self, replies, elapsed_s):
        return [Wake(0.5)] if elapsed_s < 0.4 else flag_all(self)

class Raises(Strategy):
    def play(self, replies, elapsed_s):
        raise RuntimeError("planted")
"""


@dataclass(frozen=True)
class Setting:
    """A contest with one planted bottleneck.

    Attributes:
        cause: The `limited_by` that must be named.
        setting: The first advice that must be given. Where a cause has none, `remedy` does what its
            reason says.
        server_cost: CPU seconds, and seconds blocked, that the server spends on each request.
        proxy: Its delay each way, and the share of requests that it answers with 502.
        spinners: Other processes that want a core.
    """

    name: str
    cause: str
    setting: str = ""
    variables: dict[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    server_cost: tuple[float, float] | None = None
    proxy: tuple[float, float] | None = None
    spinners: int = 0
    remedy: dict[str, Any] = field(default_factory=dict)


def waits(ms: float, **others: object) -> dict[str, Any]:
    return {f"LATENCY__{each.name}": ms for each in Endpoint} | others


def injected(endpoint: str, ms: float, strategy: str, **others: object) -> Setting:
    variable = f"LATENCY__{endpoint}"
    name, variables = f"{variable}={ms}, {strategy}", {**others, variable: ms}
    return Setting(name, "injected latency", variable, variables, {"strategy": strategy})


BLIND, EXPERT = (
    {"strategy": "blind"},
    {"BOARD__LENGTH": 30, "BOARD__HEIGHT": 16, "BOARD__MINES": 99},
)
SETTINGS = [
    injected("CHECK", 2000, "perfect", LATENCY__HIT=0, LATENCY__FLAG=0),
    injected("CHECK", 300, "blind"),
    injected("CHECK", 400, "fast"),
    injected("BOARD", 900, "perfect"),
    injected("BOARD", 200, "blind"),
    injected("FLAG", 900, "perfect"),
    injected("FLAG", 300, "blind"),
    injected("HIT", 900, "perfect"),
    injected("HIT", 10, "serial", **waits(1)),
    injected("IS_SPACE_BLANK", 400, "perfect", LATENCY__GET_SPACE_VALUE=1000),
    injected("GET_SPACE_VALUE", 400, "perfect", LATENCY__IS_SPACE_BLANK=900),
    injected(
        "IS_SPACE_A_MINE",
        200,
        "perfect",
        **waits(5, LATENCY__GET_SPACE_VALUE=9000, LATENCY__IS_SPACE_BLANK=9000),
    ),
    Setting("one board", "injected latency", "--boards", options={"boards": 1}),
    Setting("two boards, blind", "injected latency", "--boards", options={"boards": 2, **BLIND}),
    Setting("16 connections", "connections", "--connections", options={"connections": 16, **BLIND}),
    Setting("100 connections", "connections", "--connections", options={"connections": 100}),
    Setting(
        "64 connections, fast",
        "connections",
        "--connections",
        {"APP__MAX_BOARDS": 20},
        {"connections": 64, "strategy": "fast"},
    ),
    Setting(
        "a costly server",
        "server CPU",
        "--shards",
        waits(5, APP__MAX_BOARDS=8),
        server_cost=(0.0005, 0),
    ),
    Setting(
        "a costly server, blind",
        "server CPU",
        "--shards",
        {"APP__MAX_BOARDS": 8},
        BLIND,
        (0.0005, 0),
    ),
    Setting(
        "a costly server, 30 boards",
        "server CPU",
        "--shards",
        {"APP__MAX_BOARDS": 30},
        {},
        (0.0002, 0),
    ),
    Setting(
        "a server that blocks",
        "server",
        "--shards",
        waits(5, APP__MAX_BOARDS=4),
        server_cost=(0, 0.001),
    ),
    Setting(
        "a server that blocks, blind",
        "server",
        "--shards",
        {"APP__MAX_BOARDS": 8},
        BLIND,
        (0, 0.002),
    ),
    Setting("200 ms away", "network", "APP__MAX_BOARDS", options=BLIND, proxy=(0.1, 0)),
    Setting(
        "60 ms away", "network", "APP__MAX_BOARDS", waits(5, APP__MAX_BOARDS=2), proxy=(0.03, 0)
    ),
    Setting(
        "40 ms away, serial",
        "network",
        "APP__MAX_BOARDS",
        waits(1, BOARD__LENGTH=4, BOARD__HEIGHT=4, BOARD__MINES=2),
        {"strategy": "serial"},
        proxy=(0.02, 0),
    ),
    Setting("a strategy that sleeps", "strategy", "--workers", options={"strategy": "Sleeps"}),
    Setting("a strategy that computes", "strategy", "--workers", options={"strategy": "Spins"}),
    Setting("a strategy that waits", "strategy", "APP__MAX_BOARDS", options={"strategy": "Waits"}),
    Setting("CP-SAT alone", "solver", "--solver", waits(2), {"solver": "cpsat"}),
    Setting("CP-SAT alone, expert", "solver", "--solver", waits(20, **EXPERT), {"solver": "cpsat"}),
    Setting(
        "a full worker, serial",
        "worker CPU",
        "--workers",
        waits(0, APP__MAX_BOARDS=40),
        {"strategy": "serial"},
    ),
    Setting(
        "a full worker, expert",
        "worker CPU",
        "--workers",
        waits(0, APP__MAX_BOARDS=8, **EXPERT),
        {"strategy": "serial"},
    ),
    Setting("a crowded machine", "machine CPU", "", waits(1), spinners=8, remedy={"spinners": 0}),
    Setting(
        "a crowded machine, serial",
        "machine CPU",
        "",
        waits(0, APP__MAX_BOARDS=40),
        {"strategy": "serial"},
        spinners=6,
        remedy={"spinners": 0},
    ),
    Setting(
        "a third of requests fail",
        "failures",
        options=BLIND,
        proxy=(0, 0.33),
        remedy={"proxy": (0, 0)},
    ),
    Setting(
        "a strategy that raises",
        "failures",
        options={"strategy": "Raises"},
        remedy={"options": BLIND},
    ),
]


@contextmanager
def in_a_process(work: Callable[..., object], *arguments: object) -> Iterator[None]:
    process = multiprocessing.get_context("spawn").Process(target=work, args=arguments)
    process.start()
    try:
        yield
    finally:
        process.kill()


def spin() -> None:
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        pass


def serve_slowly(listener: socket, settings: Settings, cpu_s: float, blocked_s: float) -> None:
    submit = Dispatcher.submit

    def submit_slowly(*arguments: Any) -> None:
        time.sleep(blocked_s)
        until = time.process_time() + cpu_s
        while time.process_time() < until:
            pass
        submit(*arguments)

    with patch.object(Dispatcher, "submit", submit_slowly):
        serve(settings, listener)


def relay(listener: socket, port: int, delay_s: float, failing: float) -> None:
    async def copy(reader: asyncio.StreamReader, writer: Any, back: Any = None) -> None:
        with suppress(OSError):
            while data := await reader.read(65536):
                if back and data.startswith(b"POST /flag") and random() < failing:
                    back.write(b"HTTP/1.1 502 Bad Gateway\r\ncontent-length: 0\r\n\r\n")
                else:
                    await asyncio.sleep(delay_s)
                    writer.write(data)
        writer.close()

    async def join(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        from_server, to_server = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(copy(from_client, to_server, to_client), copy(from_server, to_client))

    async def accept() -> None:
        await (await asyncio.start_server(join, sock=listener, backlog=4096)).serve_forever()

    uvloop.run(accept())


def play(stage: Stage, setting: Setting, strategies: Path) -> RunResult:
    settings, options = parse_settings(setting.variables), {"workers": 1, **setting.options}
    shards = int(options.pop("shards", 1))
    if options.get("strategy", "").istitle():
        options["strategy"] = f"{strategies}:{options['strategy']}"
    with ExitStack() as running:

        def start(work: Callable[..., object], *arguments: object) -> str:
            listener = running.enter_context(listen("127.0.0.1", 0))
            running.enter_context(in_a_process(work, listener, *arguments))
            return url_of(listener)

        if setting.server_cost:
            each_shard = shard_settings(settings, shards)
            urls = [start(serve_slowly, each, *setting.server_cost) for each in each_shard]
        else:
            urls = running.enter_context(local_server(settings, shards)).urls
        if setting.proxy:
            urls = [start(relay, int(url.rpartition(":")[2]), *setting.proxy) for url in urls]
        for _ in range(setting.spinners):
            running.enter_context(in_a_process(spin))
        workload = RunWorkload.parse({"duration": SECONDS, "server": urls, **options})
        return RunResult.read(stage.play(workload, settings))


def following_the_advice(setting: Setting, result: RunResult) -> Setting:
    if not result.advice:
        return replace(setting, **setting.remedy)
    name, value = result.advice[0]["setting"], result.advice[0]["value"]
    if name.startswith(PREFIXES):
        return replace(setting, variables=setting.variables | {name: value})
    return replace(setting, options=setting.options | {name.removeprefix("--"): value})


def main(word: str = "") -> None:
    chosen, named, raised = [each for each in SETTINGS if word in each.name], 0, 0
    with TemporaryDirectory() as folder, contest_stage(most_workers=2) as stage:
        (strategies := Path(folder, "planted.py")).write_text(STRATEGIES)
        for setting in chosen:
            before = play(stage, setting, strategies)
            after = play(stage, following_the_advice(setting, before), strategies)
            advised = before.advice[0]["setting"] if before.advice else ""
            is_named = (before.limited_by, advised) == (setting.cause, setting.setting)
            old, new = before.points_per_second, after.points_per_second
            gain = (new - old) / abs(old)
            named, raised = named + is_named, raised + (gain >= LEAST_GAIN)
            wrong = "" if is_named else f"  WRONG: {before.limit_reason} {before.time_ms}"
            print(
                f"{setting.name:<40}{before.limited_by:<18}{advised:<26}{gain:>+8.0%}{wrong}",
                flush=True,
            )
    show("settings whose planted cause was named", named, at_least=len(chosen))
    show(f"settings whose advice added {LEAST_GAIN:.0%} or more", raised, at_least=len(chosen))


if __name__ == "__main__":
    main(*sys.argv[1:])
