"""A strategy of your own. Try it in the simulator, then on a server:

sweepfarm predict --strategy examples/cautious.py:Cautious
sweepfarm run --strategy examples/cautious.py:Cautious --duration 30s
"""

from sweep_core.solver.propagation import Propagator
from sweep_core.wire import Endpoint
from sweep_farm.strategy import Strategy, flag, hit


class Cautious(Strategy):
    """Hits the corners and the middle, plays what that proves, and flags the rest."""

    def __init__(self, table):  # each board gets a new instance
        super().__init__(table)
        shape = table.shape  # table.latency has each endpoint's latency
        last_x, last_y = shape.width - 1, shape.height - 1
        spots = [(0, 0), (last_x, 0), (0, last_y), (last_x, last_y), (last_x // 2, last_y // 2)]
        self.opening = {shape.cell(x, y) for x, y in spots}
        self.known = Propagator(range(shape.cells), shape.mines)
        self.untouched = set(range(shape.cells))
        self.hits_in_flight = 0

    def play(self, replies, elapsed_s):  # first with no replies, then whenever some arrive
        for reply in replies:
            if reply.endpoint is Endpoint.HIT:
                self.hits_in_flight -= 1
                if reply.answer is not None:  # None: the reply was lost
                    self.known.settle([reply.cell], reply.mine)
                    self.known.add(self.table.shape.blocks[reply.cell], reply.answer)
        self.known.compare()
        safe, _mines = self.known.take_news()
        for cell in self.untouched.intersection(safe if replies else self.opening):
            self.untouched.remove(cell)
            self.hits_in_flight += 1
            yield hit(cell)  # all that you yield is sent at once
        while self.untouched and not self.hits_in_flight:
            yield flag(self.untouched.pop())  # the board is checked when nothing is in flight
