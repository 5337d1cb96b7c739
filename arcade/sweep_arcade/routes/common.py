"""What most routes need: the services, the player who is calling, and a way to send a file."""

from pathlib import PurePath
from typing import Annotated

from fastapi import Depends, Query, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from sweep_arcade.players import Player
from sweep_arcade.services import Services

_MEDIA_TYPES = {".json": "application/json", ".jsonl": "application/jsonl", ".csv": "text/csv"}

_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


async def _current_player(request: Request, bearer: _Bearer) -> Player:
    return (await _services(request)).players.authenticate(bearer.credentials if bearer else "")


AppServices = Annotated[Services, Depends(_services)]
CurrentPlayer = Annotated[Player, Depends(_current_player)]
PageNumber = Annotated[int, Query(ge=1, le=1_000_000)]


def download(name: str, content: bytes) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="sweepfarm-{name}"'}
    return Response(content, headers=headers, media_type=_MEDIA_TYPES[PurePath(name).suffix])
