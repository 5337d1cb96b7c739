"""A real server whose settings are changed while it runs."""

from pathlib import Path

import pytest

from sweep_core.http import SERVER_TIMING
from sweep_core.messages import deliberate_failure
from sweep_core.schedule import scheduled
from sweep_core.schedule_file import parse_schedule
from sweep_core.settings import FIXED_VARIABLES
from sweep_core.wire import FailureReason
from sweep_lab.runtime.servers import local_server
from tests.server.contest.client import (
    THE_LONG_WAY,
    TOKEN,
    Client,
    raw_request,
    request,
    settings_with,
)
from tests.support import wait_until

SETTINGS = settings_with(APP__ADMIN_TOKEN=TOKEN, APP__MAX_BOARDS=100)
BOTH_WAYS = pytest.mark.parametrize("headers", ["", THE_LONG_WAY])


@pytest.fixture(scope="module")
def url():
    with local_server(SETTINGS) as server:
        yield server.urls[0]


@pytest.fixture
def client(url):
    with Client(url) as client:
        yield client
        client.patch({n: v for n, v in SETTINGS.variables().items() if n not in FIXED_VARIABLES})


def test_a_change_is_made_reported_and_counted_and_boards_stay_open(client):
    board, revision, before = client.deal(), client.get("/stats").json["revision"], client.metrics()
    reply = client.patch({"label": "slow", "latency__flag": "2ms", "LATENCY__SCALE": 1.5}).json
    assert reply | {"clock_s": 0} == client.get("/settings").json | {"clock_s": 0}
    change, variables = reply["changes"][-1], {"LATENCY__FLAG": "2", "LATENCY__SCALE": "1.5"}
    assert 0 < change.pop("time_s") <= reply["clock_s"]
    assert change == {"variables": variables, "over_s": 0, "label": "slow"}
    assert client.call("flag", board, (0, 0)).headers["server-timing"].startswith("wait;dur=3.000")
    assert client.get("/stats").json["revision"] == revision + 1
    after = client.metrics()
    assert after["settings_changes_total",] == before["settings_changes_total",] + 1
    assert after["configured_mean_latency_seconds", "flag"] == 0.003
    assert "LATENCY__SCALE" not in client.patch({"LATENCY__SCALE": None}).json["variables"]


@pytest.mark.parametrize("token", ["", "wrong", TOKEN[:-1], TOKEN + "x", "caf\xe9"])
def test_only_the_token_is_let_in_and_no_body_is_read_without_it(client, token):
    for body in ({"LATENCY__SCALE": 2}, "{"):
        reply = client.patch(body, token)
        assert (reply.status, reply.headers["www-authenticate"]) == (401, "Bearer")
    assert "LATENCY__SCALE" not in client.get("/settings").json["variables"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"LATENCY__SCALE": 2, "ERRORS__ALL": "lots"}, "ERRORS__ALL='lots'"),
        ({"LATENCY__HTI": 2}, "did you mean LATENCY__HIT"),
        ({"over": "soon", "LATENCY__SCALE": 2}, "duration"),
        ({"LATENCY__HIT": f"@{Path(__file__).resolve()}"}, "a file cannot be named"),
        *(({name: "7"}, f"{name} cannot change") for name in FIXED_VARIABLES),
        ({"label": TOKEN, "LATENCY__SCALE": 2}, "holds the token"),
        ({"LATENCY__HIT": TOKEN}, "holds the token"),
        ({"APP__HANDLERS": True}, "a string, a number or null"),
        ({"label": "x" * 81, "LATENCY__SCALE": 2}, "a label is"),
        ({"label": "nothing"}, "changes nothing"),
        *((text, "send a JSON object") for text in ("", "[]", '{"\xff": 1}', '{"a":' * 9000)),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_a_bad_change_is_refused_whole_with_its_cause(client, body, cause):
    before = client.get("/settings").json
    reply = client.patch(body)
    assert reply.status == 422 and cause in reply.json["detail"][0]["msg"]
    assert TOKEN.encode() not in reply.body
    assert client.get("/settings").json | {"clock_s": 0} == before | {"clock_s": 0}


def test_a_change_has_room_for_samples_and_no_more(client, url):
    samples = "samples:" + ",".join(f"{1.02**power:.3f}" for power in range(600))
    assert client.patch({"LATENCY__HIT": samples}).status == 200
    with Client(url) as other:
        head = f"Authorization: Bearer {TOKEN}\r\nContent-Length: {2**18 + 1}\r\n"
        assert other.exchange(raw_request("PATCH", "/settings", "", head)).status == 413


