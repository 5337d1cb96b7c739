"""Request names: how a threshold refers to them, and how many there may be."""

from collections.abc import Sequence

# Each costs histograms and Prometheus series, and a URL with an id in it would make ever more.
MAX_NAMES = 200
MAX_NAME_LENGTH = 200
OTHER_NAMES = "(other names)"


def refers_to(typed: str, name: str) -> bool:
    """Whether `typed` is a name, or that name less its method. Only a path's case matters."""
    method, _, path = name.partition(" ")
    if not path:
        return typed.removeprefix("/").lower() == name.removeprefix("/").lower()
    typed_method, _, typed_path = typed.partition(" ")
    wanted = typed_path.strip() if typed_path and typed_method.lower() == method.lower() else typed
    return wanted.removeprefix("/") == path.removeprefix("/")


def one_line(text: str) -> str:
    """A user's text, cut to length, without anything that could steer a terminal."""
    cut = text if len(text) <= MAX_NAME_LENGTH else f"{text[: MAX_NAME_LENGTH - 3]}..."
    return "".join(each if each.isprintable() else " " for each in cut).strip()


class RequestNames:
    """Gives the first `MAX_NAMES` a row each, and any later one that a threshold `watched`."""

    def __init__(self, watched: Sequence[str]) -> None:
        self._watched = watched
        self._known: dict[tuple[object, object], str] = {}

    def of(self, method: object, path: object) -> str:
        if known := self._known.get((method, path)):
            return known
        name = one_line(f"{method or ''} {path}") or "(no name)"
        if len(self._known) < MAX_NAMES or any(refers_to(each, name) for each in self._watched):
            return self._known.setdefault((method, path), name)
        return OTHER_NAMES
