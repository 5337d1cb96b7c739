"""A strategy of your own. Try it in the simulator, then on a server:

sweepfarm predict --strategy examples/cautious.py:Cautious
sweepfarm run --strategy examples/cautious.py:Cautious --duration 30s
"""

from sweep_core.wire import Endpoint
from sweep_farm.solver import BoardSolver
from sweep_farm.strategy import Strategy, flag, hit


class Cautious(Strategy):
    """Hits a grid of cells, plays what that proves for a while, and then goes by the odds."""

    def __init__(self, table):  # each board gets a new instance
        super().__init__(table)
        self.solver = BoardSolver(table)
        self.untouched = set(range(table.shape.cells))
        self.hits_in_flight = 0
        self.patience_s = 2 * table.latency[Endpoint.HIT].mean

    def play(self, replies, elapsed_s):  # first with no replies, then whenever some arrive
        if not self.untouched:
            return  # the board is checked when nothing is in flight
        self.hits_in_flight -= len(replies)
        self.solver.learn(replies)
        risk = self.solver.probabilities()  # by cell; the cells at 0 and 1 count as proven
        safe, _mines = self.solver.take_proven()
        for cell in self.untouched.intersection(safe if replies else self.grid()):
            self.untouched.remove(cell)
            self.hits_in_flight += 1
            yield hit(cell)  # all that you yield is sent at once
        while self.untouched and (elapsed_s > self.patience_s or not self.hits_in_flight):
            cell = self.untouched.pop()
            yield hit(cell) if risk[cell] < 0.1 else flag(cell)

    def grid(self):
        """Every third row and column, and the last: a mine costs least at an edge."""
        shape = self.table.shape
        xs, ys = ({*range(0, side, 3), side - 1} for side in (shape.width, shape.height))
        return [shape.cell(x, y) for x in xs for y in ys]
