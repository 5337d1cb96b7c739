"""Turns the shortcut off for an app with additions, such as authentication, that it would skip."""

import logging
from collections import Counter
from collections.abc import Iterator
from functools import cache

from fastapi import FastAPI
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute, RouteContext, iter_route_contexts
from opentelemetry import metrics, trace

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
    providers = trace.get_tracer_provider(), metrics.get_meter_provider()
    if any("Proxy" not in _name(each) for each in providers):  # a proxy stands in until one is set
        found.append("OpenTelemetry")
    for endpoint in Endpoint:
        if route := next(_routes_for(endpoint, app), None):
            if type(route.original_route) is APIRoute and route.original_route in _OUR_ROUTES:
                found += _dependencies(route.dependant, app)
            else:
                found.append(f"a route of its own at {route.path}")
    return list(dict.fromkeys(found))


def _middleware(app: FastAPI) -> Iterator[str]:
    """The layers around the routes. Instrumentation adds some that `user_middleware` lacks."""
    layer: object = app.middleware_stack or app.build_middleware_stack()
    while layer is not None:
        yield _name(layer)
        layer = app.router.middleware_stack if layer is app.router else getattr(layer, "app", None)


def _routes_for(endpoint: Endpoint, app: FastAPI) -> Iterator[RouteContext]:
    """The routes that could take an endpoint's requests, in the order in which they are tried."""
    for route in iter_route_contexts(app.routes):
        is_at_its_path = route.path is None or route.path_regex.match(endpoint.path)
        if is_at_its_path and (not route.methods or endpoint.method in route.methods):
            yield route


def _dependencies(dependant: Dependant, app: FastAPI) -> Iterator[str]:
    for parameter in (*dependant.header_params, *dependant.cookie_params):
        yield f"the parameter {parameter.name}"
    for dependency in dependant.dependencies:
        if (
            dependency.call is routes.asked_space
            and dependency.call not in app.dependency_overrides
        ):
            yield from _dependencies(dependency, app)
        else:
            yield f"the dependency {_name(dependency.call)}"


def _name(thing: object) -> str:
    return getattr(thing, "__name__", type(thing).__name__)
