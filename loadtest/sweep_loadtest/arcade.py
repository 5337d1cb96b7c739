"""A locustfile for the arcade: people who each make one move a second.

Give it to `sweepfarm load --locustfile`, or run this module with the options of plain Locust.
"""

import random
import sys
import time
from typing import Any
from uuid import uuid4

import gevent
from geventhttpclient import HTTPClient
from locust import FastHttpUser, task
from locust.exception import RescheduleTask
from locust.main import main

from sweep_core.addresses import parse_server_url
from sweep_core.game.geometry import Cell, Shape

BOARDS = "beginner", "intermediate", "expert"
RACE_SHARE = 0.2


class ArcadePlayer(FastHttpUser):
    """Does what the page does: keeps a live stream open, and sends ids and revisions."""

    host = "http://127.0.0.1:8080"

    def __init__(self, environment: Any) -> None:
        self.host = parse_server_url(self.host or "")
        super().__init__(environment)
        self.headers: dict[str, str] = {}
        self.game: dict[str, Any] | None = None
        self.stream = gevent.Greenlet()
        self.phase_s = random.random()

    def wait_time(self) -> float:
        """Wait for this user's moment in the second. `constant_pacing` would keep users in step."""
        return (self.phase_s - time.time()) % 1

    def on_start(self) -> None:
        gevent.sleep(self.wait_time())

    def on_stop(self) -> None:
        self.stream.kill()

    @task
    def move(self) -> None:
        if not self.headers:
            token = self._post("/api/players", "sign up", name="Locust")["token"]
            self.headers = {"Authorization": f"Bearer {token}"}
        game, self.game = self.game or self._new_game(), None
        path = f"/api/games/{game['id']}"
        shape = Shape(game["cols"], game["rows"], game["mines"])
        action, cell = choose_move(shape, "".join(game["board"]))
        col, row = shape.xy(cell)
        guard = {"request_id": uuid4().hex, "revision": game["revision"]}
        game = self._post(f"{path}/{action}", action, row=row, col=col, **guard)
        if game["status"] == "playing" and not game["exploded"]:
            self.game = game
        elif game["status"] == "playing":
            self._post(f"{path}/skip", "skip")

    def _new_game(self) -> dict[str, Any]:
        self.client.get("/api/leaderboard", name="leaderboard")
        opponent = "best" if random.random() < RACE_SHARE else None
        game = self._post("/api/games", "new game", board=random.choice(BOARDS), opponent=opponent)
        self.stream.kill(block=False)
        self.stream = gevent.spawn(self._read_stream, f"/api/games/{game['id']}/live")
        return game

    def _post(self, path: str, row_name: str, **body: Any) -> dict[str, Any]:
        with self.rest("POST", path, name=row_name, headers=dict(self.headers), json=body) as reply:
            # The opponent may have won since the last move.
            if reply.status_code == 409 and reply.js == {"detail": "the game is over"}:
                reply.success()
        if reply.status_code != 200 or not reply.js:
            raise RescheduleTask
        return reply.js

    def _read_stream(self, path: str) -> None:
        client = HTTPClient.from_url(self.host, network_timeout=60)
        try:
            response = client.get(path, headers=self.headers)
            while response.read(65536):
                pass
        except OSError as error:
            failure = {"response_time": None, "response_length": 0, "exception": error}
            self.environment.events.request.fire(request_type="GET", name="live", **failure)
        finally:
            client.close()


def choose_move(shape: Shape, view: str) -> tuple[str, Cell]:
    """A move that one number proves, or else a guess. The solver would distort the timing."""
    for cell, symbol in enumerate(view):
        if "1" <= symbol <= "8":
            around = [view[other] for other in shape.neighbours[cell]]
            covered, unfound = around.count("#"), int(symbol) - around.count("F")
            if covered and unfound == 0:
                return "chord", cell
            if covered and unfound == covered:
                return "flag", shape.neighbours[cell][around.index("#")]
    return "reveal", random.choice([cell for cell, symbol in enumerate(view) if symbol == "#"])


if __name__ == "__main__":
    sys.argv[1:1] = ["-f", __file__]
    main()
