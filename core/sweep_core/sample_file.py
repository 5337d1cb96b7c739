"""Reads measured latencies from a text file: a list of numbers, or a column of a table."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from io import StringIO
from itertools import chain
from pathlib import Path

from sweep_core.errors import InputError
from sweep_core.files import read_text
from sweep_core.latency import MAX_LATENCY_MS, Samples

MAX_FILE_BYTES = 64 * 2**20

_UNIT_MS = {
    name + plural: ms
    for ms, names in (
        (60_000, ["minute"]),
        (1000, ["sec", "second"]),
        (1, ["msec", "milli", "millisec", "millisecond"]),
        (0.001, ["usec", "\u03bcsec", "micro", "microsec", "microsecond"]),
        (0.000001, ["nsec", "nano", "nanosec", "nanosecond"]),
    )
    for name in names
    for plural in ("", "s")
} | {"s": 1000, "ms": 1, "us": 0.001, "\u03bcs": 0.001, "ns": 0.000001}
_LATENCY_WORDS = {"latency", "latencies", "duration", "elapsed", "wait", "ms", "milliseconds"}
# In a row's cell or a column's heading, these show a summary of samples.
_SUMMARY_CELLS = {
    *("total", "totals", "grand total", "sum", "count", "aggregated"),
    *("average", "mean", "median", "min", "max"),
}
_SUMMARY_HEADINGS = {"count", "frequency", "percentile", "quantile", "bucket", "le"}
# A spreadsheet's errors, such as #N/A and #DIV/0!, are not comments.
_COMMENT = re.compile(r"sep=|#(?!N/A$|[A-Z/0]+[!?]$)")
_SAMPLE = re.compile(r"((?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]{1,3})?)\s*([a-z\u03bc]*)")

# A line's number, and its cells.
_Row = tuple[int, list[str]]


def read_samples(path: Path) -> Samples:
    """Read a file of milliseconds. Raises `InputError`, naming the line, if it is not one."""
    text = read_text(path, MAX_FILE_BYTES, "file of samples")
    try:
        return _parse(text)
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None


@lru_cache(maxsize=2)  # an experiment reads its settings once for each point
def _parse(text: str) -> Samples:
    rows = _rows(text)
    if not (first := next(rows, None)):
        raise InputError("it holds no samples")
    line, cells = first
    if not any(re.match(r"\s*[-+.]?[0-9]", cell) for cell in cells):
        column, width = _latency_column(cells), len(cells)
        unit_ms = _unit_in(cells[column])
    elif len(cells) > 2 and not next(_rows(text, after=line), None):
        rows, column, width, unit_ms = iter([(line, [cell]) for cell in cells]), 0, 1, 1.0
    else:
        rows, column, width, unit_ms = chain([first], rows), 0, 1, 1.0
        if (title := re.match(r"\s*#\s*(\S+(?: \(\S+\))?)[ \t]*\n", text)) and (
            _LATENCY_WORDS.intersection(_words(title[1]))
        ):
            unit_ms = _unit_in(title[1])  # NumPy writes a heading as a comment

    # Measurements repeat, so each distinct text is read once.
    seen, first_lines = _count_cells(rows, column, width)
    has_decimal_commas = any("," in cell for cell in seen)
    counts: Counter[float] = Counter()
    for cell, line in first_lines.items():
        if has_decimal_commas and re.fullmatch(r"[1-9][0-9]{0,2}\.[0-9]{3}", cell):
            raise InputError(f"line {line}: the point in {cell} may part thousands or decimals")
        counts[_milliseconds(cell, unit_ms, line)] += seen[cell]
    if not counts:
        raise InputError("it holds no samples")
    return Samples.of(counts)


def _count_cells(
    rows: Iterator[_Row], column: int, width: int
) -> tuple[Counter[str], dict[str, int]]:
    """How often each text stands in the column, and the line where it first does."""
    seen: Counter[str] = Counter()
    first_lines: dict[str, int] = {}
    for line, cells in rows:
        if len(cells) > width:
            raise InputError(
                f"line {line} has {len(cells)} values. Name the columns in a first line, one of "
                "them latency; start any title with #; and write 12.5 or 1200, not 12,5 or 1,200"
            )
        for cell in (cells[0], cells[-1]) if width > 1 else ():
            if cell.rstrip(":").casefold() in _SUMMARY_CELLS:
                raise InputError(f"line {line}: {cell} is a summary, not a sample; remove the line")
        if column < len(cells) and (cell := cells[column]):
            first_lines.setdefault(cell, line)
            seen[cell] += 1
    return seen, first_lines


def _rows(text: str, after: int = 0) -> Iterator[_Row]:
    """The rows that are neither empty nor comments, without their empty last cells."""
    first = re.search(r"(?m)^[ \t]*[^#\s].*", text)
    delimiter = next((each for each in "\t;|" if first and each in first[0].strip()), ",")
    reader = csv.reader(StringIO(text), delimiter=delimiter, skipinitialspace=True)
    for line, cells in enumerate(reader, 1):
        if reader.line_num > line:
            raise InputError(f"line {line} opens a quote that it does not close")
        while cells and not cells[-1].strip():
            cells.pop()
        if cells and reader.line_num > after and not _COMMENT.match(cells[0]):
            yield reader.line_num, [cell.strip() for cell in cells]


def _words(heading: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).casefold())


def _unit_in(heading: str) -> float:
    """The milliseconds in the unit that a heading names; 1 if it names none."""
    words = _words(heading)
    # At the start, "us" or "s" is more likely a name, and "min" may be a minimum anywhere.
    units = {_UNIT_MS[each] for each in words[len(words) > 1 :] if each in _UNIT_MS}
    if len(words) > 1 and words[0] in _UNIT_MS and (len(words[0]) > 2 or words[0] == "ms"):
        units.add(_UNIT_MS[words[0]])
    if len(units) > 1 or (not units and {"min", "mins", "us", "s", "ns"}.intersection(words)):
        raise InputError(f"the unit of {heading[:40]!r} is unclear; name it like latency_ms")
    return units.pop() if units else 1


def _latency_column(headings: Sequence[str]) -> int:
    for heading in headings:
        if heading.casefold().removesuffix("s") in _SUMMARY_HEADINGS:
            raise InputError(
                f"the column {heading} shows a summary, not samples; give counts as "
                "samples:10*1000,500 or percentiles as p50=30,p99=400"
            )
    named = [index for index, heading in enumerate(headings) if heading]
    if len(named) > 1:
        named = [index for index in named if _LATENCY_WORDS.intersection(_words(headings[index]))]
    if len(named) != 1:
        shown = ", ".join(heading[:30] for heading in headings[:12])
        raise InputError(
            f"which of the columns {shown} holds the samples? Keep only that one, or let it alone "
            "be named latency, duration, elapsed, wait or ms"
        )
    return named[0]


def _milliseconds(cell: str, unit_ms: float, line: int) -> float:
    if re.fullmatch(r"[1-9][0-9]{0,2},[0-9]{3}", cell):
        raise InputError(f"line {line}: the comma in {cell} may part thousands or decimals")
    match = _SAMPLE.fullmatch(cell.casefold().replace(",", "."))
    if not match or (match[2] and match[2] not in _UNIT_MS):
        advice = "correct it, or start the line with #"
        raise InputError(f"line {line}: {cell[:30]!r} is not a number of milliseconds; {advice}")
    if (ms := float(match[1]) * _UNIT_MS.get(match[2], unit_ms)) > MAX_LATENCY_MS:
        raise InputError(f"line {line}: a latency is at most {MAX_LATENCY_MS} ms, not {ms:g}")
    return ms
