import asyncio
import json
import socket
import subprocess
import sys

import pytest

from sweep_core.errors import UnreachableError
from sweep_core.http import HttpAccess, parse_headers
from sweep_core.settings import Settings, parse_settings
from sweep_farm.client.probe import ServerInfo, combined_settings, probe_server
from sweep_lab.runtime.probes import find_servers
from sweep_lab.runtime.servers import local_server
from tests.farm.contests import QUICK, get, original_server
from tests.faulty_proxy import faulty_proxy
from tests.nginx import GUARDS, SECRET, nginx
from tests.support import free_port

SETTINGS = parse_settings(QUICK)


def probe(url):
    return asyncio.run(probe_server(url))


def probe_stub(replies):
    """Probe a server that has these JSON replies by path, and 404 for any other."""

    async def serve(reader, writer):
        path = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode()
        status, body = 200 if path in replies else 404, json.dumps(replies.get(path))
        writer.write(f"HTTP/1.0 {status} X\r\n\r\n{body}".encode())
        writer.close()

    async def run():
        async with await asyncio.start_server(serve, "127.0.0.1", 0) as listener:
            return await probe_server(f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}")

    return asyncio.run(run())


def test_our_server_reports_its_settings_instance_and_cpu():
    with local_server(SETTINGS) as server:
        [url] = server.urls
        info, stats = probe(url), get(url, "/stats")
    assert (info.url, info.settings, info.instance) == (url, SETTINGS, stats["instance"])
    assert 0 < info.cpu_s <= stats["cpu_s"]


def test_the_original_server_reports_nothing():
    with original_server() as url:
        assert probe(url) == ServerInfo(url, None, None, None)


@pytest.mark.parametrize(
    ("variables", "settings"), [(QUICK, SETTINGS), ({"LATENCY__HIT": "soon"}, None)]
)
def test_what_is_missing_or_cannot_be_parsed_is_none(variables, settings):
    reported = {"variables": variables, "max_connections": 100}
    info = probe_stub({"/settings": reported, "/score": {"score": 0}})
    assert (info.settings, info.instance, info.cpu_s) == (settings, None, None)


def test_a_server_that_is_down_is_unreachable():
    with pytest.raises(UnreachableError, match=r"cannot reach http://127\.0\.0\.1"):
        probe(f"http://127.0.0.1:{free_port()}")


def test_another_service_is_no_contest_server():
    with pytest.raises(UnreachableError, match="is not a contest server"):
        probe_stub({})


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("401", "answered 401 Unauthorized; give its credentials with --header"),
        ("308", "answered 308 Permanent Redirect, to 'https://localhost/new'"),
        ("502", "answered 502 Bad Gateway$"),
        ("drop", "gives no HTTP reply"),
    ],
)
def test_a_proxy_s_answer_at_the_start_is_named(fault, message):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        target = f"http://127.0.0.1:{unused.getsockname()[1]}"
        with (
            faulty_proxy(target, lambda _: fault) as proxy,
            pytest.raises(UnreachableError, match=message),
        ):
            probe(proxy.url)


def test_failing_settings_do_not_pass_for_the_original_server():
    with (
        local_server(SETTINGS) as server,
        faulty_proxy(server.urls[0], {"/settings": "502"}.get) as proxy,
        pytest.raises(UnreachableError, match="answered 502"),
    ):
        probe(proxy.url)


def test_one_server_behind_a_name_with_two_addresses_counts_once(monkeypatch):
    found = [(0, 0, 0, "", (address, 80)) for address in ("127.0.0.1", "127.0.0.2")]
    with (
        local_server(SETTINGS) as server,
        nginx(server.urls[0], tls=True, location=GUARDS) as proxy,
    ):
        access = HttpAccess(parse_headers(f"Authorization: {SECRET}"), proxy.ca_cert.read_text())
        with pytest.raises(UnreachableError, match=r"not trusted.*see --ca-cert"):
            probe(proxy.url)
        assert asyncio.run(probe_server(f"{proxy.url}#127.0.0.2", access)).settings == SETTINGS
        monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: found)
        assert [each.url for each in find_servers([proxy.url], access)] == [
            f"{proxy.url}#127.0.0.1"
        ]


def test_combined_settings_are_the_first_s_with_the_cap_of_all():
    ours, original = ServerInfo("a", SETTINGS, "x", 1.0), ServerInfo("b", None, None, None)
    cap = SETTINGS.max_boards + Settings().max_boards
    assert combined_settings([ours, original]) == parse_settings(QUICK | {"APP__MAX_BOARDS": cap})
    assert combined_settings([original, ours]) == Settings(max_boards=cap)


def test_the_probe_needs_neither_ray_nor_the_driver():
    code = "import sys, sweep_farm.client.probe; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"ray", "sweep_farm.driver"} & set(loaded)
