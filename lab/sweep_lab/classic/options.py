"""The option that `solve` and `bench` share."""

from pathlib import Path

import click

from sweep_core.errors import InputError
from sweep_lab.options import Parsed


def _parse_picture(text: str) -> Path:
    """Checked before the work is done, not after."""
    path = Path(text).expanduser()
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{text!r} does not end in .png, .svg or .pdf")
    if not path.parent.is_dir():
        raise InputError(f"there is no folder {path.parent}")
    return path


picture_option = click.option(
    "--picture",
    type=Parsed("file", _parse_picture),
    help="Also draw the result: .png, .svg or .pdf.",
)
