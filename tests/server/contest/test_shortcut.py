"""Two servers with one seed: one takes the shortcut where it can, the other never does."""

import time
from contextlib import ExitStack, suppress

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sweep_core.wire import MOVES, QUESTIONS, Endpoint
from sweep_lab.runtime.servers import local_server
from sweep_server.contest.plain import is_head_awaiting_body, recognise
from tests.server.contest.client import THE_LONG_WAY, Client, raw_request, request, settings_with

BOARD = "01234567-89ab-4def-8123-456789abcdef"  # stands for each server's own board


@pytest.fixture(scope="module")
def twins():
    variables = {"APP__SEED": 1, "APP__MAX_BOARDS": 10_000, "APP__HANDLERS": 1}
    small = settings_with(BOARD__LENGTH=4, BOARD__HEIGHT=3, ERRORS__SCORE="100%", **variables)
    with ExitStack() as stack:
        yield [stack.enter_context(local_server(small)).urls[0] for _ in range(2)]


@st.composite
def plain_requests(draw):
    endpoint = draw(st.sampled_from(Endpoint))
    x, y = draw(st.integers(0, 4)), draw(st.integers(0, 3))
    target, body = endpoint.path, ""
    if endpoint not in (Endpoint.BOARD, Endpoint.SCORE):
        target += f"?board_id={BOARD}"
    if endpoint is Endpoint.BOARD and draw(st.booleans()):
        target += f"?ticket=0123456789abcde{x}"
    if endpoint in QUESTIONS and draw(st.booleans()):
        target += f"&x={x}&y={y}"
    elif endpoint in MOVES | QUESTIONS:
        body = draw(st.sampled_from(['{"x":%d,"y":%d}', '{"x": %d, "y": %d}'])) % (x, y)
    headers = draw(st.sampled_from(["", "Connection: keep-alive\r\n", "accept:*/*\r\n"]))
    return raw_request(endpoint.method, target, body, headers)


@st.composite
def damaged_requests(draw):
    data = draw(plain_requests())
    at = draw(st.integers(0, len(data)))
    splice = draw(st.sampled_from([b"", b" ", b"0", b"-", b"\r\n", b"\t", b"A", b"\xe9", b"\0"]))
    return data[:at] + splice + data[at + draw(st.integers(0, 2)) :]


def replies(url, requests, extra_header):
    with Client(url) as client:
        board = client.deal().encode()
        for data in requests:
            data = data.replace(BOARD.encode(), board).replace(b"\r\n", b"\r\n" + extra_header, 1)
            assert bool(recognise(data)) != bool(extra_header)
            while (reply := client.exchange(data)).status == 503:
                pass
            yield reply.status, reply.headers | {"server-timing": None}, reply.json | {"id": None}
        yield client.call("check", board.decode()).json


@settings(max_examples=120)
@given(st.lists(plain_requests() | damaged_requests(), min_size=5, max_size=30))
def test_both_ways_answer_alike(twins, requests):
    plain = [data for data in requests if recognise(data)]
    short = list(replies(twins[0], plain, b""))
    assert short == list(replies(twins[1], plain, THE_LONG_WAY.encode()))


@given(plain_requests())
def test_plain_requests_take_the_shortcut_and_parts_of_them_do_not(data):
    assert recognise(data)
    assert not any(recognise(data[:end]) for end in range(len(data)))
    assert not recognise(data + data)
    head, _, body = data.partition(b"\r\n\r\n")
    assert is_head_awaiting_body(head + b"\r\n\r\n") == bool(body)


@pytest.mark.parametrize(
    "header",
    ["Connection: close", "Transfer-Encoding: chunked", "Expect: 100-continue", "Host: twice"],
)
def test_a_header_that_changes_the_exchange_is_left_to_uvicorn(header):
    assert not recognise(request("hit", BOARD, (0, 0), f"{header}\r\n"))


@pytest.fixture(scope="module")
def slow_url():
    with local_server(settings_with("0,2", APP__MAX_BOARDS=1000)) as server:
        yield server.urls[0]


@settings(max_examples=30)
@given(st.lists(st.booleans(), min_size=1, max_size=6), st.sets(st.integers(1, 900), max_size=6))
@example([False], {len(request("flag", BOARD, (0, 0)).partition(b"{")[0])})
@example([False] * 3, {len(request("flag", BOARD, (0, 0))) * count for count in (1, 2)})
def test_replies_keep_their_order_however_requests_are_cut_up(slow_url, long_ways, cuts):
    with Client(slow_url) as client:
        board = client.deal()
        stream = b"".join(
            request("flag", board, (x, 0), THE_LONG_WAY * is_long)
            for x, is_long in enumerate(long_ways)
        )
        for start, end in zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True):
            client.sendall(stream[start:end])
            time.sleep(0.0005)
        answered = [client.reply().json for _ in long_ways]
    assert [(each["x"], each["flagged"]) for each in answered] == [
        (x, True) for x in range(len(long_ways))
    ]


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
