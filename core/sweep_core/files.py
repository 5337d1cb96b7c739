"""Reading a user's file, without taking in more than one of its kind can hold."""

from pathlib import Path

from sweep_core.errors import InputError


def read_at_most(path: Path, max_bytes: int, kind: str) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > max_bytes:
        raise InputError(f"{path} is over {max_bytes >> 20} MiB, which no {kind} is")
    return content
