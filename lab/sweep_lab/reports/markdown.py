"""A command's checks and tables as Markdown, for a job's summary or a pull request."""

import re
from collections.abc import Iterable

from sweep_lab.reports.checks import CheckReport, TextTable, printable

BEGIN, END = "<!-- Sweepfarm's report begins -->", "<!-- Sweepfarm's report ends -->"
# GitHub drops a step's summary of over 1 MiB.
MOST_ROWS = 200

# GitHub and GitLab make mentions, references, links and emoji of these, even when escaped.
_LINKED = re.compile(r"@|[#!]\d|://|www\.|:[\w+-]+:", re.IGNORECASE)
_MARKUP = re.compile(r"[\\`|*~<>\[\]&$]|(?<![^\W_])_|_(?![^\W_])")
_WORD_OR_MARK = re.compile(r"[^ \\`|]+|[\\`|]")


def markdown(report: CheckReport) -> str:
    verdict = f"FAILED, with exit code {report.exit_code:d}" if report.exit_code else "passed"
    checks = [
        [check.status.upper() if check.fails else check.status, check.name, check.message]
        for check in sorted(report.checks, key=lambda check: not check.fails)
    ]
    tables = TextTable(("result", "check", "detail"), checks, range(0)), *report.tables
    blocks = [
        BEGIN,
        f"## {'❌' if report.exit_code else '✅'} sweepfarm {report.command} {verdict}",
        *(_table(table) for table in tables if table.rows),
        *(f"Note: {_text(note)}" for note in report.notes),
        END,
    ]
    return "\n\n".join(blocks) + "\n"


def is_one_report(text: str) -> bool:
    """Whether a file's text is a report of ours, and nothing besides."""
    return text.startswith(BEGIN) and text.partition(END)[1:] == (END, "\n")


def _table(table: TextTable) -> str:
    rules = ("--:" if i in table.figures else "---" for i in range(len(table.headings)))
    lines = [_row(table.headings), _row(rules), *map(_row, table.rows[:MOST_ROWS])]
    if (rest := len(table.rows) - MOST_ROWS) > 0:
        lines.append(f"\nAnd {rest:,} more.")
    return "\n".join(lines)


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(map(_text, cells))} |"


def _text(text: str) -> str:
    """Any text on one line, with nothing in it that is read as markup."""

    def quoted(match: re.Match[str]) -> str:
        return f"`{match[0]}`" if _LINKED.search(match[0]) else _MARKUP.sub(r"\\\g<0>", match[0])

    return _WORD_OR_MARK.sub(quoted, printable(" ".join(text.split())))
