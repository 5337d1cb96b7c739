"""A metric over two varied settings, and the line between the cells that reach a target or not."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from math import log
from typing import NamedTuple

from sweep_lab.experiments.axes import SCENARIO, Axis
from sweep_lab.experiments.curves import Measured, crossing
from sweep_lab.experiments.design import Design
from sweep_lab.results.metrics import Metric

# A cell's column and row. Cells are all one size, however unevenly their levels are spaced.
_Cell = tuple[int, int]
Spot = tuple[float, float]


class _Crossing(NamedTuple):
    """Where the target is met between two neighbouring cells."""

    spot: Spot
    is_along_x: bool
    reaching: _Cell


@dataclass(frozen=True)
class HeatMap:
    """The points of a sweep with two axes, in one scenario. Ordered levels are in rising order."""

    metric: Metric
    x: Axis
    y: Axis
    scenario: str
    cells: dict[_Cell, Measured]

    @property
    def means(self) -> dict[_Cell, float]:
        """Those of the cells that have a sound trial."""
        found = {cell: point.mean(self.metric.key) for cell, point in self.cells.items()}
        return {cell: mean for cell, mean in found.items() if mean is not None}

    def reaching(self, target: float) -> set[_Cell]:
        return {
            cell
            for cell, mean in self.means.items()
            if self.metric.merit(mean - target) >= 0 and not self.cells[cell].failure
        }

    def contour(self, target: float) -> Iterator[list[Spot]]:
        """The pieces of the target's contour, by marching squares between the cells' centres.

        It stops short of cells that were not measured. Beside a failing cell, and between levels
        that have no values between them, it follows the cell's edge.
        """
        crossings = dict(self._crossings(target))
        # The squares around the outside carry the contour on to the map's edge.
        for x, y in product(range(-1, len(self.x.levels)), range(-1, len(self.y.levels))):
            a, b, c, d = (x, y), (x + 1, y), (x, y + 1), (x + 1, y + 1)
            sides = (a, b), (c, d), (a, c), (b, d)
            found = [crossings[side] for side in sides if side in crossings]
            is_smooth = all(map(self._is_smooth_at, (a, b, c, d)))
            yield from _join(found, (x + 0.5, y + 0.5), is_smooth)

    def _is_smooth_at(self, cell: _Cell) -> bool:
        """Whether a cell's figure can be interpolated in any direction."""
        if not (point := self.cells.get(cell)) or point.failure or not point.sound:
            return False
        x, y = cell
        return self.x.is_a_number(self.x.levels[x]) and self.y.is_a_number(self.y.levels[y])

    def _crossings(self, target: float) -> Iterator[tuple[tuple[_Cell, _Cell], _Crossing]]:
        means, reaching = self.means, self.reaching(target)
        for (x, y), (dx, dy) in product(means, ((1, 0), (0, 1))):
            first, second = (x, y), (x + dx, y + dy)
            if second not in means or (first in reaching) == (second in reaching):
                continue
            axis, index = (self.x, x) if dx else (self.y, y)
            step = 0.5
            if not (self.cells[first].failure or self.cells[second].failure):
                step = self._share(axis, index, (means[first], means[second]), target)
            spot, inside = (x + step * dx, y + step * dy), first if first in reaching else second
            yield (first, second), _Crossing(spot, bool(dx), inside)

    def _share(self, axis: Axis, index: int, means: tuple[float, float], target: float) -> float:
        """How far from a level to the next the target is met, as the eye would read the axis."""
        levels = axis.levels[index : index + 2]
        if not all(map(axis.is_a_number, levels)):
            return 0.5
        low, high = map(axis.position, levels)
        position = crossing(self.metric, axis, (low, high), means, target)
        if axis.is_logarithmic and low > 0:
            return log(position / low) / log(high / low)
        return (position - low) / (high - low)


def _join(crossings: list[_Crossing], middle: Spot, is_smooth: bool) -> Iterator[list[Spot]]:
    """Join the crossings on the sides of one square: straight if it is smooth, else in steps."""
    if len(crossings) == 4:  # a saddle: claim no more than the corners that reach the target
        for corner in dict.fromkeys(each.reaching for each in crossings):
            around = [each for each in crossings if each.reaching == corner]
            yield from _join(around, middle, is_smooth)
    elif len(crossings) != 2:
        yield from ([each.spot, _inwards(each, middle)] for each in crossings)
    else:
        first, last = crossings
        if first.is_along_x != last.is_along_x:
            bends = [(first.spot[0], last.spot[1])]  # the sides along x are listed first
        else:
            bends = [_inwards(first, middle), _inwards(last, middle)]
        yield [first.spot, *([] if is_smooth else bends), last.spot]


def _inwards(crossing: _Crossing, middle: Spot) -> Spot:
    """Straight across from a crossing's side, as far as the square's middle."""
    x, y = crossing.spot
    return (x, middle[1]) if crossing.is_along_x else (middle[0], y)


def heat_maps(design: Design, points: list[Measured]) -> Iterator[list[HeatMap]]:
    """For each sweep in which just two settings vary, its maps: one for each scenario."""
    for sweep in design.sweeps:
        varied = [axis for axis in sweep.axes if len(axis.levels) > 1 and axis.name != SCENARIO]
        if len(varied) != 2:
            continue
        x, y = (axis.in_order() for axis in varied)
        cells: defaultdict[str, dict[_Cell, Measured]] = defaultdict(dict)
        for levels, number in sweep.grid():
            cell = x.levels.index(levels[x.name]), y.levels.index(levels[y.name])
            cells[levels.get(SCENARIO, "")][cell] = points[number]
        maps = [HeatMap(design.headline, x, y, name, each) for name, each in cells.items()]
        if measured := [each for each in maps if each.means]:
            yield measured
