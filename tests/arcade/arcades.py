"""A real arcade process, and a client for it."""

import re
import subprocess

import requests

from sweep_arcade.board import deal
from sweep_arcade.database import open_reader
from sweep_arcade.store import GameStore
from sweep_core.game.geometry import Shape
from tests.support import SWEEPFARM


class Arcade:
    def __init__(self, data, *options):
        self.data, self.options, self.port = data, options, 0
        self.start()

    def start(self):
        command = [*SWEEPFARM, "play", "--port", str(self.port), "--data", self.data, *self.options]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        greeting = self.process.stderr.readline()
        address = re.search(r"http://\S+:(\d+)", greeting)
        assert address, greeting
        self.url, self.port = address[0], int(address[1])

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stderr.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def client(self, name="Ada"):
        token = requests.post(f"{self.url}/api/players", json={"name": name}).json()["token"]
        return Client(self.url, token)

    def layout(self, state, first):
        """What no player can learn: read from the server's own file, so that a test can win."""
        with open_reader(self.data) as db:
            (owner,) = db.execute("SELECT player FROM games WHERE id = ?", [state["id"]]).fetchone()
            seed = GameStore(db).load(state["id"], owner).seeds[0]
        return deal(Shape(state["cols"], state["rows"], state["mines"]), seed, first)


class Client:
    def __init__(self, url, token):
        self.url, self.token = url, token

    def send(self, method, path, body=None, **options):
        headers = {"Authorization": f"Bearer {self.token}"}
        url = f"{self.url}/api/{path}"
        return requests.request(method, url, json=body, headers=headers, timeout=120, **options)

    def get(self, path):
        return _answer(self.send("GET", path))

    def post(self, path, **body):
        return _answer(self.send("POST", path, body))

    def move(self, state, action, cell, **guard):
        row, col = divmod(cell, state["cols"])
        return self.post(f"games/{state['id']}/{action}", row=row, col=col, **guard)

    def clear(self, state, layout):
        for cell in safe_cells(layout):
            if symbol(state, cell) == "#":
                state = self.move(state, "reveal", cell)
        return state


def _answer(response):
    assert response.ok, response.text
    return response.json()


def symbol(state, cell):
    return "".join(state["board"])[cell]


def safe_cells(layout):
    return [cell for cell, is_mine in enumerate(layout.is_mine) if not is_mine]
