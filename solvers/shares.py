"""The children of a cell where they hold unequal shares of its fluid: near an axis, or in part within a solid."""

import taichi as ti

from solvers.levels import mean_of
from solvers.types import Int, Point, Real, Slopes, State, Static


class Shares:
    """`volumes` add up to 1. `levers` are the same for the angular momentum, whose place in a state is `swirl`."""

    _data_oriented = True

    def __init__(self, volumes: Point, levers: Point, swirl: int) -> None:
        self.volumes, self.levers, self.swirl, self.count = volumes, levers, swirl, volumes.n

    def weighted(self, values: Static, child: Int) -> Real:
        """For all children, or for one."""
        return values * (self.count * (self.volumes if child is None else self.volume_of(child)))

    @ti.func
    def volume_of(self, child: Int) -> Real:
        return ti.select(ti.Vector(list(range(self.count))) == child, self.volumes, 0.0).sum()

    @ti.func
    def mean(self, children: Static) -> State:
        mean = mean_of([self.weighted(child, n) for n, child in ti.static(enumerate(children))])
        if ti.static(self.swirl):
            mean[self.swirl] = self.levers.dot(ti.Vector([child[self.swirl] for child in ti.static(children)]))
        return mean

    @ti.func
    def spread(self, centre: State) -> State:
        """The state that has this mean if all children hold it."""
        if ti.static(self.swirl):
            centre[self.swirl] /= self.levers.sum()
        return centre

    @ti.func
    def offset(self, slopes: Slopes, child: Int) -> State:
        """Along each axis the fuller side gives way, so no child strays further than it would in an even cell."""
        offset = ti.Vector([0.0] * slopes.m)
        for axis in ti.static(range(slopes.n)):
            sides = ti.Vector([2.0 * (n >> axis & 1) - 1 for n in ti.static(range(self.count))])
            tilt = ti.Vector([self.volumes.dot(sides)] * slopes.m)
            if ti.static(self.swirl):
                tilt[self.swirl] = self.levers.dot(sides) / self.levers.sum()
            offset += slopes[axis, :] * ((ti.select(child >> axis & 1, 1.0, -1.0) - tilt) / (1 + abs(tilt)))
        return offset
