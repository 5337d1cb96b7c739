"""The baseline for `benchmarks.server`: `/flag` as FastAPI's tutorial would write it."""

import asyncio
import socket
from time import perf_counter
from uuid import UUID

from fastapi import FastAPI
from prometheus_client import Counter, Histogram
from pydantic import BaseModel

from sweep_server.contest.models import Space
from sweep_server.hosting import run_app


class StockFlagReply(BaseModel):
    x: int
    y: int
    value: int | None = None
    type: str | None = None
    hit: bool | None = None
    flagged: bool


def serve_stock_route(listener: socket.socket, latency_s: float) -> None:
    app = FastAPI()
    flags: set[tuple[UUID, int, int]] = set()
    requests = Counter("requests", "Requests.", ["endpoint", "status"])
    latency = Histogram("latency_seconds", "Latency.", ["endpoint"])

    @app.post("/flag")
    async def flag(board_id: UUID, space: Space) -> StockFlagReply:
        arrived, key = perf_counter(), (board_id, space.x, space.y)
        flags.symmetric_difference_update([key])
        await asyncio.sleep(latency_s)
        requests.labels("flag", "200").inc()
        latency.labels("flag").observe(perf_counter() - arrived)
        return StockFlagReply(x=space.x, y=space.y, flagged=key in flags)

    run_app(app, listener)
