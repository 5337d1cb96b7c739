"""Running a host, with its metrics port and a running win rate."""

from time import monotonic
from typing import Any

import uvloop

from sweep_core.game.geometry import Shape
from sweep_lab.display.progress import PLAIN_LINE_EVERY_S, console
from sweep_lab.hunter.summary import summarise
from sweep_lab.runtime.exporter import exporting
from sweep_lab.runtime.interrupts import stop_requests
from sweep_server.hosting import listen
from sweep_server.hunter.host import HunterHost
from sweep_server.hunter.stats import RECENT_EPISODES, HostStats

FAULTS_PER_REPORT = 5


def host_agents(
    shape: Shape, address: str, port: int, metrics_port: int, seed: int | None, idle_s: float
) -> dict[str, Any]:
    """Serve agents until Ctrl-C or SIGTERM, and return the totals."""
    log = _StatusLog()
    host = HunterHost(shape, seed=seed, idle_timeout_s=idle_s, on_fault=log.fault)
    with (
        listen(address, port) as listener,
        exporting(host.stats, "hunter", address, metrics_port) as metrics_url,
        stop_requests() as stop,
    ):
        console.print(f"Hosting {shape} boards at {address} port {listener.getsockname()[1]}")
        console.print(f"Metrics: {metrics_url}  (Ctrl-C stops)")

        def keep_going() -> bool:
            log.tick(host.stats)
            return not stop

        uvloop.run(host.serve(listener, keep_going))
    stats = host.stats
    return {
        **summarise(str(shape), stats.episodes, stats.wins, stats.moves),
        "abandoned": stats.abandoned,
        "disconnects": stats.disconnects,
    }


class _StatusLog:
    """Prints the running win rate, and only a few faults, so that no peer can flood the log."""

    def __init__(self) -> None:
        self._printed_at = monotonic()
        self._moves = self._faults = 0

    def fault(self, message: str) -> None:
        self._faults += 1
        if self._faults <= FAULTS_PER_REPORT:
            console.print(message)

    def tick(self, stats: HostStats) -> None:
        if (elapsed_s := monotonic() - self._printed_at) < PLAIN_LINE_EVERY_S:
            return
        if self._faults > FAULTS_PER_REPORT:
            console.print(f"dropped {self._faults - FAULTS_PER_REPORT:,} more")
        if stats.episodes and stats.moves > self._moves:
            recent, moves = min(stats.episodes, RECENT_EPISODES), stats.moves - self._moves
            console.print(
                f"won {stats.wins / stats.episodes:.1%} of {stats.episodes:,} episodes, "
                f"{stats.recent_win_rate:.1%} of the last {recent:,}; "
                f"{stats.agents:,} connected, {moves / elapsed_s:,.0f} moves/s"
            )
        self._printed_at, self._moves, self._faults = monotonic(), stats.moves, 0
