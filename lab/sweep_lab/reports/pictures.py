"""The file of `--picture`. It replaces only an earlier picture of ours."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from sweep_core.errors import InputError
from sweep_core.files import typed_path
from sweep_lab.reports.signatures import check_replaceable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# In the metadata of every picture.
_SIGNATURE = "Drawn by Sweepfarm"


def parse_picture(text: str | Path) -> Path:
    """Check that a picture can be saved there, before the work is done."""
    path = typed_path(text)
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{str(text)!r} does not end in .png, .svg or .pdf")
    try:
        if not path.parent.is_dir():
            raise InputError(f"there is no folder {path.parent}")
        if path.exists() and not path.is_file():
            raise InputError(f"{path} exists and is no picture of Sweepfarm's; choose another name")
        check_replaceable(path, _SIGNATURE, "picture")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise InputError(f"cannot write {path}")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    return path


def save_picture(draw: Callable[[], "Figure"], path: Path) -> None:
    from sweep_lab.reports.charts import chart_style

    check_replaceable(path, _SIGNATURE, "picture")
    try:
        with chart_style():
            draw().savefig(path, metadata={"Creator": _SIGNATURE})
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
