"""A board as a `MineState` spells it."""

from sweep_core.game.geometry import Shape
from sweep_core.game.position import Position
from sweep_core.hunter.frames import ProtocolError
from sweep_core.hunter.mine_pb2 import MineState

_SYMBOLS = b".12345678#F"  # indexed by what a `Position` holds
_CELLS = bytes(range(len(_SYMBOLS)))
_TO_SYMBOLS = bytes.maketrans(_CELLS, _SYMBOLS)
_TO_CELLS = bytes.maketrans(_SYMBOLS, _CELLS)


def write_rows(state: MineState, view: bytes | bytearray) -> None:
    text, width = view.translate(_TO_SYMBOLS).decode(), state.width
    del state.row[:]
    state.row.extend([text[start : start + width] for start in range(0, len(text), width)])


def read_rows(state: MineState, shape: Shape) -> Position:
    rows = state.row[:]
    if len(rows) != shape.height or set(map(len, rows)) != {shape.width}:
        raise ProtocolError(f"a state's rows do not make a {shape.width}x{shape.height} board")
    text = "".join(rows).encode()
    if unknown := text.translate(None, _SYMBOLS):
        raise ProtocolError(f"a state's rows hold {unknown.decode()[0]!r}, which is no cell")
    return Position(shape, text.translate(_TO_CELLS))
