"""The wire, the metrics and the docs of a real server."""

import subprocess
import sys
from time import monotonic, sleep
from uuid import UUID, uuid4

import psutil
import pytest

from sweep_core.settings import parse_settings
from sweep_lab.runtime.servers import local_server
from tests.nginx import nginx
from tests.server.contest.client import (
    THE_LONG_WAY,
    TOKEN,
    Client,
    raw_request,
    request,
    settings_with,
)
from tests.support import has_ended, wait_until

SETTINGS = settings_with(BOARD__HEIGHT=5, LATENCY__FLAG=2.5, APP__MAX_BOARDS=100_000, APP__SEED=3)


@pytest.fixture(scope="module")
def url():
    with local_server(SETTINGS) as server:
        yield server.urls[0]


@pytest.fixture
def client(url):
    with Client(url) as client:
        yield client


def test_replies_have_the_contest_s_fields(client):
    dealt = client.call("board").json
    board = str(UUID(dealt.pop("id")))
    assert dealt == {"spaces": None, "settings": {"length": 9, "height": 5, "mines": 10}}
    flagged = client.call("flag", board, (8, 4)).json
    assert flagged == {"x": 8, "y": 4, "value": None, "type": None, "hit": None, "flagged": True}
    value = client.get(f"/get_space_value?board_id={board.upper()}&y=4&x=8").json["answer"]
    hit = client.call("hit", board, (8, 4)).json
    assert hit.pop("type") in ("BLANK", "VALUE", "MINE")
    assert hit == {"x": 8, "y": 4, "value": value, "hit": True, "flagged": False}
    assert client.call("check", board).json["score"] == client.call("score").json["score"]
    assert client.call("check", board).status == 400


def test_settings_are_reported_without_the_seed(client):
    variables = client.get("/settings").json["variables"]
    assert "APP__SEED" not in variables
    assert parse_settings(variables | {"APP__SEED": 3}) == SETTINGS
    assert client.get("/health").json == {"status": "ok"}


def test_without_a_token_of_its_own_no_token_changes_its_settings(client):
    for token in ("", TOKEN):
        reply = client.patch({"LATENCY__SCALE": 2}, token)
        assert reply.status == 403 and "APP__ADMIN_TOKEN" in reply.json["detail"]
    assert client.get("/stats").json["revision"] == 0


@pytest.mark.parametrize("headers", ["", THE_LONG_WAY])
def test_the_latency_is_a_floor_and_each_reply_reports_it(client, headers):
    board = client.deal()
    for _ in range(40):
        started = monotonic()
        timing = client.call("flag", board, (0, 0), headers).headers["server-timing"]
        overhead_ms = float(timing.removeprefix("wait;dur=2.500, overhead;dur="))
        assert 0 <= overhead_ms <= (monotonic() - started) * 1000 - 2.5


