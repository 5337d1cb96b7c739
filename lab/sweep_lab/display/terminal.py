"""Results as text: wrapped between words for a terminal, and a line each for a pipe."""

import sys
from collections.abc import Iterable, Sequence
from shutil import get_terminal_size
from textwrap import TextWrapper

from rich.console import Console
from rich.table import Table

_GAP = 2


def _width() -> int:
    return get_terminal_size().columns if sys.stdout and sys.stdout.isatty() else sys.maxsize


def _wrapped(text: str, indent: int) -> str:
    wrapper = TextWrapper(
        _width(), subsequent_indent=" " * indent, break_long_words=False, break_on_hyphens=False
    )
    return wrapper.fill(text)


def labelled(rows: Iterable[tuple[str, str]], indent: int) -> str:
    """Labels down the left, each with its text beside it."""
    return "\n".join(_wrapped(f"{label:<{indent}}{text}", indent) for label, text in rows)


def wrapped(sentences: Iterable[str]) -> str:
    return "\n".join(_wrapped(sentence, _GAP) for sentence in sentences)


def text_table(headings: Sequence[str], rows: Iterable[Sequence[str]], figures: range) -> str:
    """A table and a blank line. The columns in `figures` are set to the right."""
    rows = list(rows)
    widths = _fitted(list(zip(headings, *rows, strict=True)))
    table = Table(box=None, pad_edge=False)
    for index, (heading, width) in enumerate(zip(headings, widths, strict=True)):
        table.add_column(heading, width=width, justify="right" if index in figures else "left")
    for row in rows:
        table.add_row(*row)
    whole = sum(widths) + _GAP * len(widths)
    console = Console(
        markup=False, emoji=False, color_system=None, width=whole, force_jupyter=False
    )
    with console.capture() as drawn:
        console.print(table, "", highlight=False)
    return drawn.get()


def _fitted(columns: Sequence[Sequence[str]]) -> list[int]:
    """Column widths that fit the terminal but split no word: Rich alone would cut figures."""
    widths = [max(map(len, column)) for column in columns]
    words = [max(map(len, " ".join(column).split()), default=0) for column in columns]
    while sum(widths) + _GAP * (len(widths) - 1) > _width() and widths != words:
        roomiest = max(range(len(widths)), key=lambda index: widths[index] - words[index])
        widths[roomiest] = words[roomiest]
    return widths
