"""The parts of uvicorn that we rely on and that it does not promise to keep."""

import asyncio
import inspect
import re
from operator import attrgetter
from unittest.mock import Mock

import pytest
import uvicorn
from starlette.responses import Response
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.server import ServerState

from sweep_server.protocol import UVICORN_INTERNALS, BoundedProtocol
from tests.server.contest.client import raw_request


@pytest.fixture(scope="module")
def stock():
    """uvicorn's own protocol, once it has answered a request."""

    async def answer_a_request():
        config, state = uvicorn.Config(Response(), ws="none", log_config=None), ServerState()
        protocol = HttpToolsProtocol(config=config, server_state=state, app_state={})
        protocol.connection_made(Mock(asyncio.Transport, get_extra_info=lambda *_: None))
        protocol.data_received(raw_request("GET", "/"))
        await asyncio.gather(*state.tasks)
        return protocol

    return asyncio.run(answer_a_request())


@pytest.mark.parametrize("name", UVICORN_INTERNALS)
def test_uvicorn_still_has_what_our_protocol_uses(stock, name):
    try:
        attrgetter(name)(stock)
    except AttributeError:
        pytest.fail(
            f"uvicorn {uvicorn.__version__} has no HttpToolsProtocol.{name}: "
            "adapt protocol.py, or bound uvicorn below this version"
        )


def test_our_protocol_shares_only_the_listed_names_with_uvicorn(stock):
    """Also fails when uvicorn gains a name that we use for something of its own."""
    source = inspect.getsource(BoundedProtocol)
    used = re.findall(r"(?:self\.|def )((?:flow\.|cycle\.)?(?!__)\w+)", source)
    shared = {name for name in used if hasattr(stock, name.partition(".")[0])}
    assert shared - {"cycle", "flow"} == set(UVICORN_INTERNALS)


def test_a_request_s_cycle_still_has_what_we_set(stock):
    assert {"disconnected", "keep_alive", "message_event", "more_body"} <= vars(stock.cycle).keys()


def test_uvicorn_still_has_the_signal_handler_that_hosting_installs():
    assert hasattr(uvicorn.Server, "handle_exit"), "adapt run_app in sweep_server/hosting.py"
