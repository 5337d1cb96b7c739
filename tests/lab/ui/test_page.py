"""The page in real Chromium, fed a made-up contest."""

import re
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from benchmarks.live_command import FeedReader, request
from benchmarks.made_up_run import MadeUpRun
from sweep_core.errors import InputError
from sweep_core.settings import Change
from sweep_lab.runtime.interrupts import StopRequests
from sweep_lab.ui import page as page_module
from sweep_lab.ui.page import live_page
from tests.support import wait_until

expect.set_options(timeout=30_000)
MARKUP = "<b>bold</b> <a href='x'>&amp;"
LINE = "name => timeline.data?.find(trace => trace.name === name)"


@contextmanager
def made_up(workers=2, is_machine_full=False):
    stop, run, printed = StopRequests(), MadeUpRun(workers, 600), []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(page_module, "console", SimpleNamespace(print=printed.append))
        patch.setattr(page_module, "_is_machine_full", lambda: is_machine_full)
        with live_page("run", stop, is_wanted=True) as page:

            def play(seconds):
                for _ in range(seconds):
                    result = run.play_a_second()
                    run.frames.add(run.state)
                    page.show(run.frames.frame(run.state, result))
                return result

            address = printed[0].split()[-1]
            yield SimpleNamespace(address=address, play=play, stop=stop, run=run, page=page)


@pytest.fixture(scope="module")
def _window(browser):
    return browser.new_page(viewport={"width": 1500, "height": 1800})


@pytest.fixture
def tab(_window):
    """Its test fails if the page raises an error, or asks another address for anything."""
    faults = []
    _window.on("pageerror", note := faults.append)
    _window.on("request", check := lambda each: _check_origin(_window, each, faults))
    yield _window
    _window.remove_listener("pageerror", note)
    _window.remove_listener("request", check)
    _window.goto("about:blank")
    assert faults == []


def _check_origin(window, sent, faults):
    if not sent.is_navigation_request() and urlsplit(sent.url)[1] != urlsplit(window.url)[1]:
        faults.append(sent.url)


def scores_drawn(tab, count):
    tab.wait_for_function(f"() => ({LINE})('score')?.y.length === {count}")
    return tab.evaluate(f"({LINE})('score').y")


def test_a_service_s_page_has_its_own_names_as_text_and_no_injected_waits(tab):
    with made_up() as live:
        frame = live.run.frames.frame(live.run.state, live.play(1))
        tab.goto(live.address)
        expect(tab.locator("#plot-card")).to_be_visible()
        endpoints = {f"GET {MARKUP}": frame.endpoints["hit"]}
        live.page.show(replace(frame, is_a_service=True, endpoints=endpoints))
        expect(tab.get_by_role("button", name=f"GET {MARKUP}", exact=True)).to_be_visible()
        expect(tab.locator("#plot-card")).to_be_hidden()
        expect(tab.locator("#split-card")).to_be_hidden()


def test_it_draws_the_timeline_s_figures_and_after_a_reload_all_of_them_again(tab):
    with made_up(workers=200) as live:
        live.play(5)
        tab.goto(live.address)
        live.run.state.changes = [Change(5.5, {"LATENCY__SCALE": "1"}, label=MARKUP)]
        result = live.play(60)
        rates = [row["points_per_second"] for row in result.timeline]
        assert scores_drawn(tab, 65) == rates
        tab.reload()
        assert scores_drawn(tab, 65) == rates

        expect(tab.locator("#tiles .value").first).to_have_text(f"{result.score:,}")
        expect(tab.locator("#tiles .value").nth(1)).to_have_text(f"{sum(rates[-3:]) / 3:,.0f}")
        expect(tab.locator("#changes li").last).to_contain_text(MARKUP)
        assert tab.locator("#changes b, #changes a, #timeline a").count() == 0
        assert tab.evaluate("timeline.data[2].x") == [5.5, 60]
        overflows = "nodes => nodes.filter(node => node.scrollWidth > node.clientWidth).length"
        assert tab.eval_on_selector_all("#tiles dd, .card", overflows) == 0

        expect(tab.locator("#workers-total")).to_have_text("200 on 13 nodes")
        tab.locator("#workers tr").last.scroll_into_view_if_needed()
        cpu = round(100 * live.run.state.workers[-1].report.cpu_s, 1)
        expect(tab.locator("#workers tr").last.locator("td").first).to_have_text("200")
        shown = tab.locator("#workers tr").last.locator("td").nth(2).inner_text()
        assert float(shown.removesuffix("%")) == pytest.approx(cpu, abs=0.6)

        tab.click("#endpoints button[value=check]")
        expect(tab.locator("#strip-legends")).to_contain_text("Latency of /check")
        light = tab.evaluate("plot.layout.paper_bgcolor")
        tab.click("#theme")
        tab.wait_for_function("light => plot.layout.paper_bgcolor !== light", arg=light)


