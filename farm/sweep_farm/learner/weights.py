"""Learned weights as plain arrays, and how several workers' changes are merged."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# `evidence` sums the squared errors that have shaped `weight`.
WINDOW = np.dtype([("key", "<i8"), ("weight", "<f8"), ("evidence", "<f8")])
Windows = NDArray[np.void]


class Rollout(NamedTuple):
    """One worker's result for a round: its changes to the weights, and the games it played."""

    changes: Windows
    games: int
    greedy_games: int
    greedy_wins: int


def no_windows() -> Windows:
    return np.zeros(0, WINDOW)


def merge(known: Windows, changes: Sequence[Windows]) -> Windows:
    """Apply to `known` what each worker changed in its own copy. The result is in order of key.

    A weight moves by the mean of its changes, weighted by their evidence. Their sum would overshoot
    on a common window, which every worker corrects in full.
    """
    changed = np.concatenate(changes)
    keys, slots = np.unique(np.concatenate([known["key"], changed["key"]]), return_inverse=True)
    known_slots, changed_slots = slots[: len(known)], slots[len(known) :]
    evidence = np.bincount(changed_slots, changed["evidence"], len(keys))
    weighted = np.bincount(changed_slots, changed["evidence"] * changed["weight"], len(keys))
    merged = np.zeros(len(keys), WINDOW)
    merged[known_slots] = known
    merged["key"] = keys
    merged["weight"] += weighted / np.where(evidence > 0, evidence, 1)
    merged["evidence"] += evidence
    return merged
