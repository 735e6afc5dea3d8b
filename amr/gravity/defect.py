"""The way down a cycle: a level's defect, handed to the parents, or on the coarsest level to each block's own grids."""

import taichi as ti

from amr.device import Traced
from amr.gravity.grids import Grids
from amr.mesh.indexing import divide, flatten, unflatten
from amr.mesh.monitor import INFINITY, Monitor
from solvers.arithmetic import epsilon
from solvers.types import Index, Int, Real, Static

ROUNDING = 2  # errors of the potential and of the source, which count as no defect
SLOPE = 1 / 16  # where there is little gas, a defect is judged against this share of the potential's rise over a cell


class Defect(Traced):
    def __init__(self, grids: Grids, monitor: Monitor) -> None:
        self.grids, self.potential, self.alarms = grids, grids.potential, monitor.record
        self.mesh, self.layout, self.worker, self.axes = grids.mesh, grids.layout, grids.worker, grids.axes

    @ti.func
    def run(self, first: Int, count: Int, level: Int) -> None:
        grids, abreast = self.grids, self.grids.abreast
        for group in range(divide(count + abreast - 1, abreast)[0]):
            start, some = first + group * abreast, ti.min(abreast, count - group * abreast)
            self.potential.load_tiles(grids, start, some, 0)
            self.find(start, some, level)
            self.worker.barrier()
            for depth in range(ti.select(level > grids.solve.base, 1, self.layout.depth)):
                self.restrict(start, some, depth, level > grids.solve.base)
                self.worker.barrier()

    @ti.func
    def find(self, first: Int, count: Int, level: Int) -> None:
        """In the leaves. Parents have their children's already."""
        grids, worker, settings = self.grids, self.worker, self.potential.settings
        strength = ti.cast(settings.strength * (self.mesh.space.spacing[0] / (1 << level)) ** 2, float)
        mean, worst, scale = settings.mean_density, 0.0, 0.0
        for number in range(count):
            slot = self.mesh.listed(first + number)
            page, start = self.potential.page(slot, level), grids.start(slot, 0)
            for turn in range(worker.turns(ti.select(self.mesh.blocks[slot].children == 0, self.layout.cells, 0))):
                cell = unflatten(worker.item(turn), self.layout.block, self.axes)
                at, density = (
                    grids.in_tile(number, cell),
                    self.mesh.data[page + worker.item(turn)].load()[0],
                )
                below, above = self.potential.rises(at)
                down, up = grids.couplings(slot, cell, 0)
                source = strength * ti.cast(density - mean, float)
                defect = source - (up.dot(above) - down.dot(below))
                grids.defects[start + worker.item(turn)] = defect
                noise = ROUNDING * epsilon() * ((down + up).sum() * abs(worker.reals[at]) + 4 * strength * density)
                worst = ti.select(abs(defect) - noise <= worst, worst, abs(defect) - noise)
                scale = ti.max(scale, abs(source) + SLOPE * abs(above).max())
        self.note(0, worst)
        self.note(1, scale)

    @ti.func
    def note(self, which: Static, value: Real) -> None:
        bits = ti.min(ti.bit_cast(ti.cast(value, ti.f32), ti.i32) & 0x7FFFFFFF, INFINITY)
        if bits > self.alarms.defect[which]:
            ti.atomic_max(self.alarms.defect[which], bits)

    @ti.func
    def restrict(self, first: Int, count: Int, depth: Int, to_parent: Int) -> None:
        grids = self.grids
        for turn in range(self.worker.turns(count * grids.cells(depth + 1))):
            number, n = grids.in_blocks(self.worker.item(turn), depth + 1)
            slot, cell = self.mesh.listed(first + number), grids.cell(n, depth + 1)
            block, target = self.mesh.blocks[slot], grids.start(slot, depth + 1) + n
            if to_parent:
                over = (block.index.load() & 1) * (self.layout.block // 2) + cell
                target = grids.start(block.parent, 0) + flatten(over, self.layout.block)
            grids.defects[target] = 4 * self.mean(slot, 2 * cell, depth)

    @ti.func
    def mean(self, slot: Int, first: Index, depth: Int) -> Real:
        grids, total, volumes = self.grids, 0.0, 0.0
        start = grids.start(slot, depth)
        for child in ti.static(range(self.layout.family)):
            cell = first + unflatten(child, 2, self.axes)
            volume = grids.volume(slot, cell, depth)
            total += volume * grids.defects[start + flatten(cell, grids.width(depth))]
            volumes += volume
        return total / volumes
