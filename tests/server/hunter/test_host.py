"""The host, met as other people's agents meet it: through protobuf's own framing."""

import socket
from collections import Counter
from contextlib import ExitStack, suppress

import pytest
from google.protobuf.proto import parse_length_prefixed
from prometheus_client import generate_latest

from sweep_core.errors import InputError
from sweep_core.game.geometry import Shape, parse_shape
from sweep_core.hunter.mine_pb2 import CONTINUE, DIG, LOSE, WIN, MineAction, MineResult, MineState
from sweep_core.hunter.protocol import frame
from sweep_server.hunter.host import HunterHost
from tests.hunter_support import hosting
from tests.support import wait_until

ALL_MINES = Shape(2, 1, 2)


class Agent:
    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=60)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.stream = self.socket.makefile("rb")
        self.state = parse_length_prefixed(MineState, self.stream)

    def move(self, **fields):
        self.socket.sendall(frame(MineAction(**fields)))
        return self.reply()

    def reply(self):
        result = parse_length_prefixed(MineResult, self.stream)
        self.state = parse_length_prefixed(MineState, self.stream)
        return result

    def is_dropped(self):
        with suppress(ConnectionResetError):
            return self.stream.read(1) == b""
        return True

    def close(self):
        self.stream.close()
        self.socket.close()


@pytest.fixture
def connect():
    with ExitStack() as stack:

        def connect(port):
            stack.callback((agent := Agent(port)).close)
            return agent

        yield connect


@pytest.mark.parametrize(
    ("size", "side", "mines"),
    [("SMALL", 9, 10), ("MEDIUM", 16, 40), ("LARGE", 24, 99), ("MEGA", 40, 150)],
)
def test_an_episode_opens_covered(connect, size, side, mines):
    with hosting(parse_shape(size)) as (port, _):
        state = connect(port).state
    assert (state.width, state.height, state.flagsLeft) == (side, side, mines)
    assert state.row == ["#" * side] * side


def test_wins_losses_and_abandoned_episodes_are_answered_and_counted(connect):
    with hosting(ALL_MINES) as (port, stats):
        agent = connect(port)
        first = agent.state
        assert agent.move() == MineResult(signal=CONTINUE)  # a frame of length zero
        assert (agent.state.row, agent.state.flagsLeft) == (["F#"], 1)
        assert agent.state.episodeID == first.episodeID
        assert agent.move(x=1) == MineResult(x=1, signal=WIN)
        assert (agent.state.row, agent.state.flagsLeft) == (["##"], 2)
        assert agent.state.episodeID != first.episodeID
        assert agent.state.sessionID == first.sessionID
        assert agent.move(action=DIG) == MineResult(action=DIG, signal=LOSE)
        agent.move()
        agent.close()
        wait_until(lambda: stats.abandoned)
    assert {
        'sweepfarm_hunter_episodes_total{outcome="win"} 1.0',
        'sweepfarm_hunter_episodes_total{outcome="loss"} 1.0',
        'sweepfarm_hunter_episodes_total{outcome="abandoned"} 1.0',
        "sweepfarm_hunter_moves_total 4.0",
        "sweepfarm_hunter_win_rate 0.5",
        "sweepfarm_hunter_agents 0.0",
    } <= set(generate_latest(stats).decode().splitlines())


def test_a_split_frame_is_awaited_while_others_play(connect):
    with hosting(ALL_MINES) as (port, _):
        slow, other = connect(port), connect(port)
        for byte in frame(MineAction(x=1, action=DIG)):
            assert other.move(action=DIG).signal == LOSE
            slow.socket.sendall(bytes([byte]))
        assert slow.reply() == MineResult(x=1, action=DIG, signal=LOSE)


@pytest.mark.parametrize(
    ("sent", "reason"),
    [
        (b"\xff\xff\xff\x7f", "oversized"),
        (b"\x80" * 12, "malformed"),
        (b"\x02\x08\x80", "malformed"),
        (frame(MineAction(action=7)), "malformed"),
        (frame(MineAction(x=2)), "off_board"),
        (frame(MineAction(y=-1, action=DIG)), "off_board"),
    ],
)
def test_a_fault_ends_only_its_own_connection(connect, sent, reason):
    faults = []
    with hosting(ALL_MINES, on_fault=faults.append) as (port, stats):
        faulty, other = connect(port), connect(port)
        other.move()
        faulty.socket.sendall(sent)
        assert faulty.is_dropped()
        assert other.move(x=1).signal == WIN
        assert +Counter(stats.disconnects) == {reason: 1}
    assert len(faults) == 1


def test_moves_sent_ahead_wait_until_their_replies_are_read(connect):
    moves = 3000  # 200 MB of replies, which no socket buffer holds
    with hosting(Shape(255, 255, 255 * 255)) as (port, stats):
        hasty, other = connect(port), connect(port)
        hasty.socket.sendall(bytes(moves))
        for _ in range(moves // 16):
            other.move()
        assert stats.moves < moves / 2
        assert all(hasty.reply().signal == CONTINUE for _ in range(moves))


def test_a_silent_agent_is_dropped(connect):
    with hosting(idle_timeout_s=0.05) as (port, stats):
        assert connect(port).is_dropped()
        assert stats.disconnects["silent"] == 1


def test_a_full_host_drops_its_quietest_agent(connect):
    with hosting(ALL_MINES, max_agents=2) as (port, _):
        oldest, quietest = connect(port), connect(port)
        oldest.move()
        assert connect(port).move().signal == CONTINUE
        assert quietest.is_dropped()
        assert oldest.move(x=1).signal == WIN


def test_a_seed_repeats_each_connections_own_layouts(connect):
    def boards(agent):
        return [agent.move(x=4, y=4, action=DIG) and agent.state.row[:] for _ in range(40)]

    runs = []
    for _ in range(2):
        with hosting(parse_shape("mega"), seed=3) as (port, _):
            runs.append([boards(connect(port)) for _ in range(4)])
    assert runs[0] == runs[1]
    assert any(other != runs[0][0] for other in runs[0])


def test_a_board_without_mines_is_refused():
    with pytest.raises(InputError, match="has none"):
        HunterHost(Shape(3, 3, 0))
