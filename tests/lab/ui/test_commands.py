"""Real commands with `--ui`, watched and steered in real Chromium."""

from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

import sweepfarm
from benchmarks.live_command import FeedReader, LiveCommand
from sweep_core.errors import ExitCode
from sweep_lab.results.writer import read_timeline
from sweep_lab.workloads.registry import read_measurement
from sweep_lab.workloads.run import RunWorkload
from tests.farm.contests import QUICK
from tests.server.contest.client import TOKEN
from tests.support import wait_until

expect.set_options(timeout=60_000)
SLOW_DEALS = QUICK | {"LATENCY__BOARD": "100", "APP__ADMIN_TOKEN": TOKEN}


@pytest.fixture(scope="module")
def tab(browser):
    page = browser.new_page(viewport={"width": 1400, "height": 700})
    page.set_default_timeout(60_000)
    return page


def enter(tab, name, value):
    tab.fill(f"#set-{name}", value)
    tab.press(f"#set-{name}", "Enter")


@pytest.fixture(scope="module")
def steered(tab, tmp_path_factory):
    """A run in which each kind of change was made on the page, and seen to take effect."""
    folder = tmp_path_factory.mktemp("ui") / "run"
    with LiveCommand("run", "--workers=1", folder=folder, env=SLOW_DEALS) as run:
        feed = FeedReader(run.address)
        tab.goto(run.address)
        expect(tab.locator("#plot-legend")).to_contain_text("each second")

        enter(tab, "LATENCY__HIT", "@/etc/passwd")
        expect(tab.locator("#fields .error:visible")).to_contain_text("a file cannot be named")
        expect(tab.locator("#steered")).to_be_hidden()

        for name, value in ("low", "10"), ("high", "90"), ("over_s", "4"):
            tab.fill(f"#sweep [name={name}]", value)
        tab.dblclick("#sweep button")
        expect(tab.locator("#changes")).to_contain_text("sweep ends")
        expect(tab.locator("#set-LATENCY__HIT")).to_have_value("10,20")
        dots = tab.evaluate("plot.data.find(trace => trace.name === 'each second').x")

        tab.dblclick("[aria-label='Raise Boards']")
        enter(tab, "workers", "2")
        tab.select_option("#set-strategy", "blind")
        enter(tab, "ERRORS__ALL", "5%")
        wait_until(lambda: len(feed.parts["workers"]["rows"]) == 2 and feed.seconds[-1]["failed"])
        wait_until(lambda: feed.seconds[-1]["row"]["open_boards"] > 4)
        wait_until(lambda: "is_space_blank" not in feed.seconds[-1]["endpoints"])
        tab.dblclick("#stop")
        code = run.process.wait(120)
    wait_until(lambda: "ending" in feed.parts)
    with tab.expect_popup() as report:
        tab.click("#report")
    with tab.expect_download() as download:
        tab.click("#schedule")
    schedule, words = Path(download.value.path()).read_text(), report.value.inner_text("main")
    state = tab.inner_text("#state")
    return SimpleNamespace(
        run=run, feed=feed, code=code, dots=dots, schedule=schedule, report=words, state=state
    )


def test_the_page_was_pushed_the_rows_that_the_files_got(steered):
    rows = [second["row"] for second in steered.feed.seconds]
    assert rows == read_timeline(steered.run.folder)
    assert (
        steered.feed.parts["ending"]["title"] == f"Contest: {steered.run.summary['score']:,} points"
    )


def test_a_sweep_spreads_the_dots_of_one_curve_along_the_axis(steered):
    assert min(steered.dots) < 25 and max(steered.dots) > 40


def test_every_change_is_marked_and_kept_and_the_count_stays_right(steered):
    summary = steered.run.summary
    names = [name for change in summary["changes"] for name in change["variables"]]
    moves = ["LATENCY__HIT", "LATENCY__FLAG"]
    others = [*2 * ["boards", "APP__MAX_BOARDS"], "workers", "strategy", "ERRORS__ALL"]
    assert sorted(names) == sorted(3 * moves + others)
    assert [m["t"] for m in steered.feed.parts["marks"]] == [
        c["time_s"] for c in summary["changes"]
    ]
    assert (summary["steered"], summary["strategy"]) == (True, "perfect, then blind")
    assert summary["boards_outstanding"] == 16
    assert (summary["score_difference"], summary["faults"]) == (0, {})
    assert (steered.code, steered.state) == (ExitCode.INTERRUPTED, "Stopped")


def test_the_report_and_the_schedule_outlive_the_command(steered):
    assert "Steered by hand" in steered.report and "Steered by hand" in steered.run.output
    path = steered.run.folder / "schedule.toml"
    assert steered.schedule == path.read_text()
    workload = RunWorkload.parse({"schedule": path})
    assert workload.settings(QUICK).schedule and len(workload.followed) == 4
    changes = read_measurement(steered.run.folder / "summary.json").changes
    assert [each.variables for each in workload.schedule] == [each.variables for each in changes]
    assert workload.schedule[1].over_s == pytest.approx(4, abs=1.5)


def test_the_token_is_in_nothing_that_is_shown_or_saved(steered):
    texts = [path.read_text() for path in steered.run.folder.iterdir()]
    assert TOKEN not in str([texts, steered.run.output, steered.feed.parts, steered.feed.seconds])


def test_a_steered_load_test_cannot_pass_for_a_plain_one(tab):
    arguments = "load", "--rate=50", "--duration=10s", "--threshold=p50<1ms"
    with LiveCommand(*arguments, folder=Path("load")) as load:
        feed = FeedReader(load.address)
        tab.goto(load.address, wait_until="commit")
        wait_until(lambda: feed.seconds)
        assert load.steer(users=3) == (400, "this test has no users to change, only its rate")
        assert load.steer(rate="100/s")[0] == 204
        assert load.process.wait(60) == ExitCode.THRESHOLD_FAILED
    expect(tab.locator("#verdict")).to_have_text("Load test: failed")
    expect(tab.locator("#thresholds tr").first).to_contain_text("fails")
    expect(tab.locator("#set-rate")).to_have_value("100")
    [change] = load.summary["changes"]
    assert load.summary["requests"] == pytest.approx(1000 - 50 * change["time_s"], abs=50)

    compared = sweepfarm.compare("load", "load")
    assert compared.exit_code == ExitCode.INVALID_RUN
    assert "The candidate was steered by hand" in str(compared)
    plain = Path("load/summary.json").read_text().replace('"steered": true', '"steered": false')
    Path("load/summary.json").write_text(plain)
    assert "steered" not in str(sweepfarm.compare("load", "load"))


def test_an_experiment_shows_its_trials_and_its_curve_and_cannot_be_steered(tab):
    plan = 'command = "load"\nduration = "2s"\nrepeats = 1\n[vary]\nLATENCY__HIT = [10, 90]\n'
    Path("plan.toml").write_text(plan)
    with LiveCommand("experiment", "plan.toml", folder=Path("sweep")) as experiment:
        assert experiment.steer(LATENCY__HIT=5)[0] == 400
        tab.goto(experiment.address)
        expect(tab.locator("#trials-done")).to_have_text("2 of 2 done")
        expect(tab.locator("#report")).to_be_visible()
        assert experiment.process.wait(60) == 0
    means = [point["served_per_second"]["mean"] for point in experiment.summary["points"]]
    tab.wait_for_function("() => plot.data[0].x.length === 2")
    assert tab.evaluate("[plot.data[0].x, plot.data[0].y]") == [[10, 90], pytest.approx(means)]
    expect(tab.locator("#steering")).to_be_hidden()
