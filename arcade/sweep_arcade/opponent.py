"""The opponent: a solver policy says what is safe, and this turns that into clicks."""

from sweep_arcade.board import Board
from sweep_arcade.record import Action, Level, Move
from sweep_core.game.geometry import Cell, Shape
from sweep_core.game.position import COVERED, FLAGGED, Position
from sweep_core.solver import Decision, policy_named


def plan(shape: Shape, level: Level, seed: str, opening: Cell) -> list[Move]:
    """Plan the opponent's whole game after the opening, since the player cannot affect it.

    The seed only deals the board: the policy is shown positions, as a person would be.
    """
    policy, board = policy_named(level), Board(shape, seed)
    board.play(Action.REVEAL, opening)
    moves: list[Move] = []
    while not board.game.over:
        position = board.position()
        cursor = moves[-1][1] if moves else opening
        for move in next_clicks(position, policy.choose(position), cursor):
            board.play(*move)
            moves.append(move)
    return moves


def next_clicks(position: Position, decision: Decision, cursor: Cell) -> list[Move]:
    """The chord that saves most clicks, with the flags it needs; else the nearest reveal."""
    shape, view = position.shape, position.cells
    cursor_x, cursor_y = shape.xy(cursor)

    def distance(cell: Cell) -> int:
        x, y = shape.xy(cell)
        return (x - cursor_x) ** 2 + (y - cursor_y) ** 2

    safe, mines = set(decision.reveal), set(decision.mines)
    numbers = {
        other for cell in safe for other in shape.neighbours[cell] if 0 < view[other] < COVERED
    }
    chords = []
    for number in numbers:
        around = shape.neighbours[number]
        unflagged = [cell for cell in around if cell in mines and view[cell] != FLAGGED]
        opens = sum(cell in safe for cell in around)
        saved = opens - len(unflagged) - 1
        # A chord that only breaks even is still worth it: its flags serve later chords.
        if sum(cell in mines for cell in around) == view[number] and opens > 1 and saved >= 0:
            chords.append((-saved, distance(number), number, unflagged))
    if not chords:
        return [(Action.REVEAL, min(decision.reveal, key=distance))]
    *_, number, unflagged = min(chords)
    return [*((Action.FLAG, cell) for cell in unflagged), (Action.CHORD, number)]
