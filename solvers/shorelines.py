"""Shallow water's records, and its passage between levels that see the terrain differently.

A cell that a shoreline crosses cannot keep both its surface and its volume when its bed is resolved or merged. Water
that no wave has reached keeps its surface, so that a lake stays at rest, and the change of volume is reported. All
other water keeps its volume.
"""

import math
from typing import Any

import taichi as ti

from solvers.levels import LevelRules, corner_offset, listed, mean_of
from solvers.limiters import minmod
from solvers.types import Bool, Index, Int, Pair, Real, State, Static

# arrival_time is infinite until a wave arrives. start_surface is the surface at t = 0, which on land may lie below the
# bed: it then says which hollows of a finer terrain hold water.
RECORDS = ("max_depth", "max_surface", "max_speed", "arrival_time", "start_surface")
MAX_DEPTH, MAX_SURFACE, MAX_SPEED, ARRIVAL, START = range(1, len(RECORDS) + 1)  # counted from the bed
NO_WATER = -1e30  # the start_surface of land whose hollows are all dry
LEVEL = 0.01  # surfaces count as level if they differ by less than this share of the relief within a cell


class ShorelineRules(LevelRules):
    last: int
    gravity: Any
    dry_depth: Any
    arrival_height: Any
    flat: Any
    epsilon: float
    speed: Any

    @ti.func
    def start(self, w: State, terrain: Real) -> State:
        """The initial data give the depth, or else the surface and a negative depth."""
        beneath = ti.select(w[0] < 0, w[self.last], NO_WATER)
        depth = ti.select(w[0] < 0, ti.max(w[self.last] - terrain, 0.0), w[0])
        w[0] = ti.select(depth > self.dry_depth, depth, 0.0)
        momentum = [w[0] * w[1 + axis] for axis in ti.static(range(self.dimensions))]
        surface, speed = terrain + depth, ti.select(w[0] > 0, self.speed(w), 0.0)
        first = ti.select(depth > 0, surface, beneath)
        return ti.Vector(listed(depth, *momentum, terrain, depth, surface, speed, math.inf, first))

    @ti.func
    def track(self, q: State, old: State, time: Real) -> State:
        bed = ti.static(self.last)
        new, w = old, self.primitive(q)
        for field in ti.static(range(q.n)):
            new[field] = q[field]
        if q[0] > self.dry_depth:
            for record, value in ti.static(((MAX_DEPTH, 0), (MAX_SURFACE, bed))):
                new[bed + record] = ti.select(w[value] > old[bed + record], w[value], old[bed + record])
            if sum([w[1 + axis] ** 2 for axis in ti.static(range(self.dimensions))]) > old[bed + MAX_SPEED] ** 2:
                new[bed + MAX_SPEED] = self.speed(w)
        if (time < old[bed + ARRIVAL]) & (abs(self.anomaly(new)) > self.arrival_height):
            new[bed + ARRIVAL] = time
        return new

    @ti.func
    def anomaly(self, q: State) -> Real:
        """How far the water has risen since t = 0."""
        first, bed = q[self.last + START], q[self.last]
        return ti.select(first > bed, q[0] - (first - bed), q[0])

    @ti.func
    def show(self, q: State) -> State:
        bed, w = self.last, self.primitive(q)
        arrival = ti.select(q[self.last + ARRIVAL] < math.inf, q[self.last + ARRIVAL], math.nan)
        moving = [w[n] for n in ti.static(range(self.last))]
        maxima = [q[bed + record] for record in ti.static((MAX_DEPTH, MAX_SURFACE, MAX_SPEED))]
        return ti.Vector(listed(*moving, q[bed], w[bed], *maxima, arrival))

    @ti.func
    def still(self, cells: Static, level: Real, relief: Real) -> Bool:
        """Whether cells began under one level surface, and no wave has reached them."""
        still = True
        for n in ti.static(range(len(cells))):
            untouched = cells[n][self.last + ARRIVAL] == math.inf
            still &= untouched & (abs(cells[n][self.last + START] - level) <= LEVEL * relief)
        return still

    @ti.func
    def restrict(self, children: Static) -> State:
        bed, count = ti.static(self.last, len(children))
        parent = mean_of(children)
        lowest, highest, flooded, lake, level, first = math.inf, -math.inf, -math.inf, 0, 0.0, 0.0
        for n in ti.static(range(count)):
            child = children[n]
            lowest, highest = ti.min(lowest, child[bed]), ti.max(highest, child[bed])
            for record in ti.static((MAX_DEPTH, MAX_SPEED)):
                parent[bed + record] = ti.max(parent[bed + record], child[bed + record])
            parent[bed + ARRIVAL] = ti.min(parent[bed + ARRIVAL], child[bed + ARRIVAL])
            if child[bed + MAX_DEPTH] > self.dry_depth:
                flooded = ti.max(flooded, child[bed + MAX_SURFACE])
            first += ti.max(child[bed + START], child[bed]) / count
            if child[bed + START] > child[bed]:
                lake, level = lake + 1, level + child[bed] + child[0]

        if (0 < lake < count) & self.still(children, parent[bed + START], highest - lowest):
            depth = ti.max(level / lake - parent[bed], 0.0)
            for axis in ti.static(range(self.dimensions)):
                parent[1 + axis] = ti.select(depth > self.dry_depth, parent[1 + axis] * (depth / parent[0]), 0.0)
            parent[0] = depth
        elif 0 < lake < count:
            parent[bed + START] = first
        parent[bed + MAX_SURFACE] = ti.max(flooded, parent[bed] + parent[0])
        return parent

    @ti.func
    def plan_children(self, centre: State, around: Static, terrain: Index, halo: Bool) -> Pair:
        """Lay a tilted surface over the children's beds, and find how high it stands over their mean."""
        bed, count = ti.static(self.last, terrain.n)
        depth, mean_bed, relief = centre[0], terrain.sum() / count, terrain.max() - terrain.min()
        slopes, least = self.limited_slopes(centre, around), depth
        for n in ti.static(range(len(around))):
            least = ti.min(least, around[n][0])
        deep = least > self.dry_depth + 2 * relief
        for axis in ti.static(range(self.dimensions)):
            below = (centre[0] - around[2 * axis][0]) + (centre[bed] - around[2 * axis][bed])
            above = (around[2 * axis + 1][0] - centre[0]) + (around[2 * axis + 1][bed] - centre[bed])
            slopes[axis, 0] = 0.5 * minmod(below, above)

        floors = ti.Vector([terrain[n] - mean_bed - corner_offset(slopes, n)[0] for n in ti.static(range(count))])
        height, deep = depth, deep & (floors.max() < 0.5 * depth)
        for _ in range(ti.select(deep, 0, count)):  # children that stand dry drop out, and the rest share the volume
            under = ti.cast(floors < height, ti.i32)
            if under.any():
                height = (count * depth + (under * floors).sum()) / under.sum()
        height = ti.select(depth > 0, height, -math.inf)

        film, first = 0.0, centre[bed + START]
        still = (
            (not deep) & self.still(listed(centre, *around), first, relief) & (terrain.min() < first < terrain.max())
        )
        if still:
            slopes[:, 0] = ti.Vector([0.0] * self.dimensions)
            height, film = (
                ti.select(first > centre[bed], depth, first - mean_bed),
                ti.select(first > centre[bed], 0.0, depth),
            )
        # A halo may not offer water that the coarse cell does not hold. Over dry land it repeats that cell.
        copied = halo & (depth <= self.dry_depth)
        return centre, slopes, mean_bed, height, film, deep, still, copied

    @ti.func
    def child(self, plan: Static, child: Int, terrain: Real) -> State:
        centre, slopes, mean_bed, height, film, deep, still, copied = plan
        bed = ti.static(self.last)
        q, offset, w = centre, corner_offset(slopes, child), self.primitive(centre)
        if not copied:
            q[0], q[bed] = ti.max(height - (terrain - mean_bed - offset[0]), 0.0) + film, terrain
            for axis in ti.static(range(self.dimensions)):
                q[1 + axis] = ti.select(deep, centre[1 + axis] + offset[1 + axis], q[0] * w[1 + axis])

            reached = ti.select(centre[bed + MAX_DEPTH] > self.dry_depth, centre[bed + MAX_SURFACE] - terrain, 0.0)
            reached = ti.min(reached, q[0] + (centre[bed + MAX_DEPTH] - centre[0]))  # a film never filled the hollows
            reached = ti.max(ti.select(centre[bed + ARRIVAL] < math.inf, reached, 0.0), q[0])
            q[bed + MAX_DEPTH], q[bed + MAX_SURFACE] = reached, terrain + reached
            if reached <= self.dry_depth:
                q[bed + MAX_SPEED], q[bed + ARRIVAL] = 0.0, math.inf
            # The first surface is set so that the child has risen as much as its parent, unless a level says it all.
            first = centre[bed + START]
            level = self.still([centre], first, 0.0) & (offset[bed + START] == 0) & ((first > terrain) == (q[0] > 0))
            if not (still | level):
                risen = terrain + q[0] - self.anomaly(centre)
                dry = ti.select(first < terrain, first, NO_WATER)
                q[bed + START] = ti.select((first > centre[bed]) & (risen > terrain), risen, dry)
        return q

    @ti.func
    def detail(self, w: State, predicted: State, centre: State, around: Static) -> State:
        """Terrain shows in the depth of still water and in the surface of a film, but a wave or front shows in both."""
        detail, top, bottom, current = abs(w - predicted), -math.inf, math.inf, 0.0
        for cell in ti.static(listed(w, centre, *around)):
            bottom = ti.min(bottom, cell[self.last])
            top = ti.max(top, ti.select(cell[0] > self.dry_depth, cell[self.last], -math.inf))
            current = ti.max(current, self.speed(cell) * ti.sqrt(cell[0] / self.gravity))
        height = ti.min(detail[0], detail[self.last], ti.max(top - bottom, current))
        detail[0], detail[self.last] = height, height
        return detail

    @ti.func
    def keeps_children(self, q: State) -> Bool:
        """Land that has been flooded keeps its finest map of the maxima."""
        return (q[self.last + ARRIVAL] < math.inf) & (q[self.last + START] <= q[self.last])

    @ti.func
    def refluxed(self, q: State, correction: State) -> State:
        """Over an uneven bed the levels' pressures differ even at rest, so there the velocity is kept instead."""
        new = q + correction
        new[0] = ti.select(0 < -new[0] < 16 * self.epsilon * abs(correction[0]), 0.0, new[0])
        new[self.last], w = q[self.last], self.primitive(q)
        exact = (self.flat != 0) & (abs(correction[0]) < 0.5 * q[0])
        for axis in ti.static(range(self.dimensions)):
            new[1 + axis] = ti.select(exact, new[1 + axis], new[0] * w[1 + axis])
        return new

    @ti.func
    def mixed(self, q: State, coarse: State, fine: State, is_coarse: Static) -> State:
        """The finer cells give back what they took too much, each in proportion to its depth."""
        left = coarse[0] + fine[0]
        share = 0.0 if ti.static(is_coarse) else ti.select(left > 0, left / fine[0], 0.0)
        for field in ti.static(range(self.last)):
            q[field] *= share
        if ti.static(is_coarse):
            q[0] = ti.min(left, 0.0)
        return q

    @ti.func
    def salvaged(self, q: State) -> State:
        for field in ti.static(range(self.last)):
            q[field] = ti.select(q[field] == q[field], 0.0, q[field])
        return q
