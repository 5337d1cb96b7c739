"""The check that stored data has the format version that this release reads."""

from pathlib import Path

from sweep_core.errors import InputError


def check_format_version(path: Path, found: object, readable: int) -> None:
    if found != readable:
        raise InputError(
            f"{path} has format version {found!r}; this release reads version {readable}"
        )
