"""The marks that steer a repair.

An update marks each cell that ends up inadmissible. A repair pass then redoes the blocks around it from the old time
level: the cell and its neighbours drop to first order, and its faces take the careful flux. Both blocks at a face see
the same cells and marks, so they agree on its flux and nothing leaks. Marks are mirrored in the domain's sides, as a
wall's cells are.
"""

import taichi as ti

from amr.device import Segment, Traced
from amr.mesh.batch import Batch
from amr.mesh.indexing import locate, side_of, unflatten
from amr.mesh.layout import OUTSIDE
from amr.mesh.monitor import Monitor
from solvers.types import Bool, Index, Int, Pair, State, Static


class Marks(Traced):
    """A mark is the number of the pass that first heeds it, so those that a pass is making do not count in it."""

    def __init__(self, batch: Batch, monitor: Monitor, marks: Segment) -> None:
        self.batch, self.monitor, self.marks = batch, monitor, marks
        self.mesh, self.layout, self.worker = batch.mesh, batch.layout, batch.worker

    @ti.func
    def mark(self, entry: Static, cell: Int, w: State, admissible: Bool, repair: Int) -> None:
        """Ask for a cell to be redone. If it has been, and no floor can cure it either, the root step fails."""
        at = self.mesh.first_cell(entry.slot) + cell
        mark = ti.cast(self.marks[at], ti.i32)
        if (repair > 0) & (not admissible) & self.mesh.system.bounds.defies_repairs(w):  # only the floor need find it
            self.mesh.blocks[entry.slot].troubled[(repair + 1) & 1] = repair + 1
        elif mark == 0:
            self.marks[at] = ti.cast(repair + 1, ti.u8)
            self.mesh.blocks[entry.slot].troubled[(repair + 1) & 1] = repair + 1  # this pass reads only the other
            ti.atomic_add(self.monitor.record.marked, 1)
        elif (mark <= repair) & (not admissible) & (not self.mesh.system.bounds.can_floor(w)):
            self.monitor.give_up(entry, unflatten(cell, self.layout.block, self.layout.dimensions), w)

    @ti.func
    def near(self, entry: Static, cell: Index, repair: Int) -> Pair:
        """Whether a cell is marked, and whether one across any of its faces is."""
        axes, block = ti.static(self.layout.dimensions, self.layout.block)
        here, beside = False, False
        for n in range(2 * axes + 1):
            other = cell + ti.select(ti.Vector(list(range(axes))) == n >> 1, 2 * (n & 1) - 1, 0)
            if ti.static(self.layout.domain.padded):
                other = self.mesh.geometry.mirrored(entry, other)
            for axis in ti.static(range(0 if self.layout.domain.padded else axes)):
                side = side_of(other, block)[axis] - 1
                if entry.link[self.layout.centre + side * 3**axis] == OUTSIDE:
                    other[axis] = (side + 1) * block - 1 - other[axis]
            direction, at = locate(other, block)
            slot = entry.link[direction]
            if slot >= 0:
                mark = ti.cast(self.marks[self.mesh.first_cell(slot) + at], ti.i32)
                if 0 < mark <= repair:
                    here, beside = here | (n == 2 * axes), beside | (n < 2 * axes)
        return here, beside

    @ti.func
    def clear(self, first: Int, count: Int) -> None:
        """Drop the marks of a stretch of the list of blocks."""
        blocks = self.mesh.blocks
        for row in range(first, first + count):
            slot = blocks[row].listed
            for turn in range(self.worker.turns(ti.select(blocks[slot].troubled.load().any(), self.layout.cells, 0))):
                self.marks[self.mesh.first_cell(slot) + self.worker.item(turn)] = ti.u8(0)
        self.worker.barrier()
        for turn in range(self.worker.turns(count)):
            blocks[blocks[first + self.worker.item(turn)].listed].troubled.store(ti.Vector([0, 0]))