@pytest.mark.parametrize(
    ("method", "target", "body", "status"),
    [
        ("POST", "/hit?board_id=7", '{"x": 0, "y": 0}', 422),
        ("POST", "/hit?board_id={}", "", 422),
        ("POST", "/hit?board_id={}", '{"x": 0}', 422),
        ("POST", "/hit?board_id={}", '{"x": NaN, "y": 1e999}', 422),
        ("POST", "/hit?board_id={}", '{"x": "\\ud800", "y": 0}', 422),
        ("POST", "/hit?board_id={}", '{"x": \xff}', 422),
        ("POST", "/hit?board_id={}", "[" * 1020, 422),
        ("POST", "/hit?board_id={}", '{"x": -1, "y": 0}', 400),
        ("POST", "/hit?board_id={}", '{"x": %s, "y": 0}' % ("9" * 900), 400),
        ("POST", "/hit?board_id={}", " " * 1025, 413),
        ("GET", "/is_space_blank?board_id={}&x=1", "", 422),
        ("GET", "/is_space_blank?board_id={}&x=1&y=1", '{"x": 2, "y": 1}', 422),
        ("GET", "/is_space_blank?board_id={}&y=0&x=" + "9" * 5000, "", 422),
        ("POST", "/board?ticket=short", "", 422),
        ("GET", "/boards?ticket=", "", 422),
        ("GET", "/stats?ticket=0123456789abcdef0", "", 422),
        ("GET", "/hit", "", 405),
        ("GET", "/static-offline-docs/%00", "", 404),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_a_bad_request_is_refused(client, method, target, body, status):
    reply = client.exchange(raw_request(method, target.format(client.deal()), body))
    assert reply.status == status, reply.body


def test_metrics_count_both_ways_and_no_label_grows(client):
    client.get("/warm-up")
    before, board = client.metrics(), client.deal()
    for headers in ("", THE_LONG_WAY):
        client.call("flag", board, (0, 0), headers)
        client.call("flag", board, (99, 0), headers)
        client.get(f"/{uuid4()}")
    points = client.call("check", board).json["board"]
    after = client.metrics()

    def rise(*series):
        return after[series] - before[series]

    assert after.keys() == before.keys()
    assert rise("requests_total", "flag", "200") == rise("requests_total", "flag", "400") == 2
    assert rise("latency_seconds_count", "flag") == 2
    assert rise("latency_seconds_bucket", "flag", "0.002") == 0
    assert rise("latency_seconds_sum", "flag") >= 0.005
    assert rise("overhead_seconds_sum", "flag") > 0
    assert after["configured_latency_seconds", "high", "flag"] == 0.0025
    assert (rise("points_won_total"), rise("points_lost_total")) == (points["won"], points["lost"])
    assert (rise("boards_checked_total"), rise("boards_outstanding")) == (1, 0)
    assert after["score",] == client.get("/stats").json["score"]


def test_a_ticket_finds_its_board_again_until_it_is_checked(client):
    owner = uuid4().hex

    def deal(number, headers=""):
        dealt = client.exchange(raw_request("POST", f"/board?ticket={owner}-{number}", "", headers))
        return dealt.json["id"]

    first, second = deal(1), deal(2)
    assert first == deal(1) == deal(1, THE_LONG_WAY) != second
    assert client.get(f"/boards?ticket={owner}").json == {"ids": [first, second]}
    client.call("check", first)
    assert client.get(f"/boards?ticket={owner}").json == {"ids": [second]}
    assert deal(1) != first


def test_stats_total_the_boards_of_one_group_of_tickets(client):
    ours, theirs, points = uuid4().hex[:16], uuid4().hex[:16], []
    for ticket in (f"{ours}-1", f"{theirs}-1", ours, f"{ours}-open"):
        board = client.exchange(raw_request("POST", f"/board?ticket={ticket}")).json["id"]
        if not ticket.endswith("open"):
            points.append(client.call("check", board).json["board"]["points"])
    totals = [client.get(f"/stats?ticket={group}").json["ticket"] for group in (ours, "0" * 16)]
    assert totals == [
        {"score": points[0] + points[2], "checked": 2, "perfect": 0},
        {"score": 0, "checked": 0, "perfect": 0},
    ]
    assert "ticket" not in client.get("/stats").json


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells")
@pytest.mark.parametrize("headers", ["", THE_LONG_WAY])
def test_stats_count_the_time_that_a_request_lay_unread(client, headers):
    before, port = client.get("/stats").json["queued_s"], client.getpeername()[1]
    (server,) = (
        child
        for child in psutil.Process().children()
        if not has_ended(child) and any(each.laddr.port == port for each in child.net_connections())
    )
    sleep(0.2)  # an idle connection is no queue
    started = monotonic()
    server.suspend()
    try:
        wait_until(lambda: server.status() == psutil.STATUS_STOPPED)
        client.sendall(request("score", headers=headers))
        sleep(0.2)
    finally:
        server.resume()
    client.reply()
    assert 0.18 < client.get("/stats").json["queued_s"] - before < monotonic() - started + 0.02


def test_neither_a_late_body_nor_a_search_for_boards_shortens_a_wait():
    with local_server(settings_with(100)) as server, Client(server.urls[0]) as client:
        data = request("get_space_value", client.deal(), (0, 0), THE_LONG_WAY)
        client.sendall(data[:-3])
        sleep(0.2)
        started = monotonic()
        assert client.exchange(data[-3:]).status == 200
        assert monotonic() - started >= 0.1

        with Client(server.urls[0]) as dealer:
            started = monotonic()
            dealer.sendall(raw_request("POST", f"/board?ticket={'a' * 16}"))
            while not client.get(f"/boards?ticket={'a' * 16}").json["ids"]:
                sleep(0.005)
            assert monotonic() - started >= 0.1


def test_an_unknown_board_is_refused(client):
    reply = client.exchange(request("hit", uuid4(), (0, 0)))
    assert reply.status == 400 and "unknown board" in reply.json["detail"]


def test_schemathesis_finds_no_fault(url):
    checks = "not_a_server_error,content_type_conformance,response_schema_conformance"
    options = ["--checks", f"{checks},status_code_conformance", "--max-examples", "15"]
    options += ["--seed", "1", "--phases", "examples,coverage,fuzzing", "--no-color"]
    done = subprocess.run(
        [sys.executable, "-m", "schemathesis.cli", "run", f"{url}/openapi.json", *options],
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0 and "Tested: 14" in done.stdout, done.stdout + done.stderr


@pytest.fixture(params=["prefix", "forwarded prefix"])
def front(request, url):
    """The server's address behind a proxy, and the path that leads to its docs."""
    header = "proxy_set_header X-Forwarded-Prefix /a/game;" * (request.param != "prefix")
    with nginx(url, prefix="/a/game", location=header) as proxy:
        yield f"http://127.0.0.1:{proxy.port}/a/game", "/docs/" if header else "/"


def test_the_docs_can_ask_a_question_in_an_offline_browser(front, client, browser):
    url, path = front
    board = client.deal()
    page = browser.new_page()
    requested = []
    page.on("request", lambda sent: requested.append(sent.url))
    page.goto(url + path)
    operation = page.locator(".opblock", has_text="/get_space_value")
    operation.locator(".opblock-summary-control").click()
    operation.get_by_placeholder("board_id").fill(board)
    for name in "xy":
        operation.get_by_placeholder(name, exact=True).fill("2")
    operation.get_by_role("button", name="Execute").click()
    shown = operation.locator(".live-responses-table .highlight-code").first.inner_text()
    assert f'"answer": {client.call("get_space_value", board, (2, 2)).json["answer"]}' in shown
    assert all(address.startswith((url, "data:", "blob:")) for address in requested)
