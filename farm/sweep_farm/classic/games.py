"""Dealing and playing games. A game's number fixes its layout, whoever plays it and wherever."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random
from time import process_time

from sweep_core.errors import InputError, SweepfarmError
from sweep_core.game.classic import ClassicGame
from sweep_core.game.geometry import Cell, Shape
from sweep_core.game.layout import FirstClick, Layout
from sweep_core.solver import Policy
from sweep_farm.classic.scores import Scores


@dataclass(frozen=True)
class Dealer:
    """Deals random layouts of a shape, or one fixed layout with a random first click."""

    shape: Shape
    rule: FirstClick = FirstClick.SAFE
    seed: int = 0
    layout: Layout | None = None

    def deal(self, number: int, policy: Policy) -> tuple[Layout, Cell]:
        """Return the layout and first click of game `number`."""
        rng = Random(f"{self.seed}/{number}")
        if self.layout:
            return self.layout, rng.choice(self._starts)
        first = policy.first_click(self.shape, self.rule)
        return Layout.random(self.shape, rng, self.rule.protected(self.shape, first)), first

    @cached_property
    def _starts(self) -> list[Cell]:
        assert self.layout
        starts = [
            start
            for start in range(self.shape.cells)
            if not any(self.layout.is_mine[cell] for cell in self.rule.protected(self.shape, start))
        ]
        if not starts:
            raise InputError(f"no cell of this layout keeps the first-click rule '{self.rule}'")
        return starts


def play(policy: Policy, layout: Layout, first: Cell) -> tuple[bool, int]:
    """Play one game, and return whether it was won and the guesses after the first click."""
    game, guesses = ClassicGame(layout), 0
    game.reveal(first)
    while not game.over:
        decision, safe_left = policy.choose(game.position()), game.safe_left
        guesses += decision.risk > 0
        for cell in decision.reveal:
            game.reveal(cell)
        if game.safe_left == safe_left and not game.lost:
            raise SweepfarmError(f"{type(policy).__name__} revealed nothing in an unfinished game")
    return game.won, guesses


def play_batch(dealer: Dealer, policies: Sequence[Policy], numbers: range) -> Scores:
    """Play the games `numbers` with every policy. The CPU time includes dealing and refereeing."""
    scores = Scores(len(policies))
    for number in numbers:
        wins = []
        for index, policy in enumerate(policies):
            started = process_time()
            won, guesses = play(policy, *dealer.deal(number, policy))
            scores.cpu_s[index] += process_time() - started
            scores.guesses[index] += guesses
            wins.append(won)
        scores.outcomes[tuple(wins)] += 1
    return scores
