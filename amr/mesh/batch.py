"""The blocks of one task, with their links copied to the worker's shared memory."""

from typing import Any

import taichi as ti

from amr.device import Record, Traced
from amr.mesh.indexing import divide, flatten, side_of
from amr.mesh.layout import COARSER, OUTSIDE
from amr.mesh.view import Mesh
from solvers.types import Bool, Index, Int, Static

# An entry's flags. The lowest six bits are its faces that border another level: lower x, upper x, lower y...
# The next six are those on the domain's boundary, if walls need sealing.
BORDERS, BOUNDARIES = 0xFFF, 6
EXPOSED = 1 << 12  # it or a neighbour is a leaf. No other block needs stepping: restriction overwrites it unread
TROUBLED = 1 << 13  # it or a neighbour has a cell that the last pass marked for repair


class Batch(Traced):
    def __init__(self, mesh: Mesh) -> None:
        self.mesh, self.shape, self.worker = mesh, mesh.shape, mesh.worker
        self.notes, equations = mesh.worker.notes, mesh.equations
        # A mirrored halo makes a wall tight by itself, unless the equations are not the same in the mirror.
        self.seals = equations.has_source or bool(equations.coefficients) or not equations.overrides("reflect")

    def __getitem__(self, number: Any) -> Record:
        return self.notes.entries[number]

    @ti.func
    def clear(self) -> None:
        """Forget the last task. A barrier must follow."""
        for turn in range(self.worker.turns(self.shape.batch)):
            entry = self[self.worker.item(turn)]
            entry.flags, entry.near, entry.hold, entry.allowed, entry.pinned = 0, 0, 0, 0, 0
            for axis in ti.static(range(self.shape.dimensions)):
                entry.low[axis], entry.high[axis] = self.shape.block, -1
        if self.worker.lane == 0:
            self.notes.coarser, self.notes.outside, self.notes.fastest = 0, 0, 0

    @ti.func
    def gather(self, first: Int, count: Int, fresh: Bool, repair: Int) -> None:
        """Note `count` blocks from the list of all blocks, or of fresh ones. A barrier must follow."""
        mesh = self.mesh
        for turn in range(self.worker.turns(count * self.shape.directions)):
            number, direction = divide(self.worker.item(turn), self.shape.directions)
            row = mesh.blocks[first + number]
            slot = ti.select(fresh, row.fresh, row.listed)
            block = mesh.blocks[slot]
            level, children, other = block.level, block.children, block.link[direction]
            newest, flags, page = mesh.newest(level), 0, self.scratch(number, direction)
            edge = other == COARSER
            if other >= 0:
                page = mesh.page(other, newest)
                if level < mesh.tree.max_level:
                    edge = mesh.blocks[other].children > 0
                flags = ti.select(edge, 0, EXPOSED)
                if repair > 0:
                    flags |= ti.select(mesh.blocks[other].troubled >= repair, TROUBLED, 0)
            elif other == COARSER:
                self.notes.coarser = 1
            else:
                self.notes.outside = 1
            face_bit = 0
            for face in ti.static(range(2 * self.shape.dimensions)):
                face_bit |= ti.select(direction == self.toward(face), 1 << face, 0)
            flags |= ti.select(edge & (children == 0), face_bit, 0)
            if ti.static(self.seals):
                flags |= ti.select(other == OUTSIDE, face_bit << BOUNDARIES, 0)

            entry = self[number]
            if direction == self.shape.centre:
                page, entry.target = mesh.page(slot, newest), mesh.page(slot, 1 - newest)
                entry.slot, entry.level, entry.children = slot, level, children
            entry.link[direction], entry.page[direction] = other, page
            if flags != 0:
                ti.atomic_or(entry.flags, flags)

    def toward(self, face: int) -> int:
        """The direction of a face."""
        return int(self.shape.centre + (2 * (face % 2) - 1) * 3 ** (face // 2))

    @ti.func
    def scratch(self, number: Int, direction: Int) -> Int:
        """The page that stands in for a missing neighbour."""
        off_centre = 0
        for axis in ti.static(range(self.shape.dimensions)):
            direction, side = divide(direction, 3)
            off_centre |= ti.select(side != 1, 1 << axis, 0)
        first = (self.worker.number * self.shape.batch + number) * self.shape.scratch_per_block
        return first + (off_centre - 1) * self.shape.cells

    @ti.func
    def address(self, entry: Static, cell: Index) -> Int:
        """Where a cell of a block or of its halo is. No ghost cells are stored."""
        side = side_of(cell, self.shape.block)
        return entry.page[flatten(side, 3)] + flatten(cell + (1 - side) * self.shape.block, self.shape.block)
