"""What the routes take: request bodies, query parameters, the services and the current player."""

import unicodedata
from typing import Annotated, Any, Literal

from fastapi import Depends, Query, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StrictInt

from sweep_arcade.match import MAX_SIDE
from sweep_arcade.players import Player
from sweep_arcade.record import Level
from sweep_arcade.services import Services
from sweep_core.errors import InputError
from sweep_core.game.geometry import Shape, parse_shape

MAX_NAME_LENGTH = 64
_REORDERING = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


def _normalise_name(typed: str) -> str:
    name = " ".join(unicodedata.normalize("NFC", typed).split())
    if len(name) > MAX_NAME_LENGTH or not any(each.isprintable() for each in name.replace(" ", "")):
        raise ValueError(f"a name has 1 to {MAX_NAME_LENGTH} characters")
    for each in name:
        if unicodedata.category(each) == "Cc" or unicodedata.bidirectional(each) in _REORDERING:
            raise ValueError("a name cannot hold control characters")
    return name


def _lower_case(typed: Any) -> Any:
    return typed.strip().lower() or None if isinstance(typed, str) else typed


Opponent = Annotated[Level | None, BeforeValidator(_lower_case)]
Period = Annotated[Literal["all", "week"] | None, BeforeValidator(_lower_case)]
_Side = Annotated[StrictInt, Field(ge=1, le=MAX_SIDE)]


class _Body(BaseModel):
    # An unknown key is refused, so that a misspelt one is noticed.
    model_config = ConfigDict(extra="forbid")


class PlayerName(_Body):
    name: Annotated[str, Field(max_length=1000), AfterValidator(_normalise_name)]


class Pairing(_Body):
    code: str = Field(max_length=100)


class NewGame(_Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"rows": 9, "cols": 9, "mines": 10}]})

    rows: _Side | None = None
    cols: _Side | None = None
    mines: StrictInt | None = None
    board: str | None = Field(None, max_length=100, description="Or a name, such as `expert`.")
    opponent: Opponent = Field(None, description="Makes the game a race.")

    def shape(self) -> Shape:
        match self.board, self.cols, self.rows, self.mines:
            case str(board), None, None, None:
                return parse_shape(board)
            case None, int(cols), int(rows), int(mines):
                return Shape(cols, rows, mines)
        raise InputError("give either rows, cols and mines, or a board such as 'expert'")


class MoveGuard(_Body):
    request_id: str | None = Field(
        None, min_length=1, max_length=128, description="A move sent again under it is harmless."
    )
    revision: StrictInt | None = Field(None, description="Refused unless the board is at this.")


class CellMove(MoveGuard):
    row: StrictInt
    col: StrictInt


class FlagMove(CellMove):
    flagged: bool | None = Field(None, description="The state to set; without it, toggles.")


_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


async def _caller(request: Request, bearer: _Bearer) -> Player:
    return (await _services(request)).players.authenticate(bearer.credentials if bearer else "")


Arcade = Annotated[Services, Depends(_services)]
Caller = Annotated[Player, Depends(_caller)]
PageNumber = Annotated[int, Query(ge=1, le=1_000_000)]
