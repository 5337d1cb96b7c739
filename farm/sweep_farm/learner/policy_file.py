"""A policy file: one MessagePack map with all that playing, resuming and plotting need."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, TypeVar
from zlib import crc32

import msgspec
import numpy as np

from sweep_core.errors import InputError
from sweep_core.files import read_at_most
from sweep_core.game.geometry import Shape
from sweep_core.versions import check_format_version
from sweep_farm.learner.weights import WINDOW, Windows, no_windows

FORMAT_VERSION = 1
MAX_BYTES = 64 * 2**20

_Count = Annotated[int, msgspec.Meta(ge=0)]


class Milestone(NamedTuple):
    """A row of history: totals since training first began. Greedy games are played to win."""

    seconds: Annotated[float, msgspec.Meta(ge=0, le=1e12)] = 0.0
    games: _Count = 0
    greedy_games: _Count = 0
    greedy_wins: _Count = 0
    windows: _Count = 0


@dataclass
class Training:
    shape: Shape
    windows: Windows = field(default_factory=no_windows)
    history: list[Milestone] = field(default_factory=lambda: [Milestone()])


class _PolicyHeader(msgspec.Struct):
    kind: Literal["sweepfarm-policy"]
    format_version: int


class _PolicyDocument(_PolicyHeader):
    board: Shape
    history: Annotated[list[Milestone], msgspec.Meta(min_length=1)]
    windows: bytes
    crc32: int


class _ChecksummedFields(msgspec.Struct):
    """The values that the checksum covers, byte for byte as a file has them."""

    board: msgspec.Raw
    history: msgspec.Raw
    windows: msgspec.Raw


_Part = TypeVar("_Part", bound=msgspec.Struct)


def write_training(path: Path, training: Training) -> None:
    """Write a policy file atomically, so that a kill never leaves half of one."""
    content = training.shape, training.history, training.windows.tobytes()
    checksum = crc32(b"".join(map(msgspec.msgpack.encode, content)))
    document = _PolicyDocument("sweepfarm-policy", FORMAT_VERSION, *content, checksum)
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.write_bytes(msgspec.msgpack.encode(document))
        partial.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def read_training(path: Path) -> Training:
    data = read_at_most(path, MAX_BYTES, "policy file")
    check_format_version(path, _decode(data, _PolicyHeader, path).format_version, FORMAT_VERSION)
    document = _decode(data, _PolicyDocument, path)
    checksum = crc32(b"".join(msgspec.structs.astuple(_decode(data, _ChecksummedFields, path))))
    if checksum != document.crc32 or len(document.windows) % WINDOW.itemsize:
        raise InputError(f"{path} is damaged: it does not match its checksum")
    windows = np.frombuffer(document.windows, WINDOW)
    if not _are_valid(windows):
        raise InputError(f"{path} is damaged: training cannot have made its windows")
    return Training(document.board, windows, document.history)


def _decode(data: bytes, part: type[_Part], path: Path) -> _Part:
    try:
        return msgspec.msgpack.decode(data, type=part)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or not a file from `train`: {error}") from None


def _are_valid(windows: Windows) -> bool:
    """Check the order and ranges that the kernels assume. A NaN fails."""
    keys, evidence = windows["key"], windows["evidence"]
    in_range = (keys > 0) & (abs(windows["weight"]) < 1e3) & (evidence >= 0) & (evidence < 1e30)
    return bool(in_range.all() and (keys[1:] > keys[:-1]).all())
