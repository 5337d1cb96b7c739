"""Reading `--locustfile`, and packing it for other machines."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import msgspec

from sweep_core.errors import InputError
from sweep_core.files import read_at_most, typed_path
from sweep_lab.runtime.output_tail import output_tail
from sweep_lab.runtime.supervisor import supervised
from sweep_loadtest.workloads.locustfile import inspection
from sweep_loadtest.workloads.locustfile.inspection import LocustfileFacts

LOAD_TIMEOUT_S = 120
MAX_SHIPPED_BYTES, MAX_SHIPPED_FILES = 64 * 2**20, 5_000
_NOT_SHIPPED = "__pycache__", "node_modules", "results"


@dataclass(frozen=True)
class Locustfile:
    """A locustfile that loads, as its `path` was typed."""

    path: Path
    facts: LocustfileFacts

    def __str__(self) -> str:
        return str(self.path)

    @property
    def hosts(self) -> list[str]:
        """Those that it names, less any password."""
        return [
            host.replace(netloc, netloc.rpartition("@")[2]).rstrip("/")
            for host in self.facts.hosts
            for netloc in [urlsplit(host).netloc]
        ]

    def digest(self) -> str:
        """That of its source and its modules', as they are now."""
        sources = (_read(Path(each)) for each in self.facts.modules)
        return sha256(b"".join(sources)).hexdigest()[:16]

    def packed(self) -> tuple[str, dict[str, bytes]]:
        """Its place, and the files to put in a node's working folder: its folder and its modules.

        A folder below the working one keeps its place, so that relative paths still hold.
        """
        path, here = Path(os.path.abspath(self.path)), Path.cwd()  # noqa: PTH100 (keeps links)
        root = here if path.is_relative_to(here) else path.parent
        files, size = dict[str, bytes](), 0
        for each in chain(map(Path, self.facts.modules), _visible_files(path.parent)):
            place = str(each.relative_to(root if each.is_relative_to(root) else here))
            if place not in files and (size := size + each.stat().st_size) <= MAX_SHIPPED_BYTES:
                files[place] = _read(each)
            if size > MAX_SHIPPED_BYTES or len(files) > MAX_SHIPPED_FILES:
                raise InputError(
                    f"{path.parent} goes to the cluster with the locustfile, and holds over "
                    f"{MAX_SHIPPED_BYTES >> 20} MiB or {MAX_SHIPPED_FILES:,} files; "
                    "give the locustfile and its data a folder of their own"
                )
        return str(path.relative_to(root)), files


def read_locustfile(value: object) -> Locustfile:
    path = typed_path(str(value).strip())
    source = _read(path)
    if "," in str(path) or path.suffix != ".py":
        raise InputError("Locust takes a file whose name ends in .py, with no comma in its path")
    absolute = os.path.abspath(path)  # noqa: PTH100 (keeps links)
    return Locustfile(path, _inspect(absolute, source, Path.cwd()))


@lru_cache(maxsize=64)
def _inspect(path: str, _source: bytes, working_folder: Path) -> LocustfileFacts:
    with TemporaryDirectory() as scratch, output_tail() as output:
        facts = Path(scratch) / "facts.json"
        command = [sys.executable, "-P", "-m", inspection.__name__, path, str(facts)]
        with supervised(command, cwd=working_folder, output=output.file) as process:
            try:
                process.wait(LOAD_TIMEOUT_S)
            except subprocess.TimeoutExpired:
                raise InputError(f"it did not load within {LOAD_TIMEOUT_S} s") from None
        with suppress(FileNotFoundError):
            return msgspec.json.decode(facts.read_bytes(), type=LocustfileFacts)
        raise InputError(output.last_lines() or "it exited while it was being loaded")


def _read(path: Path) -> bytes:
    return read_at_most(path, MAX_SHIPPED_BYTES, "locustfile or module")


def _visible_files(folder: Path) -> Iterator[Path]:
    """Those in and below a folder, but for hidden ones, results and installed packages."""
    for parent, folders, files in os.walk(folder):
        folders[:] = [
            each
            for each in folders
            if not (each.startswith(".") or each in _NOT_SHIPPED)
            and not Path(parent, each, "pyvenv.cfg").exists()
        ]
        paths = (Path(parent, each) for each in files if not each.startswith("."))
        yield from filter(Path.is_file, paths)
