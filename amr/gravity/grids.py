"""A block's grids: its own cells at depth 0, and half as many along each axis at each depth below that.

Defects are stored times the square of their cells' width along x, so the operator is the same on every grid.
"""

from typing import Any

import taichi as ti

from amr.device import Traced
from amr.gravity.potential import Potential, along
from amr.gravity.settings import MIRROR, WRAPPED, workspace
from amr.mesh.indexing import divide, flatten
from solvers.types import Index, Int, Pair, Real

UNTIED = 2.0


class Grids(Traced):
    def __init__(self, potential: Potential) -> None:
        self.potential, self.mesh, self.layout, self.worker = (
            potential,
            potential.mesh,
            potential.layout,
            potential.worker,
        )
        self.axes, self.curvature, self.solve = potential.axes, self.layout.domain.curvature, potential.solve
        self.defects, self.corrections = potential.arrays.defects, potential.arrays.corrections
        self.abreast = self.worker.space.reals // workspace(self.layout) if self.worker.parallel else 1  # tiles

    def width(self, depth: Any) -> Int:
        return self.layout.block >> depth

    def cells(self, depth: Any) -> Int:
        return self.layout.cells >> self.axes * depth

    @ti.func
    def start(self, slot: Int, depth: Int) -> Int:
        """Of a grid among the defects, and among the corrections."""
        finer = (self.layout.cells - self.cells(depth)) * self.layout.family
        return self.mesh.berth(slot) * self.layout.pyramid + divide(finer, self.layout.family - 1)[0]

    @ti.func
    def cell(self, n: Int, depth: Int) -> Index:
        """By its number in a grid."""
        bits = self.layout.depth - depth
        return ti.Vector([n >> axis * bits & (1 << bits) - 1 for axis in ti.static(range(self.axes))])

    @ti.func
    def in_blocks(self, item: Int, depth: Int) -> Pair:
        """One of the cells of some blocks: which block, and its number there."""
        return item >> self.axes * (self.layout.depth - depth), item & self.cells(depth) - 1

    @ti.func
    def on_surface(self, item: Int) -> Pair:
        """One of the faces on some blocks' surfaces: which block, which of its faces, and the cell."""
        number, face = divide(divide(item, self.layout.face_cells)[0], 2 * self.axes)
        cell, last = ti.Vector([0] * self.axes), self.layout.block - 1
        for axis in ti.static(range(self.axes)):
            cell[axis] = ti.select(axis == face >> 1, (face & 1) * last, item & last)
            item >>= ti.select(axis == face >> 1, 0, self.layout.depth)
        return number, face, cell

    @ti.func
    def in_tile(self, number: Int, cell: Index) -> Int:
        """Where a cell of one of some blocks, or of its halo, lies in shared memory."""
        return number * workspace(self.layout) + flatten(cell + 1, self.layout.block + 2)

    @ti.func
    def radius(self, slot: Int, cell: Index, depth: Int) -> Real:
        """Of a cell's centre, in its own widths."""
        block = self.mesh.blocks[slot]
        corner = self.mesh.space.inner[0] * (1 << block.level) + block.index[0] * self.layout.block
        return ti.cast(corner / (1 << depth) + cell[0] + 0.5, float)

    @ti.func
    def volume(self, slot: Int, cell: Index, depth: Int) -> Real:
        """Relative to the other cells of its grid."""
        if ti.static(self.curvature):
            return self.radius(slot, cell, depth) ** self.curvature + (self.curvature - 1) / 12
        else:
            return 1.0

    @ti.func
    def couplings(self, slot: Int, cell: Index, depth: Int) -> Pair:
        """Of a cell to the one below it, and to the one above, along each axis."""
        below = self.mesh.geometry.aspect.load() ** 2
        above = below
        if ti.static(self.curvature):
            radius, per_volume = self.radius(slot, cell, depth), 1 / self.volume(slot, cell, depth)
            below[0], above[0] = (
                per_volume * (radius - 0.5) ** self.curvature,
                per_volume * (radius + 0.5) ** self.curvature,
            )
        return below, above

    @ti.func
    def neighbour(self, slot: Int, face: Int) -> Int:
        return self.mesh.blocks[slot].link[
            self.layout.centre + flatten((2 * (face & 1) - 1) * along(face >> 1, self.axes), 3)
        ]

    @ti.func
    def tie(self, slot: Int, face: Int, depth: Int) -> Real:
        """The correction across one of a block's faces over that inside, or `UNTIED` where other blocks give it."""
        block, tie = self.mesh.blocks[slot], UNTIED
        side = self.potential.side(block, face)
        if side != WRAPPED:
            tie = ti.select(side == MIRROR, 1.0, -1.0)
        elif (self.neighbour(slot, face) < 0) & (block.level == self.solve.base):  # it vanishes in the coarser cell
            tie = ti.cast(2 - (1 << depth), float) / (2 + (1 << depth))
        return tie
