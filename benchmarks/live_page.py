"""What the live page costs, how soon it shows and steers, and how it bears a long, large run.

`python -m benchmarks.live_page [start] [steering] [history] [cost]`; by default all four.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr
from io import StringIO
from pathlib import Path
from statistics import fmean, median
from tempfile import mkdtemp

from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.figures import show
from benchmarks.live_command import FeedReader, LiveCommand, request, wait_for
from benchmarks.made_up_run import MadeUpRun
from sweep_lab.experiments.estimates import estimate
from sweep_lab.runtime.interrupts import StopRequests
from sweep_lab.ui.page import live_page

SCRATCH = Path(mkdtemp())
ROUNDS, RUN_S = 6, 30
# The second is limited by CPU, with the server and the worker on a core each.
CASES = {"Default settings": {}, "200 boards": {"APP__MAX_BOARDS": "200"}}
# The longest pause between two frames, while seconds arrive.
WATCH_FRAMES = """window.longestGap = 0;
    (function frame(last) { requestAnimationFrame((now) => {
      longestGap = Math.max(longestGap, now - (last ?? now)); frame(now); }); })()"""


@contextmanager
def chromium() -> Iterator[Browser]:
    offline = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)


def new_page(browser: Browser, height: int = 1080) -> Page:
    return browser.new_page(viewport={"width": 1920, "height": height})


def new_folder() -> Path:
    return Path(mkdtemp(dir=SCRATCH))


def start(browser: Browser) -> None:
    times_s = []
    for _ in range(3):
        page, began = new_page(browser), time.monotonic()
        with LiveCommand("run", folder=new_folder()) as run:
            page.goto(run.address)
            for layer in "each second", "simulator":
                page.wait_for_selector(f"#plot-legend :text('{layer}')")
            page.wait_for_function("() => plot.data[0].x.length >= 5")
            times_s.append(time.monotonic() - began)
        page.close()
    show("From the command to a curve and a first dot, worst of 3", max(times_s), "s", at_most=10)


def steering(_: Browser) -> None:
    """Time each change until the first second whose figures show it has reached the page."""
    with LiveCommand("run", folder=new_folder()) as run:
        feed = FeedReader(run.address)
        wait_for(lambda: len(feed.seconds) > 8)

        def has_played(count: int) -> bool:
            rows = feed.parts["workers"]["rows"]
            return sum(row["figures"][0] > 0 for row in rows) == len(rows) == count

        _time_each(
            run,
            feed,
            [
                ({"LATENCY__HIT": 80}, lambda s: s["endpoints"]["hit"]["p99"] > 75),
                ({"LATENCY__HIT": "20,50", "ERRORS__ALL": "5%"}, lambda s: s["failed"] > 0),
                ({"ERRORS__ALL": 0, "boards": 12}, lambda s: s["row"]["open_boards"] > 5),
                ({"workers": 2}, lambda _: has_played(2)),
                ({"workers": 1}, lambda _: has_played(1)),
                ({"strategy": "fast"}, lambda s: s["row"]["points_per_second"] > 7500),
            ],
        )
    for option, first, then, column in (
        ("rate", 500, 2000, "requests_per_second"),
        ("users", 5, 50, "requests_per_second"),
    ):
        with LiveCommand("load", f"--{option}={first}", folder=new_folder()) as load:
            feed = FeedReader(load.address)
            wait_for(lambda feed=feed: len(feed.seconds) > 2)
            twice = 2 * feed.seconds[-1]["row"][column]
            _time_each(load, feed, [({option: then}, lambda s, t=twice, c=column: s["row"][c] > t)])


def _time_each(
    command: LiveCommand, feed: FeedReader, changes: list[tuple[dict, Callable]]
) -> None:
    for variables, shows in changes:
        seen = len(feed.seconds)
        wait_for(lambda seen=seen: len(feed.seconds) > seen + 2)
        time.sleep(0.1)  # early in a second, so that two seconds end within two seconds of it
        began, seen = time.monotonic(), len(feed.seconds)
        assert command.steer(**variables)[0] == 204
        wait_for(lambda seen=seen, shows=shows: any(map(shows, feed.seconds[seen:])))
        name, value = list(variables.items())[-1]
        show(
            f"Until the page's figures show {name}={value}",
            time.monotonic() - began,
            "s",
            at_most=2,
        )


def history(browser: Browser) -> None:
    """An hour of seconds and 200 workers, with every panel in sight."""
    printed, run = StringIO(), MadeUpRun(200, 3660)
    with redirect_stderr(printed), live_page("run", StopRequests(), is_wanted=True) as live:
        assert live

        def tick() -> float:
            result, began = run.play_a_second(), time.thread_time()
            run.frames.add(run.state)
            live.show(run.frames.frame(run.state, result))
            return time.thread_time() - began

        costs_s = [tick() for _ in range(3600)]
        page, began = new_page(browser, height=1900), time.monotonic()
        page.goto(printed.getvalue().split()[-1])
        page.wait_for_selector("#workers .node")
        loaded_s = time.monotonic() - began
        time.sleep(2)
        devtools = page.context.new_cdp_session(page)
        devtools.send("Performance.enable")

        def busy_s() -> float:
            metrics = devtools.send("Performance.getMetrics")["metrics"]
            return next(each["value"] for each in metrics if each["name"] == "TaskDuration")

        before_s, gaps_ms = busy_s(), []
        for _ in range(20):
            tick()
            time.sleep(1)
        busy = (busy_s() - before_s) / 20
        page.evaluate(WATCH_FRAMES)
        for _ in range(20):
            tick()
            time.sleep(1)
            gaps_ms.append(page.evaluate("[longestGap, longestGap = 0][0]"))
        page.close()
    show(
        "An hour, 200 workers: the driver's work",
        100 * fmean(costs_s[-600:]),
        "% of a core",
        at_most=3,
    )
    show("An hour, 200 workers: opening the page", loaded_s, "s")
    show("An hour, 200 workers: the page's thread is busy", 100 * busy, "%")
    show("An hour, 200 workers: an update's longest frame, median", median(gaps_ms), "ms")
    show("An hour, 200 workers: the longest frame of all", max(gaps_ms), "ms", at_most=100)


def cost(browser: Browser) -> None:
    """The same seeds without `--ui`, with the feed read as from afar, and with Chromium here."""

    def play(way: str, env: dict[str, str]) -> dict:
        arguments, folder = ("run", f"--duration={RUN_S}s"), new_folder()
        if way == "plain":
            command = [sys.executable, "-m", "sweep_lab", *arguments, "--json", f"--out={folder}"]
            done = subprocess.run(command, env=os.environ | env, capture_output=True, check=True)
            return json.loads(done.stdout)
        page = new_page(browser) if way == "here" else None
        with LiveCommand(*arguments, folder=folder, env=env) as run:
            if page:
                page.goto(run.address)
            else:
                request(f"{run.address}plotly.js")
                FeedReader(run.address)
            assert run.process.wait() == 0, run.output
        if page:
            page.close()
        return run.summary

    ways = {"afar": "a browser elsewhere", "here": "Chromium on the same cores"}
    for case, variables in CASES.items():
        runs: dict[str, list[dict]] = {way: [] for way in ("plain", *ways)}
        for seed in range(ROUNDS):
            for way in [*runs][seed % 3 :] + [*runs][: seed % 3]:
                runs[way].append(play(way, variables | {"APP__SEED": str(seed)}))
        show(
            f"{case}, without --ui",
            fmean(r["points_per_second"] for r in runs["plain"]),
            "points/s",
        )
        for way, where in ways.items():
            pairs = list(zip(runs["plain"], runs[way], strict=True))
            loss = estimate([1 - b["points_per_second"] / a["points_per_second"] for a, b in pairs])
            unit = f"% ± {100 * (loss.margin() or 0):.1f}"
            show(f"{case}, {where}: score lost", 100 * loss.mean, unit, at_most=1)
            extra = fmean(
                (b["driver_cpu_s"] - a["driver_cpu_s"]) / b["duration_s"] for a, b in pairs
            )
            show(f"{case}, {where}: driver's extra", 100 * extra, "% of a core", at_most=3)


if __name__ == "__main__":
    parts = {each.__name__: each for each in (start, steering, history, cost)}
    try:
        with chromium() as opened:
            for part in sys.argv[1:] or parts:
                parts[part](opened)
    finally:
        shutil.rmtree(SCRATCH)
