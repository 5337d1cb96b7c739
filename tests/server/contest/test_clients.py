"""Popular HTTP clients, as they come, all take the shortcut."""

import asyncio
import json
import subprocess

import aiohttp
import httpx
import pytest
import requests

from sweep_lab.runtime.servers import local_server
from tests.server.contest.client import Client, settings_with
from tests.support import program

SPACE = {"y": 4, "x": 3}


@pytest.fixture(scope="module")
def url():
    with local_server(settings_with(APP__MAX_BOARDS=100)) as server:
        yield server.urls[0]


@pytest.fixture
def flag_url(url):
    """Where to flag a space. Exactly one flag must arrive there, by the shortcut."""
    with Client(url) as client:
        board = client.deal()
        yield f"{url}/flag?board_id={board.upper()}"
        assert client.call("flag", board, (3, 4)).json["flagged"] is False
        assert client.get("/stats").json["through_fastapi"] == 0


def test_requests(flag_url):
    with requests.Session() as session:
        session.trust_env = False
        assert session.post(flag_url, json=SPACE, cookies={"crumb": "a" * 2000}).json()["flagged"]


def test_httpx_with_a_streamed_body(flag_url):
    body, headers = iter([json.dumps(SPACE).encode()]), {"content-type": "application/json"}
    assert httpx.post(flag_url, content=body, headers=headers, trust_env=False).json()["flagged"]


@pytest.mark.parametrize("asks_first", [False, True])
def test_aiohttp(flag_url, asks_first):
    async def flag():
        async with aiohttp.request("POST", flag_url, json=SPACE, expect100=asks_first) as reply:
            return await reply.json()

    assert asyncio.run(flag())["flagged"]


@pytest.mark.parametrize("version", ["--http1.0", "--http1.1", "--http2"])
def test_curl(flag_url, version):
    command = [program("curl"), "-s", "--noproxy", "*", version, "--json", json.dumps(SPACE)]
    assert json.loads(subprocess.check_output([*command, flag_url]))["flagged"]


def test_hey(flag_url):
    options = [
        "-n",
        "1",
        "-c",
        "1",
        "-m",
        "POST",
        "-T",
        "application/json",
        "-d",
        json.dumps(SPACE),
    ]
    assert b"[200]" in subprocess.check_output([program("hey"), *options, flag_url])


def test_a_browser(url, flag_url, browser):
    page = browser.new_page()
    page.goto(f"{url}/health")
    post = {"method": "POST", "headers": {"content-type": "application/json"}}
    script = "([url, options]) => fetch(url, options).then((reply) => reply.json())"
    assert page.evaluate(script, [flag_url, post | {"body": json.dumps(SPACE)}])["flagged"]
