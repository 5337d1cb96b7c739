"""Sealing a finished game into a hash-linked replay, and checking one by playing it again."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from sweep_arcade.board import commitment
from sweep_arcade.match import Match
from sweep_arcade.record import Event, GameParams, GameResult
from sweep_arcade.refusals import NotAllowed
from sweep_core.errors import InputError, SweepfarmError
from sweep_core.files import read_at_most
from sweep_core.versions import check_format_version

FORMAT = "sweepfarm-replay"
FORMAT_VERSION = 1
MAX_FILE_BYTES = 128 * 2**20  # above the longest game that the referee allows, indented

_canonical = msgspec.json.Encoder(order="sorted").encode


class AlteredReplay(SweepfarmError):
    """A replay is well formed, but is not the record of a game as it was played."""


class LinkedEvent(Event, frozen=True, kw_only=True):
    link: str


class Replay(Struct, frozen=True, forbid_unknown_fields=True):
    format: str
    format_version: int
    terms: GameParams
    events: list[LinkedEvent]
    result: GameResult
    seeds: tuple[str, ...]
    seal: str


def seal(
    terms: GameParams, events: Iterable[Event], result: GameResult, seeds: Sequence[str]
) -> Replay:
    link, linked = _link("", terms), []
    for event in events:
        fields = astuple(event)[: len(Event.__struct_fields__)]
        link = _link(link, fields)
        linked.append(LinkedEvent(*fields, link=link))
    last_link = _link(link, (result, seeds))
    return Replay(FORMAT, FORMAT_VERSION, terms, linked, result, tuple(seeds), last_link)


def _link(previous: str, item: object) -> str:
    return hashlib.sha256(previous.encode() + _canonical(item)).hexdigest()


def verify(replay: Replay) -> Match:
    """Play a replay again and return the ended match. AlteredReplay names the first mismatch."""
    terms, seeds = replay.terms, replay.seeds
    if tuple(map(commitment, seeds)) != terms.commitments:
        raise AlteredReplay("the seeds are not those that were committed to")
    if len(seeds) != (2 if terms.opponent else 1):
        raise AlteredReplay("there is not one seed for each board")
    expected = seal(terms, replay.events, replay.result, seeds)
    try:
        match = Match(terms, seeds)
    except InputError as error:
        raise AlteredReplay(str(error)) from None
    for number, (event, relinked) in enumerate(zip(replay.events, expected.events, strict=True), 1):
        if event.link != relinked.link:
            raise AlteredReplay(f"the hash chain breaks at event {number}")
        try:
            if match.apply(event) is None:
                raise NotAllowed("it changes nothing")
        except NotAllowed as refusal:
            raise AlteredReplay(f"event {number} breaks the rules: {refusal}") from None
    if match.result != replay.result:
        raise AlteredReplay("the result is not what the moves lead to")
    if replay.seal != expected.seal:
        raise AlteredReplay("the seal does not match")
    return match


def read_replay(path: Path) -> Replay:
    content = read_at_most(path, MAX_FILE_BYTES, "replay")
    try:
        document = json.loads(content)
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise ValueError(f'it lacks "format": "{FORMAT}"')
        check_format_version(path, document.get("format_version"), FORMAT_VERSION)
        return msgspec.json.decode(msgspec.json.encode(document), type=Replay)
    except InputError:
        raise
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise InputError(f"{path} is not a replay: {error}") from None