def test_the_simulator_s_curve_is_drawn_only_while_it_is_of_the_present_settings(tab):
    with made_up() as live:
        live.play(30)
        curve = live.page.plot.now["moves"][1]
        live.page.feed.publish(
            simulated={"axis": "moves", "curve": curve, "points": [[9, 90], [99, 9]]}
        )
        tab.goto(live.address)
        expect(tab.locator("#plot-legend li")).to_have_text(["simulator", "each second", "trend"])
        live.run.state.settings = live.run.state.settings.changed({"ERRORS__ALL": "1%"})
        live.play(1)
        expect(tab.locator("#plot-legend li")).to_have_text(["under other settings", "each second"])


def test_on_a_full_machine_it_rests_until_it_is_touched(tab):
    with made_up(is_machine_full=True) as live:
        live.play(3)
        tab.goto(live.address)
        expect(tab.locator("#resting")).to_be_visible()
        tab.keyboard.press("Shift")
        expect(tab.locator("#resting")).to_be_hidden()
        scores_drawn(tab, 3)


def test_a_lost_connection_is_plain_to_see_and_the_history_comes_back_with_it(tab):
    with made_up() as live:
        live.play(3)
        tab.route("**/events", lambda route: route.abort())
        tab.goto(live.address)
        expect(tab.locator("#lost")).to_be_visible()
        expect(tab.locator("#stop")).to_be_disabled()
        tab.unroute("**/events")
        expect(tab.locator("#state")).to_have_text("Live")
        expect(tab.locator("#lost")).to_be_hidden()
        scores_drawn(tab, 3)
    expect(tab.locator("#state")).to_have_text("Connection lost")
    expect(tab.locator("#lost")).to_contain_text("The figures below are from")


def test_the_page_tells_why_the_command_failed(tab):
    with pytest.raises(InputError), made_up() as live:
        tab.goto(live.address)
        expect(tab.locator("#state")).to_have_text("Starting")
        raise InputError(MARKUP)
    expect(tab.locator("#findings")).to_have_text(MARKUP)
    expect(tab.locator("#state")).to_have_text("Failed")


class EmptySite(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()


def test_another_site_cannot_steer_even_with_the_address(_window):
    stop = "url => fetch(url + 'stop', {method: 'POST', mode: 'no-cors', body: '{}'}).then(() => 0)"
    with made_up() as live, ThreadingHTTPServer(("127.0.0.1", 0), EmptySite) as site:
        Thread(target=site.serve_forever, daemon=True).start()
        _window.goto(f"http://127.0.0.1:{site.server_port}")
        _window.evaluate(stop, live.address)
        site.shutdown()
        assert not live.stop
        _window.goto(f"{live.address}icon.svg")
        _window.evaluate(stop, live.address)
        assert live.stop


def test_only_the_printed_address_on_loopback_is_served():
    with made_up() as live:
        root, secret = re.fullmatch(
            r"(http://127\.0\.0\.1:\d+)/([\w-]{22})/", live.address
        ).groups()
        for path in "/", "/events", "/stop", f"/{secret[:-1]}/stop", f"/{secret}x/stop", "/%C3%A9":
            assert request(root + path, {})[0] == request(root + path)[0] == 403
        assert request(f"{live.address}stop", {}, Host="rebound.test:80")[0] == 403
        assert request(f"{live.address}stop", {}, Origin="null")[0] == 403
        assert not live.stop
        tunnel = {"Host": "localhost:9", "Origin": "http://localhost:9"}
        for count in 1, 2, 2:  # a third request would not be heard, as a third signal is
            assert request(f"{live.address}stop", {}, **tunnel)[0] == 204
            assert live.stop.count == count


def test_a_bad_request_is_refused_in_words():
    with made_up() as live:
        sweep = {"axis": "moves", "low": 5, "high": 5, "over_s": 9}
        for action, body, cause in [
            ("steer", b"\xff{", "JSON"),
            ("steer", {"variables": {"boards": [1]}}, "Expected"),
            ("steer", {"variables": {"boards": 1}}, "can be steered"),
            ("sweep", sweep, "two different values"),
            ("axis", {"axis": "z"}, "an axis is one of moves"),
        ]:
            status, text = request(live.address + action, body)
            assert (status, cause in text) == (400, True), text
        assert request(f"{live.address}steer", b" " * 70_000)[0] == 413


def test_every_reader_gets_each_second_once():
    with made_up() as live:
        early = FeedReader(live.address)
        rows = live.play(30).timeline
        late = FeedReader(live.address)
        wait_until(lambda: len(early.seconds) == len(late.seconds) == 30)
    assert [each["row"] for each in early.seconds] == [each["row"] for each in late.seconds] == rows
