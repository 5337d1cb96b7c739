"""Opening the arcade's SQLite file."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from importlib.resources import files
from pathlib import Path

from sweep_core.errors import InputError
from sweep_core.locks import locked
from sweep_core.versions import check_format_version

FORMAT_VERSION = 1
FILE_NAME = "arcade.sqlite3"


@contextmanager
def open_database(folder: Path) -> Iterator[sqlite3.Connection]:
    """Open the one connection that writes. A commit outlives a killed server."""
    path = folder / FILE_NAME
    taken = f"another arcade is using {folder}; stop it or give --data"
    # Games in play are held in memory too, so a second server would fork them.
    with locked(folder / "arcade.lock", taken), ExitStack() as stack:
        try:
            path.touch(mode=0o600)  # it holds the seeds of unfinished games
            db = stack.enter_context(closing(sqlite3.connect(path)))
            _prepare(db, path)
        except OSError as error:
            raise InputError(f"cannot keep games in {folder}: {error.strerror}") from None
        except sqlite3.Error as error:
            raise InputError(f"cannot use {path}: {error}") from None
        yield db


def open_reader(folder: Path) -> closing[sqlite3.Connection]:
    """Open a read-only connection, so that a long read holds up no move."""
    db = sqlite3.connect(f"{(folder / FILE_NAME).resolve().as_uri()}?mode=ro", uri=True)
    db.row_factory = sqlite3.Row
    return closing(db)


def _prepare(db: sqlite3.Connection, path: Path) -> None:
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version == 0 and not db.execute("SELECT 1 FROM sqlite_master").fetchone():
        schema = files(__package__).joinpath("schema.sql").read_text(encoding="utf-8")
        db.executescript(f"BEGIN; {schema} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;")
    else:
        check_format_version(path, version, FORMAT_VERSION)
    db.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;"
    )
    db.row_factory = sqlite3.Row
