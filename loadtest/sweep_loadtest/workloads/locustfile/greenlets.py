"""What a paused greenlet is waiting for, as told by its stack.

Locust reports a request only once it has ended, so nothing else shows which are in flight.
"""

import gc
from collections.abc import Callable
from traceback import walk_stack

import gevent
from locust.clients import HttpSession
from locust.contrib.fasthttp import FastHttpSession
from locust.runners import Runner

from sweep_loadtest.engine.yielding import yielding
from sweep_loadtest.workloads.locustfile.user_pool import UserPool


def in_http_requests() -> set[gevent.Greenlet]:
    """All that are in a request, whoever started them."""
    # `type`, because `isinstance` would wake any lazy proxy among the objects.
    greenlets = [each for each in gc.get_objects() if issubclass(type(each), gevent.Greenlet)]
    return set(filter(is_in_an_http_request, greenlets))


def is_in_an_http_request(greenlet: gevent.Greenlet) -> bool:
    return _is_in(greenlet, HttpSession.request, FastHttpSession.request)


def is_ending_the_test(greenlet: gevent.Greenlet) -> bool:
    return _is_in(greenlet, Runner.stop)


def is_idle(greenlet: gevent.Greenlet) -> bool:
    """Whether it is known to await no reply, of any protocol."""
    return greenlet.dead or _is_in(greenlet, gevent.sleep, UserPool.next_task, Runner.stop)


@yielding
def _is_in(greenlet: gevent.Greenlet, *functions: Callable[..., object]) -> bool:
    codes = [each.__code__ for each in functions]
    frames = walk_stack(greenlet.gr_frame) if greenlet.gr_frame else ()
    return any(frame.f_code in codes for frame, _ in frames)
