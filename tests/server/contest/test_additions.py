"""Nothing that is added to the app is skipped."""

import subprocess
import sys
from pathlib import Path

import pytest
from fastapi import Depends, FastAPI
from opentelemetry import trace
from starlette.middleware.gzip import GZipMiddleware

from sweep_core.settings import Settings
from sweep_server.contest import routes
from sweep_server.contest.additions import additions
from sweep_server.contest.app import create_app
from tests.server.contest.client import Client

EXAMPLE = Path(__file__).parents[3] / "examples" / "guarded_server.py"


def authenticate():
    pass


def test_the_app_as_it_comes_has_none():
    assert additions(create_app(Settings())) == []


def test_middleware_is_found_however_it_was_added():
    added, instrumented = create_app(Settings()), create_app(Settings())
    added.add_middleware(GZipMiddleware)
    build = instrumented.build_middleware_stack
    instrumented.build_middleware_stack = lambda: GZipMiddleware(build())
    assert additions(added) == additions(instrumented) == ["the middleware GZipMiddleware"]


@pytest.mark.parametrize("is_on_the_app", [True, False])
def test_a_dependency_is_found(is_on_the_app):
    guard = [Depends(authenticate)]
    app = FastAPI(dependencies=guard if is_on_the_app else None)
    app.include_router(routes.game, dependencies=None if is_on_the_app else guard)
    assert additions(app) == ["the dependency authenticate"]


def test_the_layers_in_use_are_looked_at_and_not_built_again():
    app = create_app(Settings())
    app.middleware_stack = GZipMiddleware(app.build_middleware_stack())
    app.router.middleware_stack = authenticate
    app.build_middleware_stack = pytest.fail
    assert additions(app) == ["the middleware GZipMiddleware", "the middleware authenticate"]


def test_only_a_route_that_comes_before_the_game_s_counts():
    app = create_app(Settings())
    app.post("/{anything:path}", dependencies=[Depends(authenticate)])(authenticate)
    assert additions(app) == []
    app.router.routes.insert(0, app.router.routes.pop())
    assert additions(app) == ["a route of its own at /{anything:path}"]


def test_overrides_and_telemetry_are_found(monkeypatch):
    app = create_app(Settings())
    app.dependency_overrides[routes.asked_space] = authenticate
    monkeypatch.setattr(trace, "get_tracer_provider", trace.NoOpTracerProvider)
    assert additions(app) == ["OpenTelemetry", "the dependency asked_space"]


def test_the_example_guards_the_game():
    command = [sys.executable, "-uc", EXAMPLE.read_text().replace("8000", "0")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as server:
        try:
            with Client(server.stdout.readline().decode().strip()) as client:
                key = "X-Key: secret\r\n"
                statuses = [client.call("score", headers=each).status for each in ("", key, "")]
                assert statuses == [401, 200, 401]
                client.sendall(f"GET /settings HTTP/1.1\r\n{key}\r\n".encode())
                assert client.reply().json["variables"]["APP__SHORTCUT"] == "off"
        finally:
            server.terminate()
        assert b"would skip the middleware BaseHTTPMiddleware" in server.stderr.read()
