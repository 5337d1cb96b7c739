"""The arcade's speed, over HTTP: python -m benchmarks.arcade [PLAYERS]"""

import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import requests
from msgspec.structs import replace

import sweep_loadtest
import sweepfarm
from benchmarks.figures import show
from sweep_arcade.board import commitment, new_seed
from sweep_arcade.database import open_database
from sweep_arcade.match import Match
from sweep_arcade.record import GameOutcome, GameParams, GameResult, Level
from sweep_arcade.replays import seal
from sweep_arcade.standings import record_result, timestamp
from sweep_arcade.store import GameStore

STORED_GAMES = 100_000
ARRIVAL_S = 10
LOAD_S = 30


def store_games(folder: Path) -> None:
    """Store made-up results in the worst case: all on two leaderboards, one to a player."""
    rng, now, seeds = random.Random(0), time.time(), [new_seed()]
    match = Match(
        GameParams("", "", timestamp(now), "9x9/10", None, (commitment(seeds[0]),)), seeds
    )
    with open_database(folder) as db, db:
        for player in range(1, STORED_GAMES + 1):
            opponent = Level.BEST if player % 2 else None
            match.terms = replace(match.terms, game=f"{rng.getrandbits(64):x}", opponent=opponent)
            outcome = (
                rng.choice([GameOutcome.WON, GameOutcome.LOST]) if opponent else GameOutcome.WON
            )
            replay = seal(
                match.terms, [], GameResult(outcome, "", rng.randrange(99_000), None), seeds
            )
            db.execute("INSERT INTO players VALUES (?, ?)", (player, f"Player {player}"))
            game = GameStore(db).create(player, match, seeds)
            game.seal = replay.seal
            GameStore(db).save(game)
            record_result(db, player, replay, now)


@contextmanager
def arcade(folder: Path) -> Iterator[tuple[str, psutil.Process]]:
    options = ["--port", "0", "--data", str(folder), "--burst", "100000"]
    command = [sys.executable, "-m", "sweep_lab", "play", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            yield server.stderr.readline().split()[2], psutil.Process(server.pid)
        finally:
            server.terminate()


def timed_ms(send: Callable[..., requests.Response], url: str, **options: object) -> float:
    started = time.perf_counter()
    send(url, **options).raise_for_status()
    return 1000 * (time.perf_counter() - started)


def time_floods(http: requests.Session, url: str) -> None:
    floods = []
    for _ in range(20):
        game = http.post(f"{url}/api/games", json={"rows": 200, "cols": 200, "mines": 1}).json()
        path = f"{url}/api/games/{game['id']}"
        floods.append(timed_ms(http.post, f"{path}/reveal", json={"row": 100, "col": 100}))
        assert http.get(path).json()["safe_left"] < 4
    show("full flood on 200x200, slowest of 20", max(floods), "ms", at_most=100)


def time_leaderboards(http: requests.Session, url: str) -> None:
    for what, page in ("first page", 1), ("page 1,000", 1000):
        queries = [
            {"opponent": opponent, "period": period, "page": page}
            for opponent in ("", "best")
            for period in ("all", "week")
        ]
        path = f"{url}/api/leaderboard"
        slowest = max(timed_ms(http.get, path, params=query) for query in queries * 10)
        assert all(len(http.get(path, params=query).json()["entries"]) == 50 for query in queries)
        title = f"leaderboard of {STORED_GAMES:,} games, {what}, slowest of 40"
        show(title, slowest, "ms", at_most=50)


def time_load(url: str, server: psutil.Process, folder: Path, players: int) -> None:
    """The players arrive, and are counted from when all are there."""
    stages = f"{ARRIVAL_S}s:{players},{LOAD_S}s:{players}"
    file = Path(sweep_loadtest.__file__).with_name("arcade.py")
    server.cpu_percent()
    test = sweepfarm.load(
        locustfile=file, server=url, stages=stages, warmup=ARRIVAL_S, out=folder / "load"
    )
    show(f"{players} players: requests", test.requests_per_second, "a second", at_least=players)
    show(f"{players} players: failed requests", test.errors + test.task_errors, at_most=0)
    show(f"{players} players: median", test.p50_ms, "ms")
    show(f"{players} players: p99", test.p99_ms, "ms", at_most=50)
    show(f"{players} players: server CPU", server.cpu_percent(), "% of a core")


def main() -> None:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        store_games(folder)
        with arcade(folder) as (url, server), requests.Session() as http:
            token = http.post(f"{url}/api/players", json={"name": "Benchmark"}).json()["token"]
            http.headers["Authorization"] = f"Bearer {token}"
            # A race starts only once the solver has loaded, which is not what is measured here.
            race = http.post(f"{url}/api/games", json={"board": "expert", "opponent": "best"})
            http.post(f"{url}/api/games/{race.json()['id']}/reveal", json={"row": 8, "col": 15})
            time_floods(http, url)
            time_leaderboards(http, url)
            time_load(url, server, folder, int(sys.argv[1]) if sys.argv[1:] else 200)


if __name__ == "__main__":
    main()
