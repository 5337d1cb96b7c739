"""A server with only the original contest's endpoints, and its quirks. It shares no code with ours.

`python original_server.py PORT [mines-one-too-high]`. `/truth` is for the tests, not for players.
"""

import asyncio
import random
import sys
from uuid import UUID, uuid4

import uvicorn
from fastapi import FastAPI, HTTPException
from pydantic import BaseModel

LENGTH, HEIGHT, MINES = 6, 5, 4
MAX_BOARDS = 3  # and, as in the original, one more gets in
WAIT_S = {"board": 0.01, "move": 0.03, "check": 0.01, "blank": 0.05, "value": 0.08, "mine": 0.1}
SPACES = [(x, y) for x in range(LENGTH) for y in range(HEIGHT)]

app = FastAPI()
boards = {}
truth = {"score": 0.0, "checked": 0, "perfect": 0, "most_outstanding": 0}


class Space(BaseModel):
    x: int
    y: int


def block(at):
    return [(x, y) for x, y in SPACES if abs(x - at[0]) <= 1 and abs(y - at[1]) <= 1]


class Board:
    def __init__(self):
        self.mines = set(random.sample(SPACES, MINES))
        self.values = {at: len(self.mines.intersection(block(at))) for at in SPACES}
        self.hit, self.flagged = set(), set()

    def reported_value(self, at):
        return self.values[at] + (at in self.mines and "mines-one-too-high" in sys.argv)

    def is_perfect(self):
        return self.flagged == self.mines and self.hit == set(SPACES) - self.mines

    def points(self):
        total = LENGTH + HEIGHT
        for at in SPACES:
            if at in self.mines:
                weight = sum(self.values[other] for other in block(at) if other != at)
                total += weight if at in self.flagged else -weight
            else:
                total += self.values[at] * ((at in self.hit) - (at in self.flagged))
        return total * 1.25 if self.is_perfect() else total


def find(board_id, space=None, for_a_move=False):
    if board_id not in boards:
        raise HTTPException(400, "No such board!")
    at = space and (space.x, space.y)
    if space and (at not in SPACES or (for_a_move and at in boards[board_id].hit)):
        raise HTTPException(400, "Not that one!")
    return boards[board_id], at


async def after(wait, reply):
    await asyncio.sleep(WAIT_S[wait])
    return reply


@app.post("/board")
async def deal():
    if len(boards) > MAX_BOARDS:
        raise HTTPException(400, "No more!")
    boards[board_id := uuid4()] = Board()
    truth["most_outstanding"] = max(truth["most_outstanding"], len(boards))
    settings = {"length": LENGTH, "height": HEIGHT, "mines": MINES}
    return await after("board", {"id": board_id, "spaces": None, "settings": settings})


@app.post("/hit")
async def hit(board_id: UUID, space: Space):
    board, at = find(board_id, space, for_a_move=True)
    board.hit.add(at)
    board.flagged.discard(at)
    kind = "MINE" if at in board.mines else "VALUE" if board.values[at] else "BLANK"
    reported = {"value": board.reported_value(at), "type": kind, "hit": True, "flagged": False}
    return await after("move", space.model_dump() | reported)


@app.post("/flag")
async def flag(board_id: UUID, space: Space):
    board, at = find(board_id, space, for_a_move=True)
    board.flagged ^= {at}
    reported = {"value": None, "type": None, "hit": None, "flagged": at in board.flagged}
    return await after("move", space.model_dump() | reported)


@app.post("/check")
async def check(board_id: UUID):
    board, _ = find(board_id)
    del boards[board_id]
    truth["score"] += board.points()
    truth["checked"] += 1
    truth["perfect"] += board.is_perfect()
    return await after("check", {"score": int(truth["score"])})


@app.get("/score")
async def score():
    return {"score": int(truth["score"])}


@app.get("/is_space_blank")
async def is_space_blank(board_id: UUID, space: Space):
    board, at = find(board_id, space)
    return await after("blank", {"answer": board.values[at] == 0})


@app.get("/get_space_value")
async def get_space_value(board_id: UUID, space: Space):
    board, at = find(board_id, space)
    return await after("value", {"answer": board.reported_value(at)})


@app.get("/is_space_a_mine")
async def is_space_a_mine(board_id: UUID, space: Space):
    board, at = find(board_id, space)
    answer = await after("mine", {"answer": at in board.mines})
    if random.random() < 0.5:
        raise HTTPException(503, "Not now!")
    return answer


@app.get("/truth")
async def report_truth():
    return truth | {"outstanding": len(boards)}


if __name__ == "__main__":
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
