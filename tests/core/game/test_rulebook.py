"""The rulebook against a second, naive telling of the rules, in (x, y) pairs and fractions."""

from collections import Counter
from fractions import Fraction
from itertools import product
from random import Random

import pytest
from scipy.stats import chisquare

from sweep_core.errors import InputError
from sweep_core.game.classic import ClassicGame
from sweep_core.game.contest import AlreadyHitError, ContestBoard
from sweep_core.game.geometry import Shape
from sweep_core.game.layout import FirstClick, Layout


class NaiveBoard:
    def __init__(self, rng, most_mines=1.0):
        self.width, self.height = rng.randint(1, 8), rng.randint(1, 8)
        self.spaces = [(x, y) for y in range(self.height) for x in range(self.width)]
        count = rng.randint(0, int(most_mines * len(self.spaces)))
        self.mines = set(rng.sample(self.spaces, count))
        self.shape = Shape(self.width, self.height, count)
        self.layout = Layout(self.shape, map(self.spaces.index, self.mines))

    def around(self, space):
        x, y = space
        return {(a, b) for a, b in self.spaces if max(abs(a - x), abs(b - y)) == 1}

    def value(self, space):
        return len((self.around(space) | {space}) & self.mines)

    def score(self, hit, flagged):
        points = Fraction(self.width + self.height)
        for space in self.spaces:
            if space in self.mines:
                weight = sum(map(self.value, self.around(space)))
                points += weight if space in flagged else -weight
            elif space in hit:
                points += self.value(space)
            elif space in flagged:
                points -= self.value(space)
        perfect = flagged == self.mines and hit == set(self.spaces) - self.mines
        return points * Fraction(5, 4) if perfect else points, perfect

    def flood(self, space, shown, flagged):
        if space not in shown | flagged:
            shown.add(space)
            if self.value(space) == 0:
                for other in self.around(space):
                    self.flood(other, shown, flagged)


@pytest.mark.parametrize("seed", range(20))
def test_neighbours_and_values(seed):
    naive = NaiveBoard(Random(seed))
    for cell, space in enumerate(naive.spaces):
        assert naive.shape.xy(cell) == space
        assert naive.shape.cell(*space) == cell
        assert set(map(naive.shape.xy, naive.shape.neighbours[cell])) == naive.around(space)
        assert naive.layout.values[cell] == naive.value(space)


@pytest.mark.parametrize("care", [0, 0.9, 1])
def test_contest_scores(care):
    for seed in range(60):
        naive = NaiveBoard(rng := Random(seed))
        board, hit, flagged = ContestBoard(naive.layout), set(), set()
        for cell, space in enumerate(naive.spaces):
            right = "f" if space in naive.mines else rng.choice(["h", "fh"])
            for move in right if rng.random() < care else rng.choices("fh", k=rng.randint(0, 3)):
                if space in hit:
                    with pytest.raises(AlreadyHitError):
                        board.hit(cell) if move == "h" else board.toggle_flag(cell)
                elif move == "h":
                    board.hit(cell)
                    hit.add(space)
                    flagged.discard(space)
                else:
                    flagged ^= {space}
                    assert board.toggle_flag(cell) == (space in flagged)
        score = board.score()
        assert (score.points, score.perfect) == naive.score(hit, flagged)
        assert score.points == score.won - score.lost
        assert score.perfect or care < 1


def test_classic_games():
    endings = Counter()
    for seed in range(150):
        naive = NaiveBoard(rng := Random(seed), most_mines=0.25)
        game, shown, flagged = ClassicGame(naive.layout), set(), set()
        while not game.over:
            cell, before = rng.randrange(len(naive.spaces)), set(shown)
            space, move = naive.spaces[cell], rng.choice(["reveal", "flag", "chord"])
            if move == "flag":
                flagged ^= {space} - shown
                game.toggle_flag(cell)
                continue
            if move == "reveal":
                changed, targets = game.reveal(cell), {space}
            else:
                ready = space in shown and 0 < naive.value(space) == len(
                    naive.around(space) & flagged
                )
                changed, targets = game.chord(cell), naive.around(space) if ready else ()
            for target in targets:
                naive.flood(target, shown, flagged)
            assert sorted(map(naive.shape.xy, changed)) == sorted(shown - before)
            assert game.lost == bool(shown & naive.mines)
            assert game.won == (shown == set(naive.spaces) - naive.mines)
        symbols = {space: "*" if space in naive.mines else naive.value(space) for space in shown}
        drawn = [symbols.get(space, "F" if space in flagged else "#") for space in naive.spaces]
        assert "".join(game.position().rows()) == "".join(map(str, drawn))
        endings[game.won] += 1
    assert min(endings[True], endings[False]) > 20


@pytest.mark.parametrize(("rule", "layouts"), [("none", 28), ("safe", 21), ("opening", 6)])
def test_layouts_are_uniform_among_those_that_keep_the_first_click_rule(rule, layouts):
    shape, rng = Shape(4, 2, 2), Random(0)
    protected = FirstClick(rule).protected(shape, 0)
    drawn = Counter(tuple(Layout.random(shape, rng, protected).mines) for _ in range(4000))
    assert len(drawn) == layouts
    assert not any(cell in mines for cell, mines in product(protected, drawn))
    assert chisquare(list(drawn.values())).pvalue > 0.001


def test_a_board_too_full_for_its_first_click_is_refused():
    with pytest.raises(InputError, match="no room"):
        Layout.random(Shape(3, 3, 6), Random(0), protected=(0, 1, 3, 4))
