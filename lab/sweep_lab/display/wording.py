"""Figures and lists as they stand in a sentence or a table."""

from collections.abc import Sequence

from sweep_core.settings import shortened


def number(value: float | None) -> str:
    """Format a figure: whole from a hundred up, and with three digits below that."""
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def percent(share: float | None) -> str:
    """Format a share, rounded down so that 100% means all."""
    return "-" if share is None else f"{int(round(share * 1000, 6)) / 10:g}%"


def small_percent(share: float | None) -> str:
    """Format a share such as an error rate, so that 0% means none."""
    return "-" if share is None else f"{number(100 * share)}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_of(items: Sequence[str], most: int = 3) -> str:
    rest = f"; and {len(items) - most:,} more" if len(items) > most else ""
    return "; ".join(items[:most]) + rest


def setting_text(name: str, value: object) -> str:
    """A setting's value, but only the start of a latency that lists its samples."""
    text = str(value) or "none"
    return shortened(text) if name.startswith("LATENCY__") else text


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:].removesuffix('.')}."
