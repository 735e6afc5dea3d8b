"""Shallow water's passage between levels that see the terrain differently.

A cell that a shoreline crosses cannot keep both its surface and its volume when its bed is resolved or merged. The sea,
which is any standing water that a case starts with, keeps its surface, so that a regrid makes no wave, and the change
of volume is reported. Water on land keeps its volume, so that a flood is never more than what fed it.
"""

import math

import taichi as ti

from solvers.arithmetic import epsilon
from solvers.flood_records import FloodRecords
from solvers.hydrostatic import WaterPart
from solvers.levels import Transfer, listed, lone_jump
from solvers.limiters import minmod
from solvers.types import Bool, Index, Int, Pair, Real, Slopes, State, Static
from solvers.water_records import ARRIVAL, LEVEL, MAX_DEPTH, MAX_SPEED, MAX_SURFACE, NO_WATER, RECORDS, START
from solvers.weno import child_offset

__all__ = ["LEVEL", "NO_WATER", "RECORDS", "ShorelineTransfer"]

FILM = 4.0  # water up to so many times as deep as the least on the land beside it is part of the same film
PUDDLE = 0.01  # water shallower than this share of a hollow beside it does not fill that hollow
DEEP = 10.0  # times the variation of its surface: water that is no film
FLOODED = 100.0  # times the dry depth


