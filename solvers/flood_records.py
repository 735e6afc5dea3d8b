"""The records of shallow water that a case may do without: the hazard, the peak's time, and how long a cell was wet.

They follow those of `solvers.water_records`. While a cell is wet it keeps -1 less the time for which it was dry, so
that still water, which is not stepped, needs no clock.
"""

import math
from typing import Any

import taichi as ti

from solvers.arithmetic import epsilon
from solvers.hydrology import INFILTRATED
from solvers.hydrostatic import WaterPart
from solvers.types import Real, State, Static

HAZARD, PEAK, DURATION = FLOOD_RECORDS = "max_hazard", "peak_time", "wet_duration"
NEVER = -1.0  # the time of the peak where there has been no water
ROUNDING = 64  # a rise of fewer rounding errors is no new peak


class FloodRecords(WaterPart):
    def __init__(self, water: Any) -> None:
        super().__init__(water)
        self.names = water.terms.records
        self.places = {name: water.records.place(name) for name in self.names}
        self.max_depth = self.bed + 1

    def first(self, depth: Real, speed: Real) -> list[Any]:
        values = {
            HAZARD: lambda: depth * speed,
            PEAK: lambda: ti.select(depth > self.dry_depth, 0.0, NEVER),
            DURATION: lambda: ti.select(depth > self.water.arrival_height, -1.0, 0.0),
            INFILTRATED: lambda: 0.0,
        }
        return [values[name]() for name in self.names]

    @ti.func
    def shown(self, q: State) -> State:
        if ti.static(PEAK in self.names):
            q[self.places[PEAK]] = ti.select(q[self.places[PEAK]] < 0, math.nan, q[self.places[PEAK]])
        return q

    @ti.func
    def as_of(self, shown: State, time: Real) -> State:
        if ti.static(DURATION in self.names):
            at = ti.static(self.water.shown_fields.index(DURATION))
            shown[at] = ti.select(shown[at] < 0, ti.max((shown[at] + 1) + ti.cast(time, float), 0.0), shown[at])
        return shown

    @ti.func
    def tracked(self, new: State, old: State, time: Real) -> State:
        """Of a stored state whose other fields are up to date."""
        if ti.static(HAZARD in self.names):
            at = ti.static(self.places[HAZARD])
            square = new[1 : self.bed].norm_sqr()
            if (new[0] > self.dry_depth) & (square > old[at] ** 2):
                new[at] = ti.sqrt(square)
        if ti.static(PEAK in self.names):
            at = ti.static(self.places[PEAK])
            higher = new[0] > ti.max((1 + ROUNDING * epsilon()) * old[self.max_depth], self.dry_depth)
            new[at] = ti.select(higher, time, old[at])
        if ti.static(DURATION in self.names):
            at = ti.static(self.places[DURATION])
            wet = new[0] > self.water.arrival_height
            turned = ti.select(wet, ti.min(old[at] - time, 0.0) - 1, ti.max((old[at] + 1) + time, 0.0))
            new[at] = ti.select(wet == (old[at] < 0), old[at], turned)
        return new

    @ti.func
    def restricted(self, parent: State, children: Static) -> State:
        """The greatest hazard, and the times of the child that has been deepest."""
        deepest = -1.0
        for child in ti.static(children):
            for name, at in ti.static(list(self.places.items())):
                if ti.static(name == HAZARD):
                    parent[at] = ti.max(parent[at], child[at])
                elif ti.static(name != INFILTRATED):
                    parent[at] = ti.select(child[self.max_depth] > deepest, child[at], parent[at])
            deepest = ti.max(deepest, child[self.max_depth])
        return parent

    @ti.func
    def never_wet(self, q: State) -> State:
        for name, at in ti.static(list(self.places.items())):
            if ti.static(name != INFILTRATED):
                q[at] = NEVER if ti.static(name == PEAK) else 0.0
        return q
