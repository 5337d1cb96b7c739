"""The option that `solve` and `bench` share."""

import os
from pathlib import Path

import click

from sweep_core.errors import InputError
from sweep_core.files import typed_path
from sweep_lab.cli.options import Parsed

# In the metadata of every picture. Only a file that carries it is drawn over.
SIGNATURE = "Drawn by Sweepfarm"
_LARGEST_PICTURE = 16 * 2**20


def _parse_picture(text: str) -> Path:
    """Checked before the work is done, not after."""
    path = typed_path(text)
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{text!r} does not end in .png, .svg or .pdf")
    try:
        if not path.parent.is_dir():
            raise InputError(f"there is no folder {path.parent}")
        if path.exists() and not _may_replace(path):
            raise InputError(f"{path} exists and is no picture of Sweepfarm's; choose another name")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise InputError(f"cannot write {path}")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    return path


def _may_replace(path: Path) -> bool:
    if not path.is_file() or (size := path.stat().st_size) > _LARGEST_PICTURE:
        return False
    return size == 0 or SIGNATURE.encode() in path.read_bytes()


picture_option = click.option(
    "--picture",
    type=Parsed("file", _parse_picture),
    help="Also draw the result: .png, .svg or .pdf. It replaces only an earlier such picture.",
)
