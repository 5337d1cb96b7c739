"""What one connection can cost `serve` and `play`, as real processes."""

import os
import re
import subprocess
from contextlib import ExitStack, suppress

import psutil
import pytest

from tests.server.contest.client import Client, raw_request, settings_with
from tests.support import SWEEPFARM

# The command, a target with a small reply, and one that reads a body.
HOSTS = {
    "serve": (["serve"], "/score", "/hit?board_id=01234567-89ab-4def-8123-456789abcdef"),
    "play": (["play", "--data=games"], "/api/me", "/api/players"),
}
LARGE = raw_request("GET", "/static-offline-docs/swagger-ui-bundle.js")


def flood(client, data):
    """Send 20 MB, or as much as the server takes without a pause."""
    client.settimeout(0.3)
    with suppress(TimeoutError):
        for _ in range(200):
            client.sendall(data * (100_000 // len(data)))


@pytest.mark.parametrize(("command", "small", "with_body"), HOSTS.values(), ids=HOSTS)
def test_careless_clients_cost_little_and_do_not_delay_the_end(command, small, with_body):
    # The server would wait for twice this before it gave up on a connection.
    env = os.environ | settings_with(LATENCY__CHECK="600s").variables()
    with ExitStack() as stack:
        process = stack.enter_context(
            subprocess.Popen(
                [*SWEEPFARM, *command, "--port=0"], env=env, stderr=subprocess.PIPE, text=True
            )
        )
        stack.callback(process.kill)
        url = re.search(r"http://\S+", process.stderr.readline())[0]

        def connect():
            return stack.enter_context(Client(url))

        patient, request = connect(), raw_request("GET", small)
        patient.sendall((request + raw_request("GET", "/nowhere")) * 100)
        statuses = [patient.reply().status for _ in range(200)]
        assert statuses == [statuses[0], 404] * 100 and statuses[0] != 404
        assert patient.exchange(request).status == statuses[0]

        memory = psutil.Process(process.pid).memory_info
        before = memory().rss
        leaver = connect()
        for client, data in ((connect(), LARGE), (leaver, LARGE), (connect(), request)):
            flood(client, data)
        leaver.close()
        assert patient.exchange(request).status == statuses[0]
        assert memory().rss - before < 20_000_000

        chunked = raw_request("POST", with_body, headers="Transfer-Encoding: chunked\r\n")
        for start in (b"GET / HTTP/1.1\r\n", chunked + b"0\r\n"):
            endless = connect()
            with pytest.raises(ConnectionError):
                endless.sendall(start + b"more: headers\r\n" * 2_000_000)

        halting = connect()
        halting.sendall(raw_request("POST", with_body, '{"x": 0, "y": 0}')[:-5])
        patient.exchange(request)
        process.terminate()
        assert process.wait(30) == 0
        with suppress(ConnectionError):
            assert halting.recv(1) == b""
        assert not re.search("Traceback|ERROR", process.stderr.read())
