"""Shallow water's records: the highest water, the top speed and the time of arrival in each cell."""

import math
from collections.abc import Mapping
from typing import ClassVar

import taichi as ti

from solvers.flood_records import FloodRecords
from solvers.hydrostatic import WaterPart
from solvers.levels import listed
from solvers.records import Records
from solvers.types import Bool, Real, State, Static

# arrival_time is infinite until a wave arrives. start_surface is the surface at t = 0, which on land may lie below the
# bed: it then says which hollows of a finer terrain hold water.
RECORDS = ("max_depth", "max_surface", "max_speed", "arrival_time", "start_surface")
MAX_DEPTH, MAX_SURFACE, MAX_SPEED, ARRIVAL, START = range(1, len(RECORDS) + 1)  # counted from the bed
NO_WATER = -1e30  # the start_surface of land whose hollows are all dry
LEVEL = 0.01  # surfaces count as level if they differ by less than this share of the relief within a cell


class WaterRecords(WaterPart, Records):
    absent: ClassVar[Mapping[str, float]] = {"depth": -1.0, "surface": 1e30}

    @ti.func
    def initial_state(self, w: State, terrain: Real) -> State:
        """The initial data give the depth, or else the surface and a negative depth."""
        beneath = ti.select(w[0] < 0, w[self.surface], NO_WATER)
        depth = ti.select(w[0] < 0, ti.max(w[self.surface] - terrain, 0.0), w[0])
        w[0] = ti.select(depth > self.dry_depth, depth, 0.0)
        momentum = [w[0] * w[1 + axis] for axis in ti.static(range(self.dimensions))]
        surface, speed = terrain + depth, ti.select(w[0] > 0, self.water.sources.speed(w), 0.0)
        first = ti.select(depth > 0, surface, beneath)
        more = FloodRecords(self.water).first(depth, speed)
        return ti.Vector(listed(depth, *momentum, terrain, depth, surface, speed, math.inf, first, *more))

    @ti.func
    def track(self, q: State, old: State, time: Real) -> State:
        bed = ti.static(self.bed)
        new, w = old, self.water.primitive(q)
        for field in ti.static(range(q.n)):
            new[field] = q[field]
        if q[0] > self.dry_depth:
            for record, value in ti.static(((MAX_DEPTH, 0), (MAX_SURFACE, bed))):
                new[bed + record] = ti.select(w[value] > old[bed + record], w[value], old[bed + record])
            if sum([w[1 + axis] ** 2 for axis in ti.static(range(self.dimensions))]) > old[bed + MAX_SPEED] ** 2:
                new[bed + MAX_SPEED] = self.water.sources.speed(w)
        if (time < old[bed + ARRIVAL]) & (abs(self.anomaly(new)) > self.water.arrival_height):
            new[bed + ARRIVAL] = time
        return FloodRecords(self.water).tracked(new, old, time)

    @ti.func
    def anomaly(self, q: State) -> Real:
        """How far the water has risen since t = 0."""
        first, bed = q[self.bed + START], q[self.bed]
        return ti.select(first > bed, q[0] - (first - bed), q[0])

    @ti.func
    def show(self, q: State) -> State:
        bed, w = self.bed, self.water.primitive(q)
        arrival = ti.select(q[self.bed + ARRIVAL] < math.inf, q[self.bed + ARRIVAL], math.nan)
        moving = [w[n] for n in ti.static(range(self.bed))]
        maxima = [q[bed + record] for record in ti.static((MAX_DEPTH, MAX_SURFACE, MAX_SPEED))]
        flood = FloodRecords(self.water)
        dated = flood.shown(q)
        more = [dated[place] for place in ti.static(list(flood.places.values()))]
        return ti.Vector(listed(*moving, q[bed], w[bed], *maxima, arrival, *more))

    def as_of(self, shown: State, time: Real) -> State:
        return FloodRecords(self.water).as_of(shown, time)

    @ti.func
    def is_still(self, cells: Static, level: Real, relief: Real) -> Bool:
        """Whether cells began under one level surface, and no wave has reached them. It serves users' transfers."""
        still = True
        for cell in ti.static(cells):
            still &= (cell[self.bed + ARRIVAL] == math.inf) & (abs(cell[self.bed + START] - level) <= LEVEL * relief)
        return still
