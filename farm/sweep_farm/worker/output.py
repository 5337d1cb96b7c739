"""What a strategy prints on a worker, kept for the driver to show."""

import io

LINES_A_REPORT = 20
LONGEST_LINE = 1000


class CapturedOutput(io.TextIOBase):
    """Stands in for standard output. It keeps the first lines since `take`, and counts the rest."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._unfinished = ""
        self._dropped = 0

    def write(self, text: str) -> int:
        *lines, rest = (self._unfinished + text).split("\n")
        self._unfinished, room = rest[:LONGEST_LINE], LINES_A_REPORT - len(self._lines)
        self._lines += [line[:LONGEST_LINE] for line in lines[:room]]
        self._dropped += len(lines[room:])
        return len(text)

    def take(self) -> tuple[list[str], int]:
        """The lines kept, and the number dropped."""
        if self._unfinished:
            self.write("\n")
        taken, self._lines, self._dropped = (self._lines, self._dropped), [], 0
        return taken
