"""`--url`, with real Locust against a service that knows no game."""

import json
import socket
from pathlib import Path

import pytest

import sweepfarm as api
from sweep_core.errors import InputError, UnreachableError
from tests.nginx import nginx
from tests.shop import counts, failed, loaded, shop
from tests.support import free_port


def test_requests_arrive_as_typed_and_nothing_else_does():
    Path("body").write_bytes(body := b'"' + b"x" * 3_000_000 + b'"')
    urls = ["/cart?a=1 2", "HEAD /item", "GET /large", "GET /chunked", "GET /closing"]
    options = {"method": "put", "body": "@body", "header": "X-Key: hunter2", "out": "out"}
    with shop() as server, nginx(server.url, tls=True, http="client_max_body_size 0;") as proxy:
        result = api.load(
            url=urls, server=proxy.url, ca_cert=proxy.ca_cert, rate="600/m", duration=1, **options
        )
    names = "PUT /cart?a=1%202", *urls[1:]
    assert counts(result) == dict.fromkeys(names, 2)
    assert sorted(f"{each.method} {each.path}" for each in server.visits) == sorted(names * 2)
    for visit in server.visits:
        sent = (body, "application/json") if visit.method == "PUT" else (b"", None)
        assert (visit.body, visit.headers.get("content-type")) == sent
        assert visit.headers["x-key"] == "hunter2"
    assert (result.score, result.settings, result.timeline[0]["score"]) == (None, None, None)
    assert "board" not in result.describe().lower()
    saved = "".join(each.read_text() for each in Path("out").iterdir())
    assert "hunter2" not in saved and "xxxxxxxx" not in saved and "HEAD /item" in saved
    assert result.conditions["server"] == proxy.url
    assert (
        api.compare(result, result).changes[0].baseline == result.served_per_second
        or not result.valid
    )


def test_each_way_of_failing_is_named_and_no_redirect_is_followed():
    paths = "/moved", "/missing", "/closing", "/closing-early", "/closing-garbled", "/slow"
    with shop(lambda _, path: 9 * (path == "/slow")) as server:
        urls, limits = [server.url + path for path in paths], ["/closing.errors<1", "max<3s"]
        result = loaded(url=urls, rate=12, duration=0.5, timeout=3, threshold=limits)
    assert result.failures == {
        "GET /moved: status 302, a redirect, which is not followed": 1,
        "GET /missing: status 404": 1,
        "GET /closing-early: the connection was closed during the reply": 1,
        "GET /closing-garbled: the reply is not HTTP": 1,
        "GET /slow: no reply in time": 1,
    }
    assert server.paths == dict.fromkeys(paths, 1)
    assert failed(result)[:2] == ["max<3s", "error_rate<1%"] and not result.passed


def test_users_follow_the_stages_on_two_hosts_and_a_status_can_be_expected():
    with shop(lambda *_: 0.02) as one, shop(lambda *_: 0.02) as other:
        urls = f"{one.url}/moved", f"{other.url}/item"
        result = loaded(url=urls, status=302, stages="0s:4,1s:4,0s:0,3s:0")
    assert counts(result) == {
        f"GET {urls[0]}": one.paths["/moved"],
        f"GET {urls[1]} failed": other.paths["/item"],
    }
    assert result.timeline[0]["users"] == 4
    assert one.visits[-1].at - one.visits[0].at < 3.2 < result.duration_s


def test_a_warm_up_is_sent_and_left_out():
    with shop(lambda since_s, _: 1.5 * (since_s < 0.3)) as server:
        result = loaded(url=server.url, rate=20, warmup=1.5, duration=1)
    assert (len(server.visits), result.requests, result.housekeeping_requests) == (50, 20, 30)
    assert result.max_ms < 1400 and [row["t_s"] for row in result.timeline] == [1]


def test_a_late_collapse_aborts_the_test():
    with shop(lambda since_s, _: 0.5 * (since_s > 1)) as server:
        limits = "p50<400ms over 1s", "requests>=1"
        result = loaded(url=server.url, rate=20, duration=60, threshold=limits, abort_on_fail=True)
    assert result.aborted_by == failed(result)[0] == limits[0] and result.duration_s < 10
    assert result.exit_code == (4 if result.valid else 5) and not result.interrupted
    assert "cut short" not in str(result.invalid_reasons) and "Aborted" in result.describe()
    assert result.requests == len(server.visits)


def test_a_service_that_is_not_there_is_named():
    with pytest.raises(UnreachableError, match=r"cannot reach .* Connection refused"):
        loaded(url=f"127.0.0.1:{free_port()}/item")


def test_a_plan_starts_its_service_for_each_trial():
    service = "test $POOL = 2 && exec python3 -m http.server --bind 127.0.0.1 {port}"
    Path("item").write_text("tea")
    plan = {"url": "/item", "rate": 10, "duration": 0.5, "repeats": 1, "vary": {"POOL": [2]}}
    result = api.experiment(plan | {"service": {"command": service}}, out="out")
    [trial] = Path(result.folder, "trials").glob("*.json")
    assert '"GET /item"' in json.dumps(json.loads(trial.read_text()))
    assert trial.with_suffix(".log").read_text().count('"GET /item HTTP/1.1" 200') == 5


def test_a_loopback_address_is_not_sent_to_another_machine():
    from sweep_lab.runtime.tunnel import Node
    from sweep_lab.workloads.load.ray_workers import check_that_they_reach

    here, there = Node(socket.gethostname(), "127.0.0.1"), Node("far", "127.0.0.1")
    check_that_they_reach(["http://shop:80"], [here, there])
    for url in ("http://localhost:80", "http://127.0.0.2", "https://[::1]:8", "0.0.0.0:50051"):
        check_that_they_reach([url], [here])
        with pytest.raises(InputError, match="a generator is on far"):
            check_that_they_reach([url], [here, there])
