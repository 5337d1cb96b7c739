"""Result folders and their files. Nothing here overwrites another run's results."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import chain, count
from math import isfinite
from pathlib import Path
from typing import Any

from sweep_core.errors import InputError
from sweep_core.versions import check_format_version

FORMAT_VERSION = 1
SUMMARY = "summary.json"
REPORT = "report.html"
SCHEDULE = "schedule.toml"
_IN_USE = ".in-use"


class DamagedResultError(InputError):
    """A stored file is cut short, or holds what no measurement gives."""


def claim_folder(out: Path | None, kind: str) -> Path:
    """Pick a folder: `out` if it is new or empty, else a dated one inside it or `results/`."""
    folder = _mark_a_folder(out, kind)
    (folder / _IN_USE).unlink()
    return folder


@contextmanager
def result_folder(out: Path | None, kind: str) -> Iterator[Path]:
    """Hold a folder, picked as by `claim_folder`, for this block. If left empty, it is removed."""
    folder = _mark_a_folder(out, kind)
    try:
        yield folder
    finally:
        with suppress(OSError):
            (folder / _IN_USE).unlink()
            folder.rmdir()


def _mark_a_folder(out: Path | None, kind: str) -> Path:
    """Mark a free folder as in use, which shows before any work that it can be written."""
    stamp = f"{kind}-{datetime.now():%Y%m%d-%H%M%S}"
    names = chain([stamp], (f"{stamp}-{attempt}" for attempt in count(2)))
    dated = ((out or Path("results")) / name for name in names)
    candidates = chain([out] if out else [], dated)
    while True:
        folder = next(candidates)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if not any(folder.iterdir()):
                with suppress(FileExistsError):
                    (folder / _IN_USE).touch(exist_ok=False)
                    return folder
        except OSError as error:
            raise InputError(f"cannot write results to {folder}: {error.strerror}") from None


def write_result(path: Path, kind: str, result: Mapping[str, Any], indent: int | None = 2) -> None:
    document = {"format_version": FORMAT_VERSION, "kind": kind, **result}
    write_whole(path, json.dumps(document, indent=indent) + "\n")


def write_whole(path: Path, text: str) -> None:
    """Write a file whole or not at all, so that a kill or a full disk never leaves half of one."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_result(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(path.read_bytes(), parse_float=finite, parse_constant=finite)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise DamagedResultError(f"{path} is damaged: {error}") from None
    if not isinstance(document, dict) or not {"format_version", "kind"} <= document.keys():
        raise DamagedResultError(f"{path} is not a Sweepfarm result")
    check_format_version(path, document["format_version"], FORMAT_VERSION)
    return document


def finite(text: str) -> float:
    """Parse a stored figure. NaN would pass every comparison that is meant to catch it."""
    if not isfinite(value := float(text)):
        raise ValueError(f"{text} is not a possible figure")
    return value


@contextmanager
def well_formed(path: Path) -> Iterator[None]:
    """Turn errors from using stored results, which may have been edited, into `InputError`."""
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise DamagedResultError(f"the results in {path} are damaged: {error!r}") from error
