"""Signing up, and joining from a second device."""

from typing import Any

from fastapi import APIRouter, Depends, Request

from sweep_arcade.players import PAIRING_LIFE_S
from sweep_arcade.routes.common import AppServices, CurrentPlayer
from sweep_arcade.routes.models import Pairing, PlayerName

router = APIRouter(prefix="/api", tags=["players"])


async def _limit_sign_ups(request: Request, services: AppServices) -> None:
    services.sign_ups.spend(request.client and request.client.host)


@router.post("/players", dependencies=[Depends(_limit_sign_ups)])
async def new_player(body: PlayerName, services: AppServices) -> dict[str, Any]:
    """Sign up. The `token` is shown only this once. Send it as `Authorization: Bearer TOKEN`."""
    player, token = services.players.create(body.name)
    return {**player._asdict(), "token": token}


@router.get("/me")
async def me(player: CurrentPlayer) -> dict[str, Any]:
    return player._asdict()


@router.patch("/me")
async def rename(body: PlayerName, services: AppServices, player: CurrentPlayer) -> dict[str, Any]:
    return services.players.rename(player, body.name)._asdict()


@router.post("/me/pairing-code")
async def pairing_code(services: AppServices, player: CurrentPlayer) -> dict[str, Any]:
    return {"code": services.players.offer_pairing(player), "expires_in_s": PAIRING_LIFE_S}


@router.post("/devices", dependencies=[Depends(_limit_sign_ups)])
async def new_device(pairing: Pairing, services: AppServices) -> dict[str, Any]:
    """Trades a pairing code for another token of the same player."""
    player, token = services.players.pair(pairing.code)
    return {**player._asdict(), "token": token}
