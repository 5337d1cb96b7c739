"""A classic board as its player sees it."""

from dataclasses import dataclass

from sweep_core.game.geometry import Shape

# A revealed cell shows its number, 0 to 8.
COVERED = 9
FLAGGED = 10
EXPLODED = 11

_SYMBOLS = bytes.maketrans(bytes(range(12)), b"012345678#F*")


@dataclass(frozen=True, slots=True)
class Position:
    """The visible board, one byte a cell. Flags are the player's opinion, never evidence."""

    shape: Shape
    cells: bytes

    def rows(self) -> list[str]:
        """One string a row: digits, `#` covered, `F` flagged, `*` exploded."""
        text, width = self.cells.translate(_SYMBOLS).decode(), self.shape.width
        return [text[start : start + width] for start in range(0, len(text), width)]
