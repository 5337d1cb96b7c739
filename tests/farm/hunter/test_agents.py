import socket
from contextlib import contextmanager, suppress
from random import Random
from threading import Thread

import pytest
from google.protobuf.proto import parse_length_prefixed

from sweep_core.game.geometry import BEGINNER, Shape
from sweep_core.game.hunter import HunterGame
from sweep_core.game.layout import Layout
from sweep_core.hunter.mine_pb2 import (
    CONTINUE,
    DIG,
    LOSE,
    PLACE_FLAG,
    WIN,
    MineAction,
    MineResult,
    MineState,
)
from sweep_core.hunter.protocol import frame, write_rows
from sweep_core.solver import POLICY_NAMES, policy_named
from sweep_farm.classic import games
from sweep_farm.hunter.agents import AgentConfig, play_here
from sweep_farm.hunter.episode import Episode
from tests.hunter_support import hosting
from tests.support import free_port


def play_episodes(port, episodes, policy="best", **options):
    *_, played = play_here(
        AgentConfig("127.0.0.1", port, policy_named(policy), episodes, **options)
    )
    return played


@contextmanager
def fake_host(handle):
    """A host for one agent, which calls `handle` with the connection."""

    def serve():
        with listener.accept()[0] as peer, suppress(OSError):
            handle(peer)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := Thread(target=serve)).start()
        yield listener.getsockname()[1]
        thread.join()


@pytest.mark.parametrize("name", POLICY_NAMES)
def test_it_wins_the_layouts_that_its_policy_wins_in_the_classic_game(name):
    """Against the original's habits: `flagsLeft` never falls, and each message is written apart."""
    shape, policy, rng = Shape(6, 5, 4), policy_named(name), Random(1)
    layouts, won = [Layout.random(shape, rng) for _ in range(40)], []

    def handle(peer):
        stream, state = peer.makefile("rb"), MineState(width=6, height=5, flagsLeft=4)
        for game in map(HunterGame, layouts):
            while not (game.won or game.lost):
                write_rows(state, game.view)
                peer.sendall(frame(state))
                move = parse_length_prefixed(MineAction, stream)
                (game.dig if move.action == DIG else game.flag)(shape.cell(move.x, move.y))
                signal = WIN if game.won else LOSE if game.lost else CONTINUE
                peer.sendall(frame(MineResult(signal=signal)))
            won.append(game.won)

    with fake_host(handle) as port:
        played = play_episodes(port, len(layouts), name)
    assert won == [games.play(policy, layout, 0)[0] for layout in layouts]
    assert (played.episodes, played.wins, played.error) == (len(layouts), sum(won), None)


def test_it_stops_digging_once_every_mine_is_known():
    state = MineState(width=6, height=1, flagsLeft=1, row=[".1####"])
    assert Episode(policy_named("best"), state).move(state) == MineAction(x=2, action=PLACE_FLAG)


@pytest.mark.parametrize("shape", [BEGINNER, Shape(1, 1, 1), Shape(3, 2, 5)])
def test_agents_and_host_agree_on_the_score(shape):
    with hosting(shape) as (port, hosted):
        played = play_episodes(port, 50, agents=7)
    assert (played.episodes, played.wins, played.moves) == (50, hosted.wins, hosted.moves)
    assert (hosted.episodes, hosted.abandoned, sum(hosted.disconnects.values())) == (50, 0, 7)


def test_stopping_finishes_the_open_episodes():
    with hosting() as (port, hosted):
        config = AgentConfig("127.0.0.1", port, policy_named("best"), 10**9, agents=20)
        *_, played = play_here(config, stopping=lambda: hosted.moves > 0)
    assert (played.episodes, played.moves, hosted.abandoned) == (hosted.episodes, hosted.moves, 0)
    assert played.episodes > 0


def opening(*rows, mines=1):
    return frame(MineState(width=len(rows[0]), height=len(rows), flagsLeft=mines, row=rows))


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        (b"", "sent nothing for 0.2 s"),
        (b"\xff\xff\xff\x7f", "bytes long"),
        (b"\x01\xff", "not a MineState"),
        (b"\x00", "sides are 1 to"),
        (opening("##", mines=3), "holds 0 to 2 mines"),
        (opening("8##"), "fits no 3x1/1 board"),
        (opening("##") + frame(MineResult(signal=9)), "signal 9"),
        ((opening("##") + frame(MineResult())) * 4, "after its last possible move"),
    ],
)
def test_a_broken_host_is_named_for_what_it_did(sent, cause):
    def handle(peer):
        peer.sendall(sent)
        while peer.recv(100):
            pass

    with fake_host(handle) as port:
        assert cause in play_episodes(port, 1, timeout_s=60 if sent else 0.2).error


def test_a_host_that_leaves_costs_no_finished_episode():
    def handle(peer):
        peer.sendall(opening("#"))
        peer.recv(100)
        peer.sendall(frame(MineResult(signal=WIN)))

    with fake_host(handle) as port:
        played = play_episodes(port, 5)
    assert (played.episodes, played.wins) == (1, 1)
    assert "closed the connection" in played.error


def test_no_host_is_an_error():
    assert "refused" in play_episodes(free_port(), 1).error
