"""Culverts, which take water from the cells at one end and give it to those at the other.

Both ends are held on the finest level, and water passes after each of its steps. The discharge is the lesser of what
the entrance admits, by Boyd's (1987) fits, and of what the fall in level drives against the barrel's losses.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import taichi as ti

from amr.device import Table, Traced, record
from amr.mesh.indexing import flatten
from amr.mesh.monitor import Monitor
from amr.mesh.sections import ANY_LEVEL, leaf_over
from solvers.types import Bool, Int, Pair, Real, Static

CULVERT = record(
    "f8",
    "round",  # 1 for a pipe, whose width and height are its diameter
    "width",
    "height",
    "barrels",
    "losses",  # at the entrance and the exit, in velocity heads
    "friction",  # 2 g n^2 times the length
    "flap",  # 1 if it passes nothing backwards
    "passed",  # the volume so far in this root step
    invert=2,
    cells=3,  # where those of each end start in the list, and where they end
)
GROUPS = 2  # follow the counts of culverts and of groups: where each group starts in the order, and then that order


@dataclass(frozen=True, eq=False)
class CulvertTable:
    records: np.ndarray
    cells: np.ndarray  # (n, 2), on the finest level
    groups: list[list[int]]  # culverts that share cells take turns

    def arrays(self) -> dict[str, np.ndarray]:
        first = GROUPS + len(self.groups) + 1
        starts, order = first + np.cumsum([0, *map(len, self.groups)]), np.concatenate(self.groups)
        return {
            "culverts": np.frombuffer(self.records.tobytes()).copy(),
            "culvert_cells": self.cells.astype("i4").ravel(),
            "culvert_groups": np.concatenate([[len(self.records), len(self.groups)], starts, order]).astype("i4"),
        }


class Culverts(Traced):
    def __init__(self, monitor: Monitor, arrays: Any) -> None:
        self.monitor, self.mesh, self.layout = monitor, monitor.mesh, monitor.mesh.layout
        self.table, self.cells, self.groups = (
            Table(arrays.culverts, CULVERT),
            arrays.culvert_cells,
            arrays.culvert_groups,
        )

    @ti.func
    def run(self, group: Int, first_step: Bool) -> None:
        for n in range(self.groups[GROUPS + group], self.groups[GROUPS + group + 1]):
            culvert = self.table[self.groups[n]]
            culvert.passed = ti.select(first_step, 0.0, culvert.passed) + self.pass_water(culvert)

    @ti.func
    def post(self, end: Static, dt: Real) -> None:
        """Log each one's mean discharge in the root step, in the columns before `end`."""
        for turn in range(self.mesh.worker.turns(self.groups[0])):
            n = self.mesh.worker.item(turn)
            end[n - self.groups[0]] = ti.select(dt > 0, self.table[n].passed / dt, 0.0)

    @ti.func
    def locate(self, n: Int) -> Pair:
        """A listed cell's slot, place and address, and the area of its fluid, which is 0 unless it is a leaf's."""
        mesh = self.mesh
        level, slot, cell = leaf_over(mesh, self.cells.part(2 * n, 2).load(), ANY_LEVEL)
        lengths = mesh.space.spacing.load() / (1 << level)
        area = lengths[0] * lengths[1] * ti.f64(mesh.volumes.weight(mesh.blocks[slot], cell, 1)[0])
        address = mesh.page(slot, mesh.newest(level)) + flatten(cell, self.layout.block)
        return slot, cell, address, ti.select(level == mesh.tree.max_level, area, 0.0)

    @ti.func
    def survey(self, culvert: Static, end: Int, sill: Real) -> Pair:
        """The level of an end's water, or of its lowest bed, its area, and the volume that stands above the sill."""
        sums, lowest = ti.Vector([ti.f64(0.0)] * 4), ti.f64(math.inf)
        for n in range(ti.i32(culvert.cells[end]), ti.i32(culvert.cells[end + 1])):
            _slot, _cell, address, area = self.locate(n)
            q = ti.cast(self.mesh.data[address].load(), ti.f64)
            surface, volume = q[0] + q[3], ti.select(q[0] > self.mesh.system.dry_depth, area * q[0], 0.0)
            sums += ti.Vector([volume * surface, volume, area, area * ti.math.clamp(surface - sill, 0.0, q[0])])
            lowest = ti.min(lowest, q[3])
        return ti.Vector([ti.select(sums[1] > 0, sums[0] / sums[1], lowest), sums[2], sums[3]])

    @ti.func
    def discharge(self, culvert: Static, head: Real, tail: Real, drop: Real) -> Real:
        """Of a barrel, from the heights of the two levels above the sill, and that of the sill above the exit.

        It is taken to run as deep as the tailwater, and at least two thirds as deep as the head.
        """
        gravity, width, height = ti.f64(self.mesh.system.gravity), culvert.width, culvert.height
        relative, depth = head / height, ti.min(height, ti.max(tail + drop, 2 / 3 * head))
        entrance = ti.min(0.544 * relative**1.5, 0.702 * relative**0.61)
        area, perimeter = width * depth, ti.select(depth < height, 1, 2) * width + 2 * depth
        if culvert.round != 0:
            entrance, angle = ti.min(0.421 * relative**1.63, 0.530 * relative**0.63), ti.acos(1 - 2 * depth / height)
            area, perimeter = 0.25 * height * height * (angle - 0.5 * ti.sin(2 * angle)), height * angle
        losses = culvert.losses + culvert.friction * (perimeter / area) ** (4 / 3)
        barrel = area * ti.sqrt(2 * gravity * (head - ti.max(tail, depth - drop)) / losses)
        return ti.select(area > 0, ti.min(entrance * width * height * ti.sqrt(gravity * height), barrel), 0.0)

    @ti.func
    def pass_water(self, culvert: Static) -> Real:
        """No more than stands above the sill, or than would bring the two ends to one level. Returns the volume."""
        sill, volume = ti.max(culvert.invert[0], culvert.invert[1]), ti.f64(0.0)
        entrance, exit = self.survey(culvert, 0, sill), self.survey(culvert, 1, sill)
        back = ti.i32(exit[0] > entrance[0])
        high, low = ti.select(back != 0, exit, entrance), ti.select(back != 0, entrance, exit)
        if (high[0] > ti.max(sill, low[0])) & (high[2] > 0) & (low[1] > 0) & (back * culvert.flap == 0):
            flow = culvert.barrels * self.discharge(
                culvert, high[0] - sill, low[0] - sill, sill - culvert.invert[1 - back]
            )
            levelling = (high[0] - low[0]) * high[1] * low[1] / (high[1] + low[1])
            volume = ti.min(flow * self.mesh.space.dt[self.mesh.tree.max_level], high[2], levelling)
            for end in range(2):
                for n in range(ti.i32(culvert.cells[end]), ti.i32(culvert.cells[end + 1])):
                    self.change(n, ti.select(end == back, volume / high[2], 0.0), sill, (end != back) * volume / low[1])
        return (1 - 2 * back) * volume

    @ti.func
    def change(self, n: Int, share: Real, sill: Real, gain: Real) -> None:
        """Take a share of what stands above the sill, with its momentum, and add a depth of still water."""
        mesh = self.mesh
        slot, cell, address, area = self.locate(n)
        if area > 0:
            system, old = mesh.at(mesh.blocks[slot], cell), mesh.store[address].load()
            q = old[: self.layout.fields]
            taken = share * ti.math.clamp(ti.f64(q[0]) + ti.f64(q[3]) - sill, 0.0, ti.f64(q[0]))
            q[0] = ti.max(ti.cast(q[0] + (gain - taken), float), 0.0)
            q[1:3] *= ti.select(q[0] > system.dry_depth, ti.min(q[0] / old[0], 1.0), 0.0)
            mesh.store[address].store(system.records.track(q, old, system.site.time()))
            self.monitor.accept(system, q)
            if ti.static(self.layout.rests):
                mesh.blocks[slot].rested.store(ti.Vector([0, 0]))
