"""Tells the files that we wrote from the user's own, which are never replaced."""

from pathlib import Path

from sweep_core.errors import InputError

_SEARCHED_BYTES = 16 * 2**20


def check_replaceable(path: Path, signature: str, kind: str) -> None:
    """Raise `InputError` if `path` is a file that is not empty and lacks `signature`."""
    try:
        if not path.is_file():
            return
        with path.open("rb") as file:
            content = file.read(_SEARCHED_BYTES)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    # A crash can leave a file of NULs.
    if content.strip(b"\0") and signature.encode() not in content:
        raise InputError(f"{path} exists and is no {kind} of Sweepfarm's, so it is not replaced")
