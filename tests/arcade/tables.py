"""Games on known seeds, played without a server."""

from sweep_arcade.dealing import commitment, deal
from sweep_arcade.match import Match
from sweep_arcade.record import Action, Level, Terms
from sweep_arcade.replays import seal
from sweep_arcade.standings import timestamp
from sweep_arcade.table import Table
from sweep_core.game.geometry import parse_shape

CENTRE = 40


def new_table(board="9x9/10", opponent=None, seed="a", name="Ada"):
    seeds = (seed, f"{seed}'")[: 2 if opponent else 1]
    terms = Terms("game", name, timestamp(0), board, opponent, tuple(map(commitment, seeds)))
    return Table(1, 1, Match(terms, seeds), seeds)


def clearing_cells(table, side=0, first=CENTRE):
    """Reveals that win after the opening: one for each unit of 3BV that it leaves, at least."""
    shadow = new_table(table.match.terms.board, seed=table.seeds[side]).match.player
    shadow.play(Action.REVEAL, first)
    safe = [cell for cell, is_mine in enumerate(shadow.layout.is_mine) if not is_mine]
    return [cell for cell in safe if shadow.play(Action.REVEAL, cell)]


def a_mine(table, side=0):
    return deal(parse_shape(table.match.terms.board), table.seeds[side], CENTRE).mines[0]


def started_race(opponent_explodes=False):
    """At time 0, with a player who stays in touch, and a scripted opponent."""
    table = new_table(opponent=Level.BEST)
    cells = [a_mine(table, 1)] if opponent_explodes else clearing_cells(table, 1)
    table.plan = [(Action.REVEAL, cell) for cell in cells]
    table.contact_at = 10_000
    table.play(Action.REVEAL, CENTRE, 0)
    return table


def reveal_all(table, cells, now):
    table.catch_up(now)
    for cell in cells:
        table.play(Action.REVEAL, cell, now)


def replay_of(table):
    return seal(table.match.terms, table.unsaved, table.match.result, table.seeds)
