"""Players, their tokens, and the codes that let a second device join."""

import hashlib
import secrets
import sqlite3
from collections.abc import Callable
from typing import NamedTuple

from sweep_arcade.refusals import NotFound, Unauthorised

PAIRING_LIFE_S = 600
_CODE_LETTERS = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"  # without those that look alike
_CODE_LENGTH = 10


class Player(NamedTuple):
    id: int
    name: str


class Players:
    def __init__(self, db: sqlite3.Connection, clock: Callable[[], float]) -> None:
        self._db = db
        self._clock = clock
        self._pairings: dict[str, tuple[Player, float]] = {}

    def create(self, name: str) -> tuple[Player, str]:
        with self._db:
            inserted = self._db.execute("INSERT INTO players (name) VALUES (?)", (name,))
            player = Player(inserted.lastrowid or 0, name)
            return player, self._issue_token(player)

    def rename(self, player: Player, name: str) -> Player:
        with self._db:
            self._db.execute("UPDATE players SET name = ? WHERE id = ?", (name, player.id))
        return Player(player.id, name)

    def authenticate(self, token: str) -> Player:
        query = "SELECT id, name FROM tokens JOIN players ON id = player WHERE sha256 = ?"
        if row := self._db.execute(query, (_hashed(token),)).fetchone():
            return Player(*row)
        message = "send the token from POST /api/players as `Authorization: Bearer TOKEN`"
        raise Unauthorised(message, {"WWW-Authenticate": "Bearer"})

    def offer_pairing(self, player: Player) -> str:
        """Issue a pairing code that works once, and replaces the player's earlier one."""
        now = self._clock()
        self._pairings = {
            code: (owner, expires_at)
            for code, (owner, expires_at) in self._pairings.items()
            if expires_at > now and owner.id != player.id
        }
        code = "".join(secrets.choice(_CODE_LETTERS) for _ in range(_CODE_LENGTH))
        self._pairings[code] = player, now + PAIRING_LIFE_S
        return f"{code[:5]}-{code[5:]}"

    def pair(self, typed_code: str) -> tuple[Player, str]:
        code = "".join(filter(str.isalnum, typed_code)).upper()
        player, expires_at = self._pairings.pop(code, (None, 0.0))
        if player is None or expires_at <= self._clock():
            raise NotFound("that code is wrong, used or over ten minutes old")
        with self._db:
            return player, self._issue_token(player)

    def _issue_token(self, player: Player) -> str:
        token = secrets.token_urlsafe(32)
        self._db.execute("INSERT INTO tokens VALUES (?, ?)", (_hashed(token), player.id))
        return token


def _hashed(token: str) -> bytes:
    # A token is 256 random bits, so it needs neither salt nor a slow hash.
    return hashlib.sha256(token.encode()).digest()
