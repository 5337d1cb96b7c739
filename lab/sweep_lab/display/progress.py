"""Progress on standard error: a live bar in a terminal, plain lines in a pipe."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic
from typing import Protocol

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

PLAIN_LINE_EVERY_S = 5


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Fall silent where Rich would exit, so that the work outlasts its reader."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


# Users' text passes through here, so nothing in it may be read as markup.
console = _Console(
    stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True, force_jupyter=False
)


class ProgressCallback(Protocol):
    def __call__(self, done: float, note: str = "") -> None: ...


@contextmanager
def progress(
    title: str, total: float | None, *, is_hidden: bool = False
) -> Iterator[ProgressCallback]:
    """Show progress. Yields a function to call with how much of `total` is done, and a note."""
    if is_hidden or not console.is_terminal:
        yield (lambda done, note="": None) if is_hidden else _plain_lines(title, total)
        return
    note_column = TextColumn("{task.fields[note]}", markup=False)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeRemainingColumn()
    with Progress(*columns, note_column, console=console, transient=True) as bar:
        task = bar.add_task(title, total=total, note="")
        yield lambda done, note="": bar.update(task, completed=done, note=note)


def _plain_lines(title: str, total: float | None) -> ProgressCallback:
    started = printed = monotonic()

    def report(done: float, note: str = "") -> None:
        nonlocal printed
        if done > 0 and monotonic() - printed >= PLAIN_LINE_EVERY_S:
            printed = monotonic()
            state = f"{timedelta(seconds=round(printed - started))} so far"
            if total:
                left = timedelta(seconds=round((printed - started) * max(total - done, 0) / done))
                state = f"{min(done / total, 1):.0%}, {left} left"
            console.print(f"{title}: {state}  {note}".rstrip())

    return report
