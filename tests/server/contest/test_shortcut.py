"""Two servers with one seed: one has the shortcut on, and the other has it off."""

import json
import re
import subprocess
import sys
import time
from contextlib import ExitStack, suppress

import psutil
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sweep_core.wire import MOVES, QUESTIONS, Endpoint
from sweep_lab.runtime.servers import local_server
from sweep_server.contest.reader import NoRequest, read_request
from tests.server.contest.client import (
    Client,
    raw_request,
    read_by_the_shortcut,
    request,
    settings_with,
)
from tests.support import wait_until

BOARD = "01234567-89ab-4def-8123-456789abcdef"  # stands for each server's own board
ID_SPELLINGS = [
    str,
    str.upper,
    lambda board: board.replace("-", ""),
    lambda board: board.replace("-", "%2D"),
    "urn:uuid:{}".format,
]
JSON_TYPES = ["application/json", "Application/JSON ; charset=UTF-8", "application/game+json"]
HEADERS = [
    "",
    "Connection: keep-alive\r\n",
    "Connection: Close\r\n",
    "accept:*/*\r\nAccept: text/html \r\nx_odd: \xe9\r\n",
    f"Cookie: {'crumb=1; ' * 400}\r\n",
]


@pytest.fixture(scope="module")
def twins():
    variables = {"APP__SEED": 1, "APP__MAX_BOARDS": 10_000, "APP__HANDLERS": 1}
    variables |= {"BOARD__LENGTH": 4, "BOARD__HEIGHT": 3, "ERRORS__SCORE": "100%"}
    with ExitStack() as stack:
        yield [
            stack.enter_context(local_server(settings_with(APP__SHORTCUT=way, **variables))).urls[0]
            for way in ("on", " OFF ")
        ]


@st.composite
def valid_requests(draw):
    def one_of(*choices):
        return draw(st.sampled_from(choices))

    endpoint = draw(st.sampled_from(Endpoint))
    x, y = draw(st.integers(-1, 4)), draw(st.integers(0, 3))
    query, body = one_of([], ["_=1.5"], ["", "other"]).copy(), ""
    if endpoint not in (Endpoint.BOARD, Endpoint.SCORE):
        query.append(f"{one_of('board_id', 'board%5Fid')}={one_of(*ID_SPELLINGS)(BOARD)}")
    if endpoint is Endpoint.BOARD and draw(st.booleans()):
        query.append(f"ticket=0123456789abcde{y}")
    if is_in_query := endpoint in QUESTIONS and draw(st.booleans()):
        query += [f"x={x}", f"y={one_of('', '0', '%2B')}{y}"]
    if (endpoint in MOVES | QUESTIONS and not is_in_query) or draw(st.booleans()):
        fields = [("x", one_of(int, float, str)(x)), ("y", y), *one_of([], [("z", [None])])]
        body = json.dumps(dict(draw(st.permutations(fields))), indent=one_of(None, 0, 2))

    path = one_of(endpoint.path, f"http://test{endpoint.path}", endpoint.path.replace("a", "%61"))
    target = f"{path}?{'&'.join(draw(st.permutations(query)))}" if query else path
    version, headers = one_of("1.1", "1.1", "1.1", "1.0"), one_of(*HEADERS)
    if version == "1.0":  # where only the shortcut would keep the connection open
        headers = headers.replace("keep-alive", "close")
    if body:
        headers += f"{one_of('Content-Type', 'CONTENT-TYPE')}: {one_of(*JSON_TYPES)}\r\n"
        if version == "1.1" and draw(st.booleans()):
            headers += "Transfer-Encoding: chunked\r\n"
            body = f"3\r\n{body[:3]}\r\n{len(body) - 3:x}\r\n{body[3:]}\r\n0\r\n\r\n"
        else:
            headers += f"content-length: {len(body)}\r\n"
    head = (
        one_of("", "", "\r\n")
        + f"{endpoint.method} {target} HTTP/{version}\r\nHost: test\r\n{headers}\r\n"
    )
    return (head + body).encode("latin-1")


@st.composite
def damaged_requests(draw):
    data = draw(valid_requests())
    at = draw(st.integers(0, min(len(data), 130)) | st.integers(max(len(data) - 90, 0), len(data)))
    splices = [b"", b" ", b"0", b"-", b"\r\n", b"\t", b"A", b"\xe9", b"\0", b"%", b"&", b"#", b"+"]
    splices += [b"\r\n ", b"\n"]
    return data[:at] + draw(st.sampled_from(splices)) + data[at + draw(st.integers(0, 2)) :]


def replies(url, requests):
    """Each request's reply, then the board's score and how many requests FastAPI served."""
    with ExitStack() as stack:
        watcher, client = (stack.enter_context(Client(url)) for _ in range(2))
        board, before = watcher.deal(), watcher.get("/stats").json
        for data in requests:
            for spell in ID_SPELLINGS:
                data = data.replace(spell(BOARD).encode(), spell(board).encode())
            while True:
                reply = client.exchange(data)
                if reply.headers.get("connection") == "close":
                    assert client.recv(1) == b""
                    client = stack.enter_context(Client(url))
                if reply.status != 503:
                    break
            yield reply.status, reply.headers | {"server-timing": None}, reply.json | {"id": None}
        yield watcher.call("check", board).json
        after = watcher.get("/stats").json
    routed, served = (after[key] - before[key] for key in ("through_fastapi", "requests"))
    yield routed / served


@settings(max_examples=100)
@given(st.lists(valid_requests() | damaged_requests(), min_size=5, max_size=20))
def test_both_ways_answer_alike(twins, requests):
    taken = [data for data in requests if read_by_the_shortcut(data)]
    (*short, routed_of_short), (*long, routed_of_long) = (replies(url, taken) for url in twins)
    assert short == long
    assert (routed_of_short, routed_of_long) == (0, 1)


