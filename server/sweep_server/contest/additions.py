"""Turns the shortcut off for an app with additions, such as authentication, that it would skip."""

import logging
from collections import Counter
from collections.abc import Iterator
from functools import cache

from fastapi import FastAPI
from fastapi.routing import APIRoute, RouteContext, iter_route_contexts
from opentelemetry import trace

from sweep_core.wire import Endpoint
from sweep_server.contest import routes
from sweep_server.contest.models import MAX_BODY_BYTES

_OUR_ROUTES = [*routes.game.routes, *routes.questions.routes]


@cache
def allows_shortcut(app: FastAPI) -> bool:
    """Whether game requests may go past `app`. Logs the reason once, if that is an addition."""
    if not app.state.dispatcher.referee.settings.shortcut:
        return False
    if skipped := additions(app):
        message = "Every request goes through FastAPI, since the shortcut would skip %s."
        logging.getLogger(__name__).warning(message, " and ".join(skipped))
    return not skipped


def additions(app: FastAPI) -> list[str]:
    """Name each thing that a game request would meet in `app`, beyond what its route does."""
    stock = FastAPI(max_body_size=MAX_BODY_BYTES)
    added = Counter(_middleware(app)) - Counter(_middleware(stock))
    found = [f"the middleware {name}" for name in added]
    if not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        found.append("OpenTelemetry tracing")
    paths = {endpoint.path for endpoint in Endpoint}
    for route in iter_route_contexts(app.routes):
        if route.path in paths:
            found += _added_to(route, app)
    return list(dict.fromkeys(found))


def _middleware(app: FastAPI) -> Iterator[str]:
    """The layers around the router. Instrumentation adds some that `user_middleware` lacks."""
    layer: object = app.build_middleware_stack()
    while layer is not None and layer is not app.router:
        yield _name(layer)
        layer = getattr(layer, "app", None)


def _added_to(route: RouteContext, app: FastAPI) -> Iterator[str]:
    if type(route.original_route) is not APIRoute or route.original_route not in _OUR_ROUTES:
        yield f"a route of its own at {route.path}"
        return
    for dependency in route.dependant.dependencies:
        if dependency.call is not routes.asked_space or dependency.call in app.dependency_overrides:
            yield f"the dependency {_name(dependency.call)}"
    for parameter in (*route.dependant.header_params, *route.dependant.cookie_params):
        yield f"the parameter {parameter.name}"


def _name(thing: object) -> str:
    return getattr(thing, "__name__", type(thing).__name__)
