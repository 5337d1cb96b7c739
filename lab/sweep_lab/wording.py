"""Figures and lists as they stand in a sentence or a table."""

import sys
from collections.abc import Iterable, Sequence
from shutil import get_terminal_size
from textwrap import TextWrapper


def number(value: float | None) -> str:
    """Whole from a hundred up, and three digits below that."""
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def percent(share: float | None) -> str:
    """Rounded down: 100% means all."""
    return "-" if share is None else f"{int(round(share * 1000, 6)) / 10:g}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_of(items: Sequence[str], most: int = 3) -> str:
    rest = f"; and {len(items) - most:,} more" if len(items) > most else ""
    return "; ".join(items[:most]) + rest


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:].removesuffix('.')}."


def labelled(rows: Iterable[tuple[str, str]], indent: int) -> str:
    """Labels down the left. A terminal gets long texts wrapped beside them; a pipe, a line each."""
    width = get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    wrapper = TextWrapper(
        width, subsequent_indent=" " * indent, break_long_words=False, break_on_hyphens=False
    )
    return "\n".join(wrapper.fill(f"{label:<{indent}}{text}") for label, text in rows)
