"""Parsing positions and layouts: `.mine`, a typed grid, `.jsonl` and `.mbf`."""

import json
import re
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import msgspec

from sweep_core.errors import InputError
from sweep_core.game.geometry import MAX_SIDE, NAMED_SHAPES, Shape, parse_shape
from sweep_core.game.layout import Layout
from sweep_core.game.position import COVERED, EXPLODED, FLAGGED, Position

# M and m give away a mine in a whole board's file, which a player would not see.
_COVERED_SYMBOLS = "#H?XM-_\u25a0\u25a1"
_SYMBOLS = {
    **{str(number): number for number in range(9)},
    **dict.fromkeys(_COVERED_SYMBOLS, COVERED),
    "F": FLAGGED,
    "*": EXPLODED,
}
_SEPARATOR = re.compile(r" *[,;|\t] *|\s+")
_SIZE_LINE = re.compile(r"\d+\s*[x\u00d7]\s*\d+\s*[/x\u00d7]\s*\d+", re.IGNORECASE)
_MINES_LINE = re.compile(r"mines\W*(\d{1,9})|(\d{1,9})\s*mines?", re.IGNORECASE)
_ROW_LABELS = [f"row {y}" for y in range(MAX_SIDE + 1)]
# Room for the widest board, however generously it is spaced.
_LONGEST_ROW = 40 * MAX_SIDE


@dataclass
class _RawPosition:
    rows: list[str]
    width: int | None = None
    height: int | None = None
    mines: int | None = None


def parse_positions(text: str, mines: int | None = None) -> list[Position]:
    """Parse every position in a file's text. `mines` is the total, if the file gives none."""
    if text.lstrip().startswith(("{", "[")):
        return list(_json_positions(text, mines))
    return [parse_position(text, mines)]


def parse_position(text: str, mines: int | None = None) -> Position:
    """Parse a typed grid or the text of a `.mine` file, or raise `InputError`.

    Args:
        text: Rows of cells, optionally under a line such as `9x9x10`, `expert` or `mines: 10`.
            Under a line that gives the size, other text may follow the last row.
        mines: The mine total, if `text` does not give it. If both do, they must agree.
    """
    raw, labels = _RawPosition([]), []
    for number, typed in enumerate(text.splitlines(), 1):
        line = typed.replace('"', "").strip().rstrip(",;| \t")
        if not line or line.upper().startswith(("MSG:", "```")):
            continue
        heading = not raw.rows and raw.width is None
        if heading and (_SIZE_LINE.fullmatch(line) or line.lower() in NAMED_SHAPES):
            shape = parse_shape(line)
            raw = _RawPosition([], shape.width, shape.height, shape.mines)
        elif raw.mines is None and (match := _MINES_LINE.fullmatch(line)):
            raw.mines = int(match[1] or match[2])
        elif len(raw.rows) == raw.height and _is_remark(line, raw.width):
            continue
        else:
            raw.rows.append(line)
            labels.append(f"line {number}")
            if len(labels) > MAX_SIDE:
                break
    return _position(raw, labels, mines)


def _is_remark(line: str, width: int | None) -> bool:
    """Whether a line after the last row is free text, and not a row too many or another board."""
    try:
        return len(_symbols(line, "")) != width and not _SIZE_LINE.fullmatch(line)
    except InputError:
        return not _SIZE_LINE.fullmatch(line)


def parse_layout(data: bytes) -> Layout:
    """Parse `.mbf`: width, height, a 16-bit count of mines, then a column and a row for each."""
    if len(data) < 4:
        raise InputError(f"an .mbf layout has at least 4 bytes, not {len(data)}")
    width, height, mines = struct.unpack_from(">BBH", data)
    if len(data) != 4 + 2 * mines:
        raise InputError(
            f"an .mbf layout of {mines} mines has {4 + 2 * mines} bytes, not {len(data)}"
        )
    shape, places = Shape(width, height, mines), list(struct.iter_unpack("BB", data[4:]))
    for x, y in places:
        if not shape.contains(x, y):
            raise InputError(f"the mine at ({x}, {y}) is off the {width}x{height} board")
    return Layout(shape, [shape.cell(x, y) for x, y in places])


def _json_positions(text: str, mines: int | None) -> Iterator[Position]:
    decoder = json.JSONDecoder(
        object_pairs_hook=lambda pairs: {key.strip().lower(): value for key, value in pairs}
    )
    line, start, end = 1, 0, 0
    next_value = re.compile(r"[^\s\ufeff]")  # files joined end to end keep their byte order marks
    while found := next_value.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            document, end = decoder.raw_decode(text, start)
            for each in document if isinstance(document, list) and document else [document]:
                raw = msgspec.convert(each, _RawPosition, strict=False)
                yield _position(raw, _ROW_LABELS[: len(raw.rows)], mines)
        except json.JSONDecodeError as error:
            raise InputError(f"line {error.lineno} is not JSON: {error.msg}") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"line {line}: {error}") from None


def _position(raw: _RawPosition, labels: Sequence[str], mines: int | None) -> Position:
    if not raw.rows:
        raise InputError("there are no rows of cells")
    if len(raw.rows) > MAX_SIDE:
        raise InputError(f"{labels[MAX_SIDE]} is past the {MAX_SIDE} rows that a board may have")
    rows = [_symbols(row, label) for row, label in zip(raw.rows, labels, strict=True)]
    if not any("F" in row for row in rows):  # a capital M is the flag of Hill's Java programs
        typed = zip(raw.rows, labels, strict=True)
        rows = [_symbols(row.replace("M", "F"), label) for row, label in typed]
    width = len(rows[0]) if raw.width is None else raw.width
    for row, label in zip(rows, labels, strict=True):
        if len(row) != width:
            raise InputError(f"{label} has {len(row)} cells, but the board is {width} wide")
    if raw.height not in (None, len(rows)):
        raise InputError(f"there are {len(rows)} rows, but the board is {raw.height} high")
    if mines is None and (mines := raw.mines) is None:
        raise InputError(
            f"the number of mines is missing; give --mines, or a first line "
            f"such as {width}x{len(rows)}x10"
        )
    if raw.mines not in (None, mines):
        raise InputError(f"the position has {raw.mines} mines, not the {mines} asked for")
    shape, symbols = Shape(width, len(rows), mines), "".join(rows)
    return Position(shape, bytes(_SYMBOLS[symbol] for symbol in _without_dots(symbols)))


def _symbols(row: str, label: str) -> str:
    """Strip a row's separators, leaving one character a cell."""
    if len(row) > _LONGEST_ROW:
        raise InputError(f"{label} is too long for a row of at most {MAX_SIDE} cells")
    cells = _SEPARATOR.split(row.strip().strip("|").strip().upper())
    symbols = "".join(cells)
    if invalid := set(symbols) - _SYMBOLS.keys() - {"."}:
        raise InputError(
            f"{label}: {min(invalid, key=symbols.index)!r} is not a cell; "
            "use 0 to 8, # for covered, F for a flag"
        )
    if len(cells) > 1 and any(len(cell) != 1 for cell in cells):
        raise InputError(f"{label}: separate all of its cells or none, and write a blank one as 0")
    return symbols


def _without_dots(symbols: str) -> str:
    """Replace dots with zeros or covered cells, whichever has no other symbol on this board."""
    if "." not in symbols or set(symbols).isdisjoint(_COVERED_SYMBOLS):
        return symbols.replace(".", "#")
    if "0" in symbols:
        raise InputError("'.' could be a zero or a covered cell; write 0 or # in its place")
    return symbols.replace(".", "0")
