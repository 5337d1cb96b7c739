import subprocess
import sys
from pathlib import Path

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from hypothesis import given
from hypothesis import strategies as st

from sweep_core.game.geometry import Shape
from sweep_core.game.hunter import HunterGame
from sweep_core.game.layout import Layout
from sweep_core.hunter import mine_pb2
from sweep_core.hunter.mine_pb2 import DIG, LOSE, PLACE_FLAG, MineAction, MineResult, MineState
from sweep_core.hunter.protocol import (
    FrameReader,
    OversizedFrameError,
    ProtocolError,
    frame,
    read_rows,
    write_rows,
)


@pytest.mark.parametrize(
    ("message", "on_the_wire"),
    [
        (MineAction(x=0, y=0, action=PLACE_FLAG), "00"),
        (MineAction(x=3, y=200, action=DIG), "07 0803 10c801 1801"),
        (MineResult(x=1, y=2, action=DIG, signal=LOSE), "08 0801 1002 1801 2002"),
        (
            MineState(sessionID="s", episodeID="e", width=2, height=1, flagsLeft=3, row=["#1"]),
            "10 0a0173 120165 1802 2001 2803 32022331",
        ),
        (MineState(sessionID="a" * 297), "ac02 0aa902" + "61" * 297),
    ],
)
def test_messages_have_the_protocols_bytes(message, on_the_wire):
    assert frame(message) == bytes.fromhex(on_the_wire)


def test_the_generated_module_matches_the_proto_file(tmp_path):
    root = Path(mine_pb2.__file__).parents[2]
    protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{root}", "-oset.bin"]
    subprocess.run([*protoc, "sweep_core/hunter/mine.proto"], check=True)
    [compiled] = FileDescriptorSet.FromString((tmp_path / "set.bin").read_bytes()).file
    for message in compiled.message_type:
        for field in message.field:
            field.ClearField("json_name")
    assert compiled == FileDescriptorProto.FromString(mine_pb2.DESCRIPTOR.serialized_pb)


@given(st.lists(st.integers(0, 20_000), max_size=5), st.integers(1, 300))
def test_messages_survive_any_split(lengths, piece):
    sent = [MineState(sessionID="x" * length) for length in lengths]
    stream, reader, received = b"".join(map(frame, sent)), FrameReader(2**20), []
    for start in range(0, len(stream), piece):
        reader.feed(stream[start : start + piece])
        while (message := reader.take(MineState)) is not None:
            received.append(message)
    assert received == sent
    assert not reader.has_unread


@given(st.binary(max_size=40))
def test_any_bytes_are_a_message_a_wait_or_a_protocol_error(data):
    reader = FrameReader(16)
    reader.feed(data + bytes(32))
    try:
        assert isinstance(reader.take(MineState), MineState)
    except ProtocolError as error:
        assert "message" in str(error)


def test_a_length_is_refused_before_its_message_arrives():
    reader = FrameReader(1024)
    reader.feed(b"\x81\x08")
    with pytest.raises(OversizedFrameError):
        reader.take(MineAction)


def test_rows_spell_zero_as_a_dot():
    state, cells = MineState(width=3, height=2), bytes([0, 1, 8, 9, 10, 2])
    write_rows(state, cells)
    assert state.row == [".18", "#F2"]
    assert read_rows(state, Shape(3, 2, 1)).cells == cells


@pytest.mark.parametrize("rows", [[], ["###"], ["#", "###"], ["##", "#X"], ["##", "é#"]])
def test_rows_that_make_no_board_are_refused(rows):
    with pytest.raises(ProtocolError, match="rows"):
        read_rows(MineState(row=rows), Shape(2, 2, 1))


@pytest.mark.parametrize(
    ("moves", "outcome", "flags_left"),
    [
        ("flag 0, flag 5", "won", 0),
        ("flag 0, flag 2", "lost", 0),
        ("dig 5", "lost", 2),
        ("dig 2", "on", 2),  # opens every safe cell, which is not yet a win
        ("flag 0, flag 0, dig 0", "on", 1),
        ("dig 2, flag 3, dig 3", "on", 2),
    ],
)
def test_the_rules(moves, outcome, flags_left):
    game = HunterGame(Layout(Shape(6, 1, 2), [0, 5]))
    for move in moves.split(","):
        action, cell = move.split()
        getattr(game, action)(int(cell))
    assert (game.won, game.lost) == (outcome == "won", outcome == "lost")
    assert game.flags_left == flags_left
