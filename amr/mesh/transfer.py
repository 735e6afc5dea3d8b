"""Gathering cells for the transfers between levels. A coarse cell covers a pair of cells along each axis."""

import taichi as ti

from amr.device import Traced
from amr.mesh.indexing import flatten, side_of, unit
from amr.mesh.layout import WALL
from amr.mesh.view import Mesh
from solvers.types import Index, Int, Pair, State, Static


class Transfer(Traced):
    def __init__(self, mesh: Mesh) -> None:
        self.mesh, self.shape = mesh, mesh.shape
        axes = range(self.shape.dimensions)
        self.offsets = [
            sum((n >> axis & 1) * self.shape.block**axis for axis in axes) for n in range(self.shape.family)
        ]

    @ti.func
    def children(self, first: Int) -> Pair:
        """The cells of a pair, from the address of the first."""
        return [self.mesh.store[first + offset].load() for offset in ti.static(self.offsets)]

    @ti.func
    def restricted(self, first: Int) -> State:
        return self.mesh.equations.restrict(self.children(first))

    @ti.func
    def covering(self, children: Int, level: Int, cell: Index) -> Int:
        """The address of the first of the cells that cover a parent's cell."""
        block = ti.static(self.shape.block)
        half = ti.cast(2 * cell >= block, ti.i32)
        page = self.mesh.page(children + flatten(half, 2), self.mesh.newest(level + 1))
        return page + flatten(2 * cell - half * block, block)

    @ti.func
    def coarse_value(self, parent: Static, cell: Index, early: Int, late: Int) -> Pair:
        """Whether a cell in or near the parent is inside the domain, and its value midway between two pages."""
        mesh, block = self.mesh, self.shape.block
        side = side_of(cell, self.shape.block)
        slot, at = parent.link[flatten(side, 3)], flatten(cell + (1 - side) * block, self.shape.block)
        inside, slot = slot >= 0, ti.max(slot, 0)  # no branch, so that the loads of a whole stencil overlap
        before, after = mesh.store[mesh.page(slot, early) + at].load(), mesh.store[mesh.page(slot, late) + at].load()
        return inside, 0.5 * (before + after)

    @ti.func
    def neighbour(self, parent: Static, cell: Index, centre: State, face: Static, pages: Pair) -> State:
        axis = ti.static(face // 2)
        step = (2 * (face % 2) - 1) * unit(axis, self.shape.dimensions)
        inside, q = self.coarse_value(parent, cell + step, pages[0], pages[1])
        if not inside:
            q = ti.select(self.mesh.tree.boundary[face] == WALL, self.mesh.equations.reflect(centre, axis), centre)
        return q

    @ti.func
    def stencil(self, slot: Int, pair: Index, pages: Pair) -> Pair:
        """The coarse cell over a pair in or beside a block, and its neighbours, midway between two pages."""
        block = self.mesh.blocks[slot]
        parent, cell = self.mesh.blocks[block.parent], (block.index.load() & 1) * (self.shape.block // 2) + pair
        centre = self.coarse_value(parent, cell, pages[0], pages[1])[1]
        faces = ti.static(range(2 * self.shape.dimensions))
        return centre, [self.neighbour(parent, cell, centre, face, pages) for face in ti.static(faces)]
