"""Running a host, with its metrics port and a running win rate."""

from time import monotonic
from typing import Any

import uvloop

from sweep_core.game.geometry import Shape
from sweep_lab.display.progress import PLAIN_LINE_EVERY_S, console
from sweep_lab.hunter.record import record
from sweep_lab.runtime.exporter import exporting
from sweep_lab.runtime.interrupts import stop_requests
from sweep_server.hosting import listen
from sweep_server.hunter.host import Host
from sweep_server.hunter.scoreboard import RECENT_EPISODES, Scoreboard

FAULTS_A_REPORT = 5


def host_agents(
    shape: Shape, address: str, port: int, metrics_port: int, seed: int | None, idle_s: float
) -> dict[str, Any]:
    """Host until Ctrl-C or SIGTERM, and return the totals."""
    commentary = _Commentary()
    host = Host(shape, seed=seed, idle_timeout_s=idle_s, on_fault=commentary.fault)
    with (
        listen(address, port) as listener,
        exporting(host.scoreboard, "hunter", address, metrics_port) as metrics_url,
        stop_requests() as stop,
    ):
        console.print(f"Hosting {shape} boards at {address} port {listener.getsockname()[1]}")
        console.print(f"Metrics: {metrics_url}  (Ctrl-C stops)")

        def keep_going() -> bool:
            commentary.tick(host.scoreboard)
            return not stop

        uvloop.run(host.serve(listener, keep_going))
    seen = host.scoreboard
    return {
        **record(str(shape), seen.episodes, seen.wins, seen.moves),
        "abandoned": seen.abandoned,
        "disconnects": seen.endings,
    }


class _Commentary:
    """The running win rate, and a few of the faults: no peer can flood the log."""

    def __init__(self) -> None:
        self._printed_at = monotonic()
        self._moves = self._faults = 0

    def fault(self, message: str) -> None:
        self._faults += 1
        if self._faults <= FAULTS_A_REPORT:
            console.print(message)

    def tick(self, seen: Scoreboard) -> None:
        if (elapsed_s := monotonic() - self._printed_at) < PLAIN_LINE_EVERY_S:
            return
        if self._faults > FAULTS_A_REPORT:
            console.print(f"dropped {self._faults - FAULTS_A_REPORT:,} more")
        if seen.episodes and seen.moves > self._moves:
            console.print(
                f"won {seen.wins / seen.episodes:.1%} of {seen.episodes:,} episodes, "
                f"{seen.recent_win_rate:.1%} of the last {min(seen.episodes, RECENT_EPISODES):,}; "
                f"{seen.agents:,} connected, {(seen.moves - self._moves) / elapsed_s:,.0f} moves/s"
            )
        self._printed_at, self._moves, self._faults = monotonic(), seen.moves, 0
