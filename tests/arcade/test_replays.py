import hashlib
import json
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from sweep_arcade.record import Action, GameOutcome, Side
from sweep_arcade.replays import AlteredReplay, read_replay, seal, verify
from sweep_core.errors import InputError, SweepfarmError
from tests.arcade.games import clearing_cells, replay_of, reveal_all, started_race
from tests.support import sweepfarm, sweepfarm_json

FILE = Path("replay.json")


@pytest.fixture(scope="module")
def replay():
    game = started_race()
    reveal_all(game, clearing_cells(game), 2.5)
    return replay_of(game)


def alterations(value):
    """Every copy of a JSON value with one leaf changed, or one item dropped."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from ({**value, key: other} for other in alterations(item))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield value[:index] + value[index + 1 :]
            yield from ([*value[:index], other, *value[index + 1 :]] for other in alterations(item))
    else:
        yield value + 1 if isinstance(value, int) else f"{value}0"


def test_the_hashes_are_as_documented(replay):
    def sha256(text):
        return hashlib.sha256(text.encode()).hexdigest()

    document, link = json.loads(msgspec.json.encode(replay)), ""
    events = [[e["at_ms"], e["side"], e["action"], e["cell"]] for e in document["events"]]
    for item in document["terms"], *events, [document["result"], document["seeds"]]:
        link = sha256(link + json.dumps(item, sort_keys=True, separators=(",", ":")))
    assert link == document["seal"]
    assert [*map(sha256, document["seeds"])] == document["terms"]["commitments"]


def test_no_single_alteration_goes_unnoticed(replay):
    altered = list(alterations(json.loads(msgspec.json.encode(replay))))
    assert len(altered) > 60
    for document in altered:
        FILE.write_text(json.dumps(document))
        with pytest.raises(SweepfarmError):
            verify(read_replay(FILE))


@pytest.mark.parametrize(
    ("forge", "fault"),
    [
        (lambda events: [e for e in events if e.side is Side.PLAYER], "cannot reveal at 2500"),
        (lambda events: [events[0], replace(events[1], at_ms=1001), *events[2:]], "at 1001 ms"),
        (lambda events: [events[0], *events], "changes nothing"),
        (lambda events: [replace(events[0], cell=81), *events[1:]], "cell 81"),
        (lambda events: [replace(events[0], cell=-1), *events[1:]], "cell -1"),
        (lambda events: [*events, replace(events[-1], action=Action.FLAG)], "game is over"),
        (lambda events: events[:-1], "not what the moves lead to"),
    ],
)
def test_a_forgery_with_fresh_hashes_must_still_obey_the_rules(replay, forge, fault):
    with pytest.raises(AlteredReplay, match=fault):
        verify(seal(replay.terms, forge(replay.events), replay.result, replay.seeds))


def test_a_forged_result_or_seed_is_refused(replay):
    lost = replace(replay.result, outcome=GameOutcome.LOST)
    with pytest.raises(AlteredReplay, match="result"):
        verify(seal(replay.terms, replay.events, lost, replay.seeds))
    with pytest.raises(AlteredReplay, match="committed"):
        verify(seal(replay.terms, replay.events, replay.result, replay.seeds[::-1]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_how_an_editor_saves_the_file_does_not_matter(replay, encoding):
    text = json.dumps(msgspec.to_builtins(replay), indent=4, sort_keys=True)
    FILE.write_text(text, encoding, newline="\r\n")
    assert read_replay(FILE) == replay


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not a replay"),
        ("[" * 100_000, "not a replay"),
        ('{"rows": 9}', 'lacks "format"'),
        ('{"format": "sweepfarm-replay", "format_version": 1}', "missing required field"),
        ('{"format": "sweepfarm-replay", "format_version": 1, "seal": "\\ud800"}', "not a replay"),
        ('{"format": "sweepfarm-replay", "format_version": 2}', "format version 2"),
    ],
    ids=range(6),
)
def test_a_file_that_is_no_replay_is_bad_input(content, cause):
    FILE.write_text(content)
    with pytest.raises(InputError, match=cause):
        read_replay(FILE)


def test_the_command(replay):
    FILE.write_bytes(msgspec.json.encode(replay))
    found = sweepfarm_json("replay", "verify", FILE, "--seal", replay.seal.upper())
    assert (found["verified"], found["outcome"], found["duration_ms"]) == (True, "won", 2500)

    other_seal = sweepfarm("replay", "verify", FILE, "--seal", "0" * 64)
    assert other_seal.returncode == 1
    assert "not the one given" in other_seal.stderr

    FILE.write_text(FILE.read_text().replace("2500", "2400"))
    altered = sweepfarm("replay", "verify", FILE)
    assert (altered.returncode, altered.stdout) == (1, "")
    assert "the hash chain breaks at event 4" in altered.stderr
