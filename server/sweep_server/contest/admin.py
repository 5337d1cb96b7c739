"""`GET /settings`, and `PATCH /settings` with the token that guards it."""

from dataclasses import replace
from hmac import compare_digest
from time import monotonic
from typing import Annotated

import msgspec
from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.requests import ClientDisconnect

from sweep_core.errors import InputError
from sweep_core.file_limit import max_connections
from sweep_core.schedule_file import parse_label, parse_moment
from sweep_core.settings import ADMIN_TOKEN, given_variables, shortened
from sweep_server.contest import models
from sweep_server.contest.additions import allows_shortcut
from sweep_server.contest.routes import dispatcher_of

# Room for the longest `samples:` text that a server reports, several times over.
MAX_PATCH_BYTES = 256 * 1024

_DISTINCT_TOKEN = 8
_BEARER = HTTPBearer(auto_error=False, description=f"The server's `{ADMIN_TOKEN}`.")
# The route reads its own body, so that nothing is parsed for a caller without the token.
_BODY = {
    "required": True,
    "content": {
        "application/json": {
            "schema": {
                "type": "object",
                "additionalProperties": {"type": ["string", "number", "null"]},
            },
            "example": {"label": "brownout", "LATENCY__SCALE": 10, "ERRORS__ALL": "5%"},
        }
    },
}

router = APIRouter(tags=["Operations"])


@router.get("/settings", response_model=models.PublicSettings)
async def settings(request: Request) -> Response:
    """The variables in force, and their changes. The seed would give the layouts away."""
    live = dispatcher_of(request).live_settings
    in_force = replace(live.runner.settings, shortcut=allows_shortcut(request.app))
    reply = {
        "variables": in_force.reported(),
        "max_connections": max_connections(),
        "clock_s": live.clock_s(monotonic()),
        "changes": list(live.runner.begun),
        "schedule": live.runner.settings.schedule,
    }
    return Response(msgspec.json.encode(reply), media_type="application/json")


async def _require_token(
    request: Request, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_BEARER)]
) -> None:
    if not (token := dispatcher_of(request).referee.settings.admin_token):
        raise HTTPException(403, f"changing settings is off; start the server with {ADMIN_TOKEN}")
    if not (given and compare_digest(given.credentials.encode(), token.encode())):
        advice = f"send the server's {ADMIN_TOKEN} in the header Authorization: Bearer TOKEN"
        raise HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})


@router.patch(
    "/settings",
    response_model=models.PublicSettings,
    dependencies=[Depends(_require_token)],
    max_body_size=MAX_PATCH_BYTES,
    openapi_extra={"requestBody": _BODY},
    responses={
        401: {"model": models.Problem, "description": "The token is missing or wrong."},
        403: {"model": models.Problem, "description": f"The server has no `{ADMIN_TOKEN}`."},
        422: {"description": "Nothing was changed; `detail` says why."},
    },
)
async def change_settings(request: Request) -> Response:
    """Changes all of these variables on this shard, or none. `null` gives one its default.

    A `label` names the change in reports, and `over` makes it a ramp of that duration. The
    board's shape, the seed, the shortcut and the token are fixed.
    """
    token = dispatcher_of(request).referee.settings.admin_token
    try:
        variables, label, over_s = _parse_patch(await request.body(), token)
        dispatcher_of(request).live_settings.change(monotonic(), variables, label, over_s)
    except InputError as error:
        fault = {"type": "value_error", "loc": ["body"], "msg": str(error)}
        raise RequestValidationError([fault]) from None
    except ClientDisconnect:
        raise HTTPException(400) from None  # as FastAPI does with a body that it cannot read
    return await settings(request)


def _parse_patch(body: bytes, token: str) -> tuple[dict[str, str], str, float]:
    """The variables in a body, its label, and the seconds of its ramp."""
    try:
        values = msgspec.json.decode(body, type=dict[str, object])
    except (ValueError, RecursionError) as error:
        raise InputError(f'send a JSON object like {{"LATENCY__SCALE": 3}}: {error}') from None
    for name, value in values.items():
        # Labels are public, and errors quote values. A short token could be an honest value.
        if len(token) >= _DISTINCT_TOKEN and token in f"{name} {value}":
            raise InputError("the body holds the token, which belongs only in the header")
        if isinstance(value, bool | list | dict):
            raise InputError(f"{shortened(name)} takes a string, a number or null")
    label = parse_label(values.pop("label", None) or "")
    over_s = parse_moment(values.pop("over", None) or 0)
    if not values:
        raise InputError('the body changes nothing; add a variable, such as "LATENCY__SCALE": 3')
    return given_variables(values), label, over_s