class ShorelineTransfer(WaterPart, Transfer):
    averages = False

    @ti.func
    def within_reach(self, q: State, bed: Real) -> Bool:
        """Whether a bed in the cell `q` lies low enough for the standing water to cover it, now or later."""
        return (self.water.scales.has_sea != 0) & (bed < q[self.bed + START] + self.water.scales.sea_rise)

    @ti.func
    def is_sea(self, q: State) -> Bool:
        return (q[0] > self.dry_depth) & self.within_reach(q, q[self.bed])

    @ti.func
    def is_undrained(self, q: State) -> Bool:
        """Whether a cell began under water, and still holds half of it."""
        return 0 < q[self.bed + START] - q[self.bed] < 2 * q[0]

    @ti.func
    def restrict(self, children: Static) -> State:
        bed, count = ti.static(self.bed, len(children))
        parent, flooded = self.mean(children), -math.inf
        lake, level, first, on_land = 0, 0.0, 0.0, 0.0
        for n, child in ti.static(enumerate(children)):
            for record in ti.static((MAX_DEPTH, MAX_SPEED)):
                parent[bed + record] = ti.max(parent[bed + record], child[bed + record])
            parent[bed + ARRIVAL] = ti.min(parent[bed + ARRIVAL], child[bed + ARRIVAL])
            if child[bed + MAX_DEPTH] > self.dry_depth:
                flooded = ti.max(flooded, child[bed + MAX_SURFACE])
            first += self.weighted(ti.max(child[bed + START], child[bed]), n) / count
            if child[bed + START] > child[bed]:
                lake, level = lake + 1, level + child[bed + START]
            else:
                on_land = ti.max(on_land, child[bed + MAX_DEPTH])
        if 0 < lake < count:
            parent[bed + START] = ti.select(self.water.scales.has_sea != 0, level / lake, first)

        depth = self.depth_at_sea_level(children, parent[0])
        if depth < parent[0]:
            for axis in ti.static(range(self.dimensions)):
                parent[1 + axis] = ti.select(depth > self.dry_depth, parent[1 + axis] * (depth / parent[0]), 0.0)
            parent[0] = depth
        parent[bed + MAX_SURFACE] = ti.max(flooded, parent[bed] + parent[0])
        if (lake > 0) & (parent[bed + START] <= parent[bed]):  # the sea in its hollows is no flood
            parent[bed + MAX_DEPTH] = ti.max(on_land, flooded - parent[bed], parent[0])
        return FloodRecords(self.water).restricted(parent, children)

    @ti.func
    def depth_at_sea_level(self, children: Static, mean_depth: Real) -> Real:
        """Land that stands above the sea would lift a parent's surface, so its volume is taken off. A film stays."""
        bed, count = ti.static(self.bed, len(children))
        weights, level, depth = 0.0, 0.0, mean_depth
        for n, child in ti.static(enumerate(children)):
            weight = ti.select(self.is_sea(child), self.weighted(child[0] * child[0], n), 0.0)
            weights, level = weights + weight, level + weight * (child[bed] + child[0])
        if weights > 0:
            level, land, film, films = level / weights, 0.0, mean_depth * count, 0.0
            for n, child in ti.static(enumerate(children)):
                land += self.weighted(ti.max(child[bed] - level, 0.0), n)
                film = ti.min(film, ti.select(child[bed] > level, child[0], film))
            for n, child in ti.static(enumerate(children)):
                films += self.weighted(ti.min(child[0], FILM * film), n)
            depth = ti.max(mean_depth - land / count, films / count)
        return depth

    @ti.func
    def plan_children(self, centre: State, around: Static, terrain: Index, halo: Bool) -> Pair:
        """Lay a tilted surface over the children's beds, and find how high it stands over their mean."""
        bed, count = ti.static(self.bed, terrain.n)
        depth, mean_bed, relief = centre[0], self.weighted(terrain).sum() / count, terrain.max() - terrain.min()
        slopes, least = self.limited_slopes(centre, around), depth
        joined = ti.Vector([False] * len(around))  # each surface stands above the other's bed
        for n in ti.static(range(len(around))):
            least, step = ti.min(least, around[n][0]), around[n][bed] - centre[bed]
            joined[n] = (around[n][0] > self.dry_depth) & (-around[n][0] < step < depth)
        deep = least > self.dry_depth + 2 * relief
        standing = self.is_sea(centre) & (joined.any() | self.is_undrained(centre))
        hidden = ti.select(standing | deep, 0.0, self.hidden_depth(centre, around, terrain))

        for axis in ti.static(range(self.dimensions)):
            before, after = around[2 * axis], around[2 * axis + 1]
            below = (centre[0] - before[0]) + (centre[bed] - before[bed])
            above = (after[0] - centre[0]) + (after[bed] - centre[bed])
            bank = standing & (ti.max(before[bed], after[bed]) > centre[bed] + depth)  # its height is no surface's
            slopes[axis, 0] = ti.select(bank | (hidden > 0), 0.0, 0.5 * minmod(below, above))

        floors = ti.Vector([terrain[n] - mean_bed - self.offset(slopes, n)[0] for n in ti.static(range(count))])
        height, deep = depth, deep & (floors.max() < 0.5 * depth)
        if not (deep | standing):
            height += hidden
            for _ in range(count):  # children that stand dry drop out, and the rest share the volume
                under = self.weighted(ti.cast(floors < height, ti.i32))
                if under.any():
                    height = (count * (depth + hidden) + (under * floors).sum()) / under.sum()
            height = ti.select(depth + hidden > 0, ti.min(height, depth), -math.inf)

        # Water that the children gain brings no momentum with it.
        held = self.weighted(ti.max(height - floors, 0.0)).sum() / count
        velocity = self.water.primitive(centre) * ti.select(held > depth, depth / held, 1.0)
        # A halo may not offer water that the coarse cell does not hold. Over dry land it repeats that cell.
        copied = halo & ((depth <= self.dry_depth) | (hidden > 0))
        return centre, slopes, mean_bed, height, velocity, deep, copied

    @ti.func
    def child_offsets(self, line: Static) -> Pair:
        """The first is the surface's. Taken from `states`, it would abort Taichi's compiler in float32."""
        states = [self.water.primitive(q) for q in ti.static(line)]
        offsets, _ = Transfer.child_offsets(self, line)
        offsets[0] = child_offset([ti.Vector([q[self.bed] + q[0]]) for q in ti.static(line)], 0)
        return offsets, self.water.predictor.may_curve(states, 0)

    @ti.func
    def curved_slopes(self, plan: Static, slopes: Slopes, wanted: Bool) -> Slopes:
        """For the surface and the momentum of deep water."""
        kept = plan[1]
        if wanted & plan[5] & (abs(slopes[:, 0]).sum() < 0.25 * plan[0][0]):
            kept[:, : self.bed] = slopes[:, : self.bed]
        return kept

    @ti.func
    def hidden_depth(self, centre: State, around: Static, terrain: Index) -> Real:
        """The mean depth of water in hollows that a cell above the sea cannot show.

        They fill to the level of the sea beside them, or inland to the level at t = 0.
        """
        bed = ti.static(self.bed)
        level, lowest = math.inf, terrain.min()
        for cell in ti.static(around):
            surface = cell[bed] + cell[0]
            if self.is_sea(cell) & (self.is_undrained(cell) | (cell[0] > PUDDLE * (surface - lowest))):
                level = ti.min(level, surface)
        if level > centre[bed] + centre[0]:
            level = ti.select(centre[bed + START] <= centre[bed], centre[bed + START], lowest)
        depths = self.weighted(ti.max(level - terrain, 0.0))
        return ti.select(self.within_reach(centre, lowest), depths.sum() / terrain.n, 0.0)

    @ti.func
    def prolong(self, plan: Static, child: Int, terrain: Real) -> State:
        centre, slopes, mean_bed, height, w, deep, copied = plan
        bed = ti.static(self.bed)
        q, offset = centre, self.offset(slopes, child)
        if not copied:
            q[0], q[bed] = ti.max(height - (terrain - mean_bed - offset[0]), 0.0), terrain
            for axis in ti.static(range(self.dimensions)):
                q[1 + axis] = ti.select(deep, centre[1 + axis] + offset[1 + axis], q[0] * w[1 + axis])

            reached = ti.select(centre[bed + MAX_DEPTH] > self.dry_depth, centre[bed + MAX_SURFACE] - terrain, 0.0)
            reached = ti.min(reached, q[0] + (centre[bed + MAX_DEPTH] - centre[0]))  # a film never filled the hollows
            reached = ti.max(reached, q[0])
            q[bed + MAX_DEPTH], q[bed + MAX_SURFACE] = reached, terrain + reached
            if reached <= self.dry_depth:
                q[bed + MAX_SPEED], q[bed + ARRIVAL] = 0.0, math.inf
                q = FloodRecords(self.water).never_wet(q)
            # The first surface is set so that the child has risen as much as its parent, unless a level says it all.
            first, level = centre[bed + START], offset[bed + START] == 0
            if self.water.scales.has_sea != 0:
                q[bed + START] = first + ti.select(level | (first <= centre[bed]), 0.0, offset[0])
            elif not (level & ((first > terrain) == (q[0] > 0))):
                risen = terrain + q[0] - self.water.records.anomaly(centre)
                dry = ti.select(first < terrain, first, NO_WATER)
                q[bed + START] = ti.select((first > centre[bed]) & (risen > terrain), risen, dry)
        return q

    @ti.func
    def detail(self, w: State, predicted: State, centre: State, around: Static) -> State:
        """Terrain shows in the depth of still water and in the surface of a film, but a wave or front shows in both.

        A jump in velocity over an even bed counts as the wave that it is about to make.
        """
        detail, top, bottom, current = abs(w - predicted), -math.inf, math.inf, 0.0
        shallowest, deepest = math.inf, 0.0
        for cell in ti.static(listed(w, centre, *around)):
            bottom = ti.min(bottom, cell[self.surface])
            top = ti.max(top, ti.select(cell[0] > self.dry_depth, cell[self.surface], -math.inf))
            current = ti.max(current, self.water.sources.speed(cell) * ti.sqrt(cell[0] / self.gravity))
            shallowest, deepest = ti.min(shallowest, cell[0]), ti.max(deepest, cell[0])
        jump = lone_jump(detail, centre, around, self.surface, ti.sqrt(shallowest / self.gravity))
        jump -= current * (deepest - shallowest) / ti.max(shallowest, self.dry_depth)  # which the bed accounts for
        if (self.water.scales.lifted > 0) & (DEEP * (top - bottom) < shallowest):
            detail[0] = detail[self.surface]
        height = ti.max(ti.min(detail[0], detail[self.surface], ti.max(top - bottom, current)), jump)
        detail[0], detail[self.surface] = height, height
        return detail

    @ti.func
    def keeps_children(self, q: State) -> Bool:
        """Land that has been flooded, by more than its own rain, keeps its finest map of the maxima."""
        flooded = q[self.bed + MAX_DEPTH] > ti.max(FLOODED * self.dry_depth, self.water.scales.rainfall)
        return flooded & (q[self.bed + START] <= q[self.bed])

    @ti.func
    def reflux(self, q: State, correction: State) -> State:
        """Over an uneven bed the levels' pressures differ even at rest, so there the velocity is kept instead."""
        new = q + correction
        new[0] = ti.select(0 < -new[0] < 16 * epsilon() * abs(correction[0]), 0.0, new[0])
        new[self.bed], w = q[self.bed], self.water.primitive(q)
        exact = (self.water.scales.flat != 0) & (abs(correction[0]) < 0.5 * q[0])
        for axis in ti.static(range(self.dimensions)):
            new[1 + axis] = ti.select(exact, new[1 + axis], new[0] * w[1 + axis])
        return new
