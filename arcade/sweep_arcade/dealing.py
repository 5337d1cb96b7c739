"""Layouts that are fixed by a secret seed, so that the server can commit to them beforehand."""

import hashlib
import secrets

import numpy as np

from sweep_core.game.geometry import Cell, Shape
from sweep_core.game.layout import FirstClick, Layout


def new_seed() -> str:
    return secrets.token_hex(32)


def commitment(seed: str) -> str:
    return hashlib.sha256(seed.encode()).hexdigest()


def deal(shape: Shape, seed: str, first: Cell) -> Layout:
    """Lay mines on the cells with the lowest 64-bit draws from the seed's SHAKE-256 stream.

    `random.Random` would not do: its draws may change with Python, and a replay must not.
    """
    protected = FirstClick.OPENING.protected(shape, first)
    if shape.mines + len(protected) > shape.cells:
        protected = FirstClick.SAFE.protected(shape, first)
    draws = np.frombuffer(hashlib.shake_256(seed.encode()).digest(8 * shape.cells), ">u8")
    order = draws.argsort(kind="stable")[: shape.mines + len(protected)].tolist()
    return Layout(shape, [cell for cell in order if cell not in protected][: shape.mines])