def test_no_page_shows_the_token(client):
    replies = [client.get(f"/{page}") for page in ("settings", "stats", "metrics", "openapi.json")]
    assert TOKEN not in str([*replies, client.patch({"APP__QUEUE": 5})])


@BOTH_WAYS
def test_an_injected_error_waits_and_is_counted(client, headers):
    client.patch({"ERRORS__SCORE": "100%", "LATENCY__SCORE": 2})
    before, reply, after = client.metrics(), client.call("score", headers=headers), client.metrics()
    assert deliberate_failure(reply.status, reply.body) is FailureReason.INJECTED
    assert reply.headers["server-timing"].startswith("wait;dur=2.000")
    for series in (("requests_total", "score", "500"), ("latency_seconds_count", "score")):
        assert after[series] == before[series] + 1
    assert (after["configured_error_ratio", "score"], after["unexpected_errors_total",]) == (1, 0)


@pytest.fixture(scope="module")
def _a_busy_handler(url):
    with Client(url) as holder, Client(url) as admin:
        admin.patch({"LATENCY__CHECK": "600s"})
        holder.sendall(request("check", holder.deal()))
        wait_until(lambda: admin.metrics()["requests_in_flight",])


@BOTH_WAYS
@pytest.mark.usefixtures("_a_busy_handler")
def test_queueing_is_told_apart_from_the_wait(client, url, headers):
    before, board = client.metrics(), client.deal()
    client.patch({"APP__HANDLERS": 1, "APP__QUEUE": 2, "LATENCY__SCORE": 2})
    with Client(url) as leaver, Client(url) as waiter:
        leaver.sendall(request("hit", board, (0, 0), headers))
        waiter.sendall(request("score", headers=headers))
        wait_until(lambda: client.metrics()["requests_queued",] == 2)
        leaver.close()
        assert (client.metrics()["max_handlers",], client.metrics()["max_queued",]) == (1, 2)

        refused = client.call("score", headers=headers)
        assert deliberate_failure(refused.status, refused.body) is FailureReason.QUEUE_FULL
        assert refused.headers["retry-after"] == "1"
        client.patch({"APP__HANDLERS": None})
        timing = SERVER_TIMING.fullmatch(waiter.reply().headers["server-timing"].encode())
    after = client.metrics()
    assert timing[1] == b"2.000"
    assert "already hit" in client.call("hit", board, (0, 0)).json["detail"]

    def rise(*series):
        return after[series] - before[series]

    assert ("max_handlers",) not in after
    assert (rise("queue_seconds_count"), rise("queue_seconds_bucket", "0.0")) == (3, 1)
    assert 0 < float(timing[3]) / 1000 < rise("queue_seconds_sum")
    assert rise("latency_seconds_count", "score") == rise("requests_total", "score", "429") == 1
    assert rise("latency_seconds_sum", "score") * 1000 >= float(timing[3]) + 1.999


def test_the_clock_and_the_schedule_start_with_the_first_game_request():
    ramp = parse_schedule([{"time": "10ms", "over": "100ms", "LATENCY__SCORE": 4}])
    with local_server(scheduled(SETTINGS, ramp)) as server, Client(server.urls[0]) as client:
        early = client.patch({"APP__QUEUE": 5}).json
        assert (early["clock_s"], [change["time_s"] for change in early["changes"]]) == (None, [0])
        client.call("score")
        wait_until(lambda: client.get("/settings").json["variables"]["LATENCY__SCORE"] == "4")
        late = client.get("/settings").json
        assert late["clock_s"] >= 0.11 and late["changes"] == early["changes"] + early["schedule"]


def test_the_docs_can_change_the_settings(client, url, browser):
    page = browser.new_page()
    page.goto(url)
    page.get_by_role("button", name="Authorize", exact=True).click()
    page.locator(".modal-ux input").fill(TOKEN)
    page.locator(".modal-ux button.authorize").click()
    page.locator(".modal-ux button.btn-done").click()
    page.locator(".opblock-patch .opblock-summary-control").click()
    with page.expect_response("**/settings"):
        page.get_by_role("button", name="Execute").click()
    assert client.get("/settings").json["changes"][-1]["label"] == "brownout"


def test_a_change_with_over_is_a_ramp(client):
    client.call("check", client.deal())
    seen = {
        client.patch({"LATENCY__SCALE": 9, "over": "1s"}).json["variables"].get("LATENCY__SCALE")
    }

    def has_arrived():
        seen.add(scale := client.get("/settings").json["variables"].get("LATENCY__SCALE"))
        return scale == "9"

    wait_until(has_arrived)
    assert None in seen and len(seen) > 2
    refused = client.patch({"APP__HANDLERS": 9, "over": 1})
    assert refused.status == 422 and b"only from one limit to another" in refused.body
