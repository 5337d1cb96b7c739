"""Signing up, and joining from a second device."""

from typing import Any

from fastapi import APIRouter, Depends, Request

from sweep_arcade.players import PAIRING_LIFE_S
from sweep_arcade.routes.inputs import Arcade, Caller, Pairing, PlayerName

router = APIRouter(prefix="/api", tags=["players"])


async def _limit_sign_ups(request: Request, arcade: Arcade) -> None:
    arcade.sign_ups.spend(request.client and request.client.host)


@router.post("/players", dependencies=[Depends(_limit_sign_ups)])
async def new_player(body: PlayerName, arcade: Arcade) -> dict[str, Any]:
    """Sign up. The `token` is shown only this once. Send it as `Authorization: Bearer TOKEN`."""
    player, token = arcade.players.create(body.name)
    return {**player._asdict(), "token": token}


@router.get("/me")
async def me(player: Caller) -> dict[str, Any]:
    return player._asdict()


@router.patch("/me")
async def rename(body: PlayerName, arcade: Arcade, player: Caller) -> dict[str, Any]:
    return arcade.players.rename(player, body.name)._asdict()


@router.post("/me/pairing-code")
async def pairing_code(arcade: Arcade, player: Caller) -> dict[str, Any]:
    return {"code": arcade.players.offer_pairing(player), "expires_in_s": PAIRING_LIFE_S}


@router.post("/devices", dependencies=[Depends(_limit_sign_ups)])
async def new_device(pairing: Pairing, arcade: Arcade) -> dict[str, Any]:
    """Trades a pairing code for another token of the same player."""
    player, token = arcade.players.pair(pairing.code)
    return {**player._asdict(), "token": token}