@given(st.lists(valid_requests(), min_size=1, max_size=3), st.integers(1, 300))
def test_every_valid_request_is_read_however_it_is_spelt_or_cut_up(requests, piece):
    *others, last = requests
    sent = [*(each for each in others if b"HTTP/1.1" in each and b"Close" not in each), last]
    stream, unread, read = b"".join(sent), b"", []
    for start in range(0, len(stream), piece):
        unread += stream[start : start + piece]
        while (found := read_request(unread)) is not NoRequest.INCOMPLETE:
            game_request, _, unread = found
            read.append(game_request)
    assert read == list(map(read_by_the_shortcut, sent)) and not unread


@pytest.mark.parametrize(
    "data",
    [
        request("hit", BOARD),
        request("hit", BOARD, (0.5, 0)),
        request("hit", BOARD, (0, 0)).replace(b"application/json", b"text/plain"),
        request("hit", BOARD, (0, 0), "content-type: text/plain\r\n"),
        request("hit", BOARD, (0, 0), "Content-Length: 3\r\n"),
        request("hit", f"{BOARD}&board_id=7", (0, 0)),
        request("is_space_blank", f"{BOARD}&x=1", (0, 0)),
        raw_request("POST", "/board?ticket="),
        raw_request("POST", "/board", " " * 1025),
        raw_request("GET", "/board"),
        raw_request("CONNECT", "test:80"),
    ],
)
def test_a_request_that_is_not_valid_is_left_to_fastapi(twins, data):
    assert not read_by_the_shortcut(data)
    with Client(twins[0]) as client:
        assert client.exchange(data).status in (400, 405, 413, 422)


@pytest.fixture(scope="module")
def slow_url():
    with local_server(settings_with("0,2", APP__MAX_BOARDS=1000)) as server:
        yield server.urls[0]


def test_a_client_that_asks_first_is_told_to_send_its_body(slow_url):
    with Client(slow_url) as client:
        data = request("flag", client.deal(), (0, 0), "Expect: 100-Continue\r\n")
        client.sendall(data[: data.index(b"{")])
        assert client.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        assert client.exchange(data[data.index(b"{") :]).json["flagged"]


def test_an_offer_of_http_2_is_declined_and_the_body_is_still_read(slow_url):
    offer = "Connection: Upgrade, HTTP2-Settings\r\nHTTP2-Settings: AAEAAEAA\r\nUpgrade: h2c\r\n"
    with Client(slow_url) as client:
        board = client.deal()
        flagged = [client.call("flag", board, (0, 0), offer).json["flagged"] for _ in range(2)]
    assert flagged == [True, False]


def test_http_1_0_is_kept_alive_when_it_asks(slow_url):
    data = request("score", headers="Connection: Keep-Alive\r\n").replace(b"1.1", b"1.0")
    with Client(slow_url) as client:
        assert [client.exchange(data).headers["connection"] for _ in range(2)] == ["keep-alive"] * 2


@settings(max_examples=30)
@given(st.lists(st.booleans(), min_size=1, max_size=6), st.sets(st.integers(1, 900), max_size=6))
@example([True], {len(request("flag", BOARD, (0, 0)).partition(b"{")[0])})
@example([True] * 3, {len(request("flag", BOARD, (0, 0))) * count for count in (1, 2)})
def test_replies_keep_their_order_however_requests_are_cut_up(slow_url, are_moves, cuts):
    with Client(slow_url) as client:
        board = client.deal()
        stream = b"".join(
            request("flag", board, (x, 0)) if is_move else raw_request("GET", "/health")
            for x, is_move in enumerate(are_moves)
        )
        for start, end in zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True):
            client.sendall(stream[start:end])
            time.sleep(0.0005)
        answered = [client.reply().json.get("x") for _ in are_moves]
    assert answered == [x if is_move else None for x, is_move in enumerate(are_moves)]


def test_a_long_pipeline_takes_the_shortcut_again_after_another_request(twins):
    with Client(twins[0]) as client:
        board, before = client.deal(), client.get("/stats").json["through_fastapi"]
        client.sendall(request("flag", board, (0, 0)) * 1500)
        assert [client.reply().json["flagged"] for _ in range(1500)] == [True, False] * 750
        assert client.get("/stats").json["through_fastapi"] == before


def test_a_client_that_stops_reading_is_cut_off_when_idle():
    script = (
        "from sweep_server import hosting; hosting.KEEP_ALIVE_S = 0.2; import sweep_lab.__main__"
    )
    command = [sys.executable, "-c", script, "serve", "--port=0"]
    with (
        subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server,
        ExitStack() as stack,
    ):
        stack.callback(server.kill)
        client = stack.enter_context(Client(re.search(r"http://\S+", server.stderr.readline())[0]))
        large = raw_request("GET", "/static-offline-docs/swagger-ui-bundle.js")
        client.exchange(large)
        client.sendall(large * 30)
        connections = psutil.Process(server.pid).net_connections
        wait_until(lambda: [each.status for each in connections()] == ["LISTEN"])


def test_an_endless_head_is_cut_off(slow_url):
    with Client(slow_url) as client, pytest.raises(ConnectionError):
        client.sendall(b"GET /score?")
        for _ in range(1000):
            client.sendall(b"a" * 65_536)


def test_a_move_stands_when_its_client_leaves(slow_url):
    with Client(slow_url) as client:
        board = client.deal()
        with Client(slow_url) as leaver, suppress(ConnectionError):
            leaver.sendall(request("hit", board, (0, 0)))
            leaver.shutdown(1)
            leaver.recv(1)
        assert "already hit" in client.call("hit", board, (0, 0)).json["detail"]
