"""The way up a cycle: a grid's correction is interpolated from the next coarser one's, and smoothed in red and black.

A level's correction then goes into its potential and into that one's rate. Sweeps within each block alone would save
phases, but a cycle would then gain a factor of two at best, and not six.
"""

import taichi as ti

from amr.device import Traced
from amr.gravity.grids import UNTIED, Grids
from amr.mesh.indexing import flatten, locate, unflatten, unit
from amr.mesh.layout import COARSER
from solvers.levels import mean_of
from solvers.types import Index, Int, Pair, Real, Static

STAGES = 5  # the interpolation, and two sweeps of each colour
OVERRELAXED = 1.25


class Correction(Traced):
    def __init__(self, grids: Grids) -> None:
        self.grids, self.potential, self.values = grids, grids.potential, grids.corrections
        self.mesh, self.layout, self.worker, self.axes = grids.mesh, grids.layout, grids.worker, grids.axes

    @ti.func
    def run(self, first: Int, count: Int, level: Int, depth: Int, stage: Int) -> None:
        """One stage, on a stretch of the list of blocks."""
        if stage == 0:
            self.interpolate(first, count, depth, level > self.grids.solve.base)
        else:
            self.relax(first, count, level, depth, stage & 1, (stage == STAGES - 1) & (depth == 0))
        self.worker.barrier()
        if (stage == STAGES - 1) & (level > self.grids.solve.base):
            self.restrict(first, count, level)

    @ti.func
    def rise(self, slot: Int, cell: Index, at: Int, depth: Int, face: Static) -> Pair:
        """From a cell to what lies across one of its faces, and how much that falls as the cell's own value rises."""
        grids, values, width = self.grids, self.values, self.grids.width(depth)
        axis, side = ti.static(face // 2, 2 * (face % 2) - 1)
        stride = side * width**axis
        beside, tie, block = at + stride, UNTIED, self.mesh.blocks[slot]
        rise, weight = 0.0, 1.0
        if cell[axis] == (face % 2) * (width - 1):
            other, tie = block.link[self.layout.centre + side * 3**axis], grids.tie(slot, face, depth)
            beside += (self.mesh.berth(other) - self.mesh.berth(slot)) * self.layout.pyramid - width * stride
            if (other == COARSER) & (depth == 0) & (abs(tie) != 1):  # as the potential has it
                rise = 0.5 * self.coarser(block, cell + side * unit(axis, self.axes)) - 0.25 * values[at - stride]
                tie = 0.75
        if tie == UNTIED:
            rise = values[beside] - values[at]
        else:
            rise, weight = rise - (1 - tie) * values[at], 1 - tie
        return rise, weight

    @ti.func
    def coarser(self, block: Static, cell: Index) -> Real:
        """The correction in the coarse cell over one of the halo. A level that is not being solved has none."""
        value = 0.0
        if block.level > self.grids.solve.base:
            direction, at = locate((block.index.load() & 1) * (self.layout.block // 2) + (cell >> 1), self.layout.block)
            value = self.values[self.grids.start(self.mesh.blocks[block.parent].link[direction], 0) + at]
        return value

    @ti.func
    def interpolate(self, first: Int, count: Int, depth: Int, from_parent: Int) -> None:
        """Along each axis, a quarter of the way to the nearer coarse neighbour."""
        grids, worker, width = self.grids, self.worker, self.grids.width(depth)
        for turn in range(worker.turns(count * grids.cells(depth + 1))):
            number, n = grids.in_blocks(worker.item(turn), depth + 1)
            slot, cell = self.mesh.listed(first + number), grids.cell(n, depth + 1)
            target, coarse_depth = grids.start(slot, depth) + flatten(2 * cell, width), depth + 1
            if from_parent:
                cell += (self.mesh.blocks[slot].index.load() & 1) * (self.layout.block // 2)
                slot, n, coarse_depth = self.mesh.blocks[slot].parent, flatten(cell, self.layout.block), 0
            at = grids.start(slot, coarse_depth) + n
            rises = [self.rise(slot, cell, at, coarse_depth, face) for face in ti.static(range(2 * self.axes))]
            centre = self.values[at]
            for child in ti.static(range(self.layout.family)):
                value = centre
                for axis in ti.static(range(self.axes)):
                    value += 0.25 * rises[2 * axis + (child >> axis & 1)][0]
                self.values[target + flatten(unflatten(child, 2, self.axes), width)] = value

    @ti.func
    def relax(self, first: Int, count: Int, level: Int, depth: Int, colour: Int, is_last: Int) -> None:
        """The cells of one colour, each of which has a partner of the other along x."""
        grids, worker, values = self.grids, self.worker, self.values
        haste = ti.cast(self.potential.settings.haste * (1 << grids.solve.base), float)
        for turn in range(worker.turns(count * grids.cells(depth) >> 1)):
            number, n = grids.in_blocks(2 * worker.item(turn), depth)
            cell, slot = grids.cell(n, depth), self.mesh.listed(first + number)
            shift = (cell.sum() + colour) & 1
            cell[0] += shift
            at, couplings = grids.start(slot, depth) + n + shift, grids.couplings(slot, cell, depth)
            excess, diagonal = -grids.defects[at], 0.0
            for face in ti.static(range(2 * self.axes)):
                rise, weight = self.rise(slot, cell, at, depth, face)
                excess += couplings[face % 2][face // 2] * rise
                diagonal += couplings[face % 2][face // 2] * weight
            values[at] = values[at] + OVERRELAXED * excess * worker.reciprocal(diagonal)
            if is_last:
                for partner in ti.static(range(2)):
                    here = self.potential.with_rate(self.potential.page(slot, level) + n + partner)
                    here.store(here.load() + values[at - shift + partner] * ti.Vector([1.0, haste]))

    @ti.func
    def restrict(self, first: Int, count: Int, level: Int) -> None:
        """The parents' potential becomes the mean of their children's, which the next defect needs."""
        grids, potential, width = self.grids, self.potential, self.layout.block
        for turn in range(self.worker.turns(count * grids.cells(1))):
            number, n = grids.in_blocks(self.worker.item(turn), 1)
            slot, cell = self.mesh.listed(first + number), grids.cell(n, 1)
            block, pair = self.mesh.blocks[slot], potential.page(slot, level) + flatten(2 * cell, width)
            children = [
                potential.with_rate(pair + flatten(unflatten(child, 2, self.axes), width)).load()
                for child in ti.static(range(self.layout.family))
            ]
            over = flatten((block.index.load() & 1) * (width // 2) + cell, width)
            potential.with_rate(potential.page(block.parent, level - 1) + over).store(mean_of(children))
