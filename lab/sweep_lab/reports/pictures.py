"""Charts as files of their own. Each replaces only an earlier picture of ours."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from sweep_core.errors import InputError
from sweep_core.files import typed_path, writing
from sweep_lab.reports.signatures import check_replaceable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# In the metadata of every picture.
_SIGNATURE = "Drawn by Sweepfarm"
_PASTED_DPI = 200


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


def save_svg_and_png(draw: Callable[[], Mapping[str, "Figure"]], folder: Path) -> None:
    """Save each figure that `draw` names in both formats: for a document, and for a slide."""
    from sweep_lab.reports.charts import chart_style

    with chart_style(), writing():
        for name, figure in draw().items():
            folder.mkdir(exist_ok=True)
            for path in (folder / f"{name}.svg", folder / f"{name}.png"):
                check_replaceable(path, _SIGNATURE, "picture")
                figure.savefig(path, dpi=_PASTED_DPI, metadata={"Creator": _SIGNATURE})
