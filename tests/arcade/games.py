"""Games on known seeds, played without a server."""

from sweep_arcade.board import commitment, deal
from sweep_arcade.live_game import LiveGame
from sweep_arcade.match import Match
from sweep_arcade.record import Action, GameParams, Level
from sweep_arcade.replays import seal
from sweep_arcade.standings import timestamp
from sweep_core.game.geometry import parse_shape

CENTRE = 40


def new_game(board="9x9/10", opponent=None, seed="a", name="Ada"):
    seeds = (seed, f"{seed}'")[: 2 if opponent else 1]
    terms = GameParams("game", name, timestamp(0), board, opponent, tuple(map(commitment, seeds)))
    return LiveGame(1, 1, Match(terms, seeds), seeds)


def clearing_cells(game, side=0, first=CENTRE):
    """Reveals that win after the opening: one for each unit of 3BV that it leaves, at least."""
    shadow = new_game(game.match.terms.board, seed=game.seeds[side]).match.player
    shadow.play(Action.REVEAL, first)
    safe = [cell for cell, is_mine in enumerate(shadow.layout.is_mine) if not is_mine]
    return [cell for cell in safe if shadow.play(Action.REVEAL, cell)]


def a_mine(game, side=0):
    return deal(parse_shape(game.match.terms.board), game.seeds[side], CENTRE).mines[0]


def started_race(opponent_explodes=False):
    """At time 0, with a player who stays in touch, and a scripted opponent."""
    game = new_game(opponent=Level.BEST)
    cells = [a_mine(game, 1)] if opponent_explodes else clearing_cells(game, 1)
    game.plan = [(Action.REVEAL, cell) for cell in cells]
    game.contact_at = 10_000
    game.play(Action.REVEAL, CENTRE, 0)
    return game


def reveal_all(game, cells, now):
    game.catch_up(now)
    for cell in cells:
        game.play(Action.REVEAL, cell, now)


def replay_of(game):
    return seal(game.match.terms, game.unsaved, game.match.result, game.seeds)
