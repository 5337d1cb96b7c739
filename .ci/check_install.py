"""Installs the committed project as users do, and runs every command away from the checkout.

From a wheel and from a git URL, with pip and with uv. Each installation is made read-only and used
in a folder that holds a user's own `server.py` and `solver.py`; under root, by another user.
"""

import json
import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.request import Request, urlopen

CHECKOUT = Path(__file__).resolve().parent.parent
UV = Path(sys.executable).with_name("uv")
NOBODY = 65534
# It may read anything, since Python itself may live in root's home, and write only what it owns.
AS_NOBODY = [
    *("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"),
    *("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"),
]


def call(*command: object, **options: Any) -> None:
    subprocess.run([str(part) for part in command], check=True, **options)


def fetch(url: str, body: object = None, token: str = "") -> bytes:
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {token}"}
    data = None if body is None else json.dumps(body).encode()
    with urlopen(Request(url, data, headers), timeout=30) as reply:
        return reply.read()


class User:
    def __init__(self, venv: Path, home: Path) -> None:
        self.home = home
        self._command = [venv / "bin/sweepfarm"]
        self._python = venv / "bin/python"
        self._options: dict[str, Any] = {
            "cwd": home,
            "env": {"PATH": "/usr/bin:/bin", "HOME": str(home), "LANG": "C.UTF-8"},
        }
        for name in ("server", "solver"):
            (home / f"{name}.py").write_text(f"raise SystemExit('imported my own {name}.py')\n")
        if os.getuid() == 0:
            os.chown(home, NOBODY, NOBODY)
            self._command[:0] = AS_NOBODY

    def run(self, arguments: str) -> str:
        started = time.monotonic()
        command = [*self._command, *arguments.split()]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, **self._options)
        print(f"{time.monotonic() - started:6.1f} s  sweepfarm {arguments}", flush=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done.stdout

    def script(self, code: str) -> None:
        *prefix, _ = self._command
        call(*prefix, self._python, "-c", code, timeout=600, **self._options)

    def json(self, arguments: str) -> Any:
        return json.loads(self.run(f"{arguments} --json"))

    @contextmanager
    def started(self, arguments: str) -> Iterator[subprocess.Popen[str]]:
        command = [*self._command, *arguments.split()]
        pipes: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, text=True, **pipes, **self._options) as process:
            yield process
            process.terminate()
            process.communicate()

    @contextmanager
    def serving(self, arguments: str) -> Iterator[int]:
        """Runs a command whose last argument is a port, and yields the port once it listens."""
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        command = [*self._command, *arguments.split(), str(port)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, **self._options) as process:
            try:
                while process.poll() is None:
                    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                        break
                    time.sleep(0.1)
                assert process.poll() is None, f"sweepfarm {arguments} ended"
                yield port
            finally:
                process.terminate()


def use_the_farm(user: User) -> None:
    played = user.json("run --duration 2s --out run")
    assert played["boards"] == played["perfect_boards"] > 0
    assert "<svg" in (user.home / "run/report.html").read_text()
    assert "LATENCY__HIT" in user.run("experiment score-vs-latency --show")
    with user.serving("serve --port") as port:
        assert b"swagger" in fetch(f"http://127.0.0.1:{port}/docs")
        assert user.json(f"load --server 127.0.0.1:{port} --rate 100 --duration 2s")["requests"]
    with user.serving("monitor --prometheus-port") as port:
        for _ in range(100):
            with suppress(OSError):
                if b"sweepfarm" in (rules := fetch(f"http://127.0.0.1:{port}/api/v1/rules")):
                    break
            time.sleep(0.2)
        assert b"sweepfarm" in rules


def use_the_live_page(user: User) -> None:
    with user.started("load --ui --duration 1m") as process:
        assert process.stderr
        address = next(line for line in process.stderr if "Live page" in line).split()[-1]
        for path in "", "plotly.js", "js/main.js", "css/page.css":
            assert fetch(address + path)


def use_the_lab(user: User) -> None:
    plan = 'duration = "1s"\nrepeats = 2\n[vary]\nstrategy = ["fast", "blind"]\n'
    (user.home / "plan.toml").write_text(plan)
    user.run("experiment plan.toml --out sweep")
    assert len((user.home / "sweep/results.csv").read_text().splitlines()) == 5
    user.run("report sweep")
    user.run("compare sweep sweep")
    user.script("import sweepfarm; assert sweepfarm.run(duration=1).boards")
    assert user.json("predict --strategy auto")["points_per_second"] > 0


def use_the_solver(user: User) -> None:
    (user.home / "position.txt").write_text("3x2x1\n1##\n1##\n")
    assert user.json("solve position.txt")["best"][0] == 2
    assert user.json("bench --board beginner --games 200")["wins"] > 100
    user.run("train --duration 3s --out mine.policy")
    with user.serving("hunter serve --port") as port:
        assert user.json(f"hunter play --port {port} --episodes 20 --policy mine.policy")


def use_the_arcade(user: User) -> None:
    with user.serving("play --port") as port:
        site = f"http://127.0.0.1:{port}"
        assets = re.findall(r'(?:src|href)="/?([^":#]+\.(?:js|css))"', fetch(site).decode())
        assert assets and all(fetch(f"{site}/{asset}") for asset in assets)
        token = json.loads(fetch(f"{site}/api/players", {"name": "Ada"}))["token"]
        game = json.loads(fetch(f"{site}/api/games", {"rows": 2, "cols": 2, "mines": 3}, token))
        fetch(f"{site}/api/games/{game['id']}/reveal", {"row": 0, "col": 0}, token)
        replay = fetch(f"{site}/api/games/{game['id']}/files/replay.json", token=token)
    (user.home / "replay.json").write_bytes(replay)
    user.run("replay verify replay.json")


def check(installer: str, source: object, scratch: Path, *, everything: bool) -> None:
    print(f"== {installer} install {source}", flush=True)
    venv, home = scratch / "venv", scratch / "home"
    home.mkdir(parents=True)
    call(sys.executable, "-m", "venv", venv)
    if installer == "pip":
        pip = [venv / "bin/pip", "install", "--disable-pip-version-check"]
    else:
        pip = [UV, "pip", "install", "--python", venv, "--link-mode=copy"]
    call(*pip, "--quiet", "--constraint", CHECKOUT / "constraints.txt", source, cwd=home)
    [packages] = venv.glob("lib/*/site-packages")
    assert len(list(packages.glob("sweep_dashboards/grafana/dashboards/*.json"))) == 3
    call("chmod", "-R", "a-w", venv)
    try:
        user = User(venv, home)
        use_the_farm(user)
        if everything:
            use_the_lab(user)
            use_the_solver(user)
            use_the_live_page(user)
            use_the_arcade(user)
    finally:
        call("chmod", "-R", "u+w", venv)


def main() -> None:
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        scratch.chmod(0o755)
        call("git", "clone", "--quiet", CHECKOUT, scratch / "clone")
        call(UV, "build", "--quiet", "--out-dir", scratch, scratch / "clone")
        [wheel] = scratch.glob("*.whl")
        url = f"git+{(scratch / 'clone').as_uri()}"
        check("pip", wheel, scratch / "1", everything=True)
        check("uv", url, scratch / "2", everything=True)
        check("pip", url, scratch / "3", everything=False)
        check("uv", wheel, scratch / "4", everything=False)


if __name__ == "__main__":
    main()
