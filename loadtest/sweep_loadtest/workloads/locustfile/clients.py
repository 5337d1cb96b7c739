"""Applies `--header`, `--ca-cert` and `--timeout` to Locust's HTTP clients, and reads failures."""

import os
from functools import partial
from tempfile import NamedTemporaryFile
from typing import Any

from locust import FastHttpUser, User
from locust.clients import HttpSession
from locust.contrib.fasthttp import FastHttpSession
from locust.exception import CatchResponseError

from sweep_loadtest.engine.config import LoadTest
from sweep_loadtest.engine.connection import tls_context
from sweep_loadtest.engine.sender import TIMED_OUT


class ClientDefaults:
    """A test's settings for the users' clients. What the locustfile itself sets wins."""

    def __init__(self, test: LoadTest) -> None:
        pairs = (line.partition(": ") for line in test.access.headers.lines)
        self._headers = {name: value for name, _, value in pairs}
        self._timeout_s, self._ca_file = test.timeouts.reply_s, None
        FastHttpUser.network_timeout = FastHttpUser.connection_timeout = self._timeout_s
        if ca_pem := test.access.ca_pem:
            FastHttpUser.insecure = False
            FastHttpUser.ssl_context_factory = staticmethod(lambda **_: tls_context(ca_pem))
            # Requests takes certificates only from a file, which lasts as long as this object.
            self._ca_file = NamedTemporaryFile("w", suffix=".pem")  # noqa: SIM115
            print(ca_pem, file=self._ca_file, flush=True)

    def apply_to(self, user: User) -> None:
        client: Any = getattr(user, "client", None)
        if isinstance(client, FastHttpSession):
            client.client.default_headers.update(self._headers)
        elif isinstance(client, HttpSession):
            client.headers.update(self._headers)
            client.request = partial(client.request, timeout=self._timeout_s)  # type: ignore[method-assign]
            if self._ca_file and client.verify is True:
                client.verify = self._ca_file.name


def root_cause(error: object) -> object:
    """The innermost error, since the clients wrap a socket's in several of their own."""
    for _ in range(10):
        args = getattr(error, "args", ())
        wrapped = getattr(error, "original", None), getattr(error, "__cause__", None), *args
        inner = (each for each in (*wrapped, getattr(error, "reason", None)))
        error = next((each for each in inner if isinstance(each, BaseException)), error)
    return error


def cause_of(error: object, response: Any) -> str:
    """Name a request's failure as our own client would, without its URL."""
    if isinstance(error, CatchResponseError | str):
        return str(error)
    if isinstance(status := getattr(response, "status_code", 0), int) and status >= 300:
        return f"status {status}"
    if isinstance(error := root_cause(error), TimeoutError):
        return TIMED_OUT
    if isinstance(error, ConnectionError) and error.errno:
        return os.strerror(error.errno)
    return described(error)


def described(error: object) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")
