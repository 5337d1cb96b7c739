"""The services that the routes use, wired to one database."""

import asyncio
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from sweep_arcade.database import open_reader
from sweep_arcade.game_service import GameService
from sweep_arcade.limits import RateLimit
from sweep_arcade.players import Players
from sweep_arcade.solver_process import SolverProcess

T = TypeVar("T")


class Services:
    def __init__(
        self, folder: Path, db: sqlite3.Connection, burst: int, clock: Callable[[], float]
    ) -> None:
        self._folder = folder
        self.db = db
        self.clock = clock
        # Two processes, so that a long review never keeps a race from starting.
        self.opponent_solver, self.analysis_solver = SolverProcess(), SolverProcess()
        self.players = Players(db, clock)
        self.games = GameService(db, clock, self.opponent_solver)
        self.sign_ups = RateLimit("new players and devices from this address", burst, clock)
        self.new_games = RateLimit("new games", burst, clock)

    async def read(self, query: Callable[[sqlite3.Connection], T]) -> T:
        """Run a slow query on a thread, with a connection of its own."""

        def run() -> T:
            with open_reader(self._folder) as db:
                return query(db)

        return await asyncio.to_thread(run)
