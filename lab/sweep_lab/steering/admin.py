"""Changes the settings of a running server's shards, by `PATCH /settings`."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from http import HTTPStatus

import msgspec

from sweep_core.errors import InputError, UnreachableError
from sweep_core.http import HttpAccess
from sweep_core.messages import Requests
from sweep_core.settings import ADMIN_TOKEN, Change
from sweep_core.shards import share_of
from sweep_farm.client.connection import LOST
from sweep_farm.client.pool import Pool, Response
from sweep_lab.runtime.probes import run_async


@dataclass(frozen=True)
class Admin:
    """The shards at `urls` and their token. `is_own` is for a server that ends with the test."""

    urls: Sequence[str]
    access: HttpAccess
    token: str = field(repr=False)
    is_own: bool

    def check(self) -> None:
        """Raise `InputError` unless every shard takes the token. An empty change does nothing."""
        self._patch([{}] * len(self.urls), HTTPStatus.UNPROCESSABLE_ENTITY)

    def change(self, change: Change) -> None:
        """Make a change on every shard, dividing any limit among them."""
        shards, own = len(self.urls), {"label": change.label, "over": change.over_s}
        bodies = [{**share_of(change.variables, shard, shards), **own} for shard in range(shards)]
        self._patch(bodies, HTTPStatus.OK)

    def _patch(self, bodies: Sequence[Mapping[str, object]], expected: HTTPStatus) -> None:
        async def send(url: str, body: Mapping[str, object]) -> Response:
            json = msgspec.json.encode(body)
            request = Requests(url, self.access).as_admin("PATCH", "/settings", self.token, json)
            with closing(Pool(url, 1, self.access)) as pool:
                with suppress(UnreachableError):
                    await pool.reach()
                    return await pool.request(request)
                return Response(LOST, b"", 0)

        async def send_all() -> list[Response]:
            return await asyncio.gather(*map(send, self.urls, bodies))

        replies = dict(zip(self.urls, run_async(send_all()), strict=True))
        if failed := [url for url, reply in replies.items() if reply.status != expected]:
            is_partial = expected is HTTPStatus.OK and len(failed) < len(replies)
            others = "; other shards made the change" * is_partial
            raise InputError(f"{failed[0]} {_refusal(replies[failed[0]])}{others}")


def _refusal(reply: Response) -> str:
    match reply.status:
        case HTTPStatus.UNAUTHORIZED:
            return f"has another {ADMIN_TOKEN}"
        case HTTPStatus.FORBIDDEN:
            return f"takes no changes, as it was started without {ADMIN_TOKEN}"
        case HTTPStatus.UNPROCESSABLE_ENTITY:
            with suppress(ValueError, LookupError, TypeError):
                return f"refused it: {msgspec.json.decode(reply.body)['detail'][0]['msg']}"
    return "did not answer" if reply.status == LOST else f"answered {reply.status}"
